"""ClearCone turns a cone-beam CT into a synthetic CT. The public names load on first use."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"

# Beside any other busy program, OpenMP's long default wait for a thread makes torch fifty times slower.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")

_NAMES_BY_MODULE = {
    "errors": ("Code", "InputError"),
    "formats.dicom.plan": ("read_plan",),
    "formats.dicom.course": ("read_course",),
    "formats.reading": ("read_labels", "read_scan", "read_volume"),
    "formats.site": ("Site", "read_site"),
    "formats.writing": ("write_volume",),
    "node.listen": ("listen",),
    "node.remove": ("remove",),
    "node.sending": ("Delivery", "send"),
    "operations.adapt": ("Adaptation", "adapt"),
    "operations.commission": ("commission",),
    "operations.compare": ("Comparison", "compare"),
    "operations.demo": ("demo",),
    "operations.dose": ("Calculation", "dose"),
    "operations.demo_course": ("demo_course",),
    "operations.evaluate": ("evaluate",),
    "operations.export": ("Export", "export"),
    "operations.inspect": ("Inspection", "inspect"),
    "operations.prepare": ("add_centre", "prepare"),
    "operations.register": ("Alignment", "register"),
    "operations.review": ("Review", "review"),
    "operations.train": ("train",),
    "operations.translate": ("translate",),
    "operations.tune": ("Tuning", "tune"),
    "records.course": ("Course",),
    "records.header": ("Header", "Kind"),
    "records.registration": ("Registration",),
    "records.scan": ("Scan",),
    "records.structures": ("Structures",),
    "server.launch": ("serve",),
    "synthesis.model": ("Model", "load_model"),
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = sorted(_MODULE_OF)

if TYPE_CHECKING:
    from clearcone.errors import Code as Code
    from clearcone.errors import InputError as InputError
    from clearcone.formats.dicom.course import read_course as read_course
    from clearcone.formats.dicom.plan import read_plan as read_plan
    from clearcone.formats.reading import read_labels as read_labels
    from clearcone.formats.reading import read_scan as read_scan
    from clearcone.formats.reading import read_volume as read_volume
    from clearcone.formats.site import Site as Site
    from clearcone.formats.site import read_site as read_site
    from clearcone.formats.writing import write_volume as write_volume
    from clearcone.node.listen import listen as listen
    from clearcone.node.remove import remove as remove
    from clearcone.node.sending import Delivery as Delivery
    from clearcone.node.sending import send as send
    from clearcone.operations.adapt import Adaptation as Adaptation
    from clearcone.operations.adapt import adapt as adapt
    from clearcone.operations.commission import commission as commission
    from clearcone.operations.compare import Comparison as Comparison
    from clearcone.operations.compare import compare as compare
    from clearcone.operations.demo import demo as demo
    from clearcone.operations.demo_course import demo_course as demo_course
    from clearcone.operations.dose import Calculation as Calculation
    from clearcone.operations.dose import dose as dose
    from clearcone.operations.evaluate import evaluate as evaluate
    from clearcone.operations.export import Export as Export
    from clearcone.operations.export import export as export
    from clearcone.operations.inspect import Inspection as Inspection
    from clearcone.operations.inspect import inspect as inspect
    from clearcone.operations.prepare import add_centre as add_centre
    from clearcone.operations.prepare import prepare as prepare
    from clearcone.operations.register import Alignment as Alignment
    from clearcone.operations.register import register as register
    from clearcone.operations.review import Review as Review
    from clearcone.operations.review import review as review
    from clearcone.operations.train import train as train
    from clearcone.operations.translate import translate as translate
    from clearcone.operations.tune import Tuning as Tuning
    from clearcone.operations.tune import tune as tune
    from clearcone.records.course import Course as Course
    from clearcone.records.header import Header as Header
    from clearcone.records.header import Kind as Kind
    from clearcone.records.registration import Registration as Registration
    from clearcone.records.scan import Scan as Scan
    from clearcone.records.structures import Structures as Structures
    from clearcone.server.launch import serve as serve
    from clearcone.synthesis.model import Model as Model
    from clearcone.synthesis.model import load_model as load_model
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
