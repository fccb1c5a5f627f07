"""Stores what clients put into the studies folder. MONAI Label's own routes take any name and any content."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Annotated

from fastapi import Form, Response, UploadFile
from monailabel.config import settings
from monailabel.endpoints import datastore as datastore_routes
from monailabel.interfaces.utils.app import app_instance

from clearcone.errors import Code, InputError
from clearcone.formats.suffixes import SINGLE_FILE_SUFFIXES, image_suffix
from clearcone.server.archive import Archive
from clearcone.server.routing import json_object, router_for, service
from clearcone.server.transfer import encode, on_disk, read_contained

MOST_STUDIES = 10_000
_MOST_NAME_BYTES = 200
_NOT_IN_FILE_NAMES = "/\\" + ('<>:"|?*' if os.name == "nt" else "")

router = router_for(settings.MONAI_LABEL_AUTH_ROLE_ANNOTATOR)
others = router_for(settings.MONAI_LABEL_AUTH_ROLE_USER)


@router.put("/datastore/")
@router.put("/datastore/image")
def store_study(file: UploadFile, image: str = "", params: Annotated[str, Form()] = "{}") -> dict[str, str]:
    """Keep a scan for good, under the name `image` or its file's."""
    datastore = app_instance().datastore()
    with _checked(file) as path:
        file_name = PurePosixPath(file.filename or "").name
        name = _usable(image or file_name[: -len(image_suffix(path) or "")])
        stored = [other.casefold() for other in datastore.list_images()]
        if name.casefold() in stored:
            raise InputError("A study has this name already. Delete that one, or choose another name.")
        if len(stored) >= MOST_STUDIES:
            raise InputError(f"The studies folder is full: the limit is {MOST_STUDIES:,}.")
        return {"image": datastore.add_image(name, path, json_object(params))}


@router.put("/datastore/label")
def store_label(
    label: UploadFile, image: str, tag: str = "final", params: Annotated[str, Form()] = "{}"
) -> dict[str, str]:
    """Keep a result beside its study."""
    datastore = app_instance().datastore()
    if image not in datastore.list_images():
        raise InputError("There is no such stored study.", Code.NOT_FOUND)
    with _checked(label) as path:
        stored = datastore.save_label(image, path, _usable(tag or "final"), json_object(params))
    return {"image": image, "label": stored}


@others.get("/datastore/image")
def download_study(image: str) -> Response:
    """An archive's series has no file, so it is converted for each request."""
    if not isinstance(app_instance().datastore(), Archive):
        return datastore_routes.download_image(image)
    headers = {"Content-Disposition": 'attachment; filename="study.nii.gz"'}
    return Response(encode(service().open_study(image).scan, ".nii.gz"), headers=headers, media_type="application/gzip")


# The rest are MONAI Label's own, which check the caller's role themselves. Here their failures get a cause.
for route in datastore_routes.router.routes:
    others.add_api_route(route.path, route.endpoint, methods=route.methods, include_in_schema=False)


@contextmanager
def _checked(file: UploadFile) -> Iterator[str]:
    if image_suffix(file.filename or "") not in SINGLE_FILE_SUFFIXES:
        raise InputError(f"A stored file's name must end in {', '.join(SINGLE_FILE_SUFFIXES)}.")
    with on_disk([file]) as path:
        read_contained(path)
        yield str(path)


def _usable(name: str) -> str:
    """Slicer names a volume after its series' number and description, which can hold almost anything."""
    is_plain = name.isprintable() and not name.startswith(".") and set(name).isdisjoint(_NOT_IN_FILE_NAMES)
    if not (is_plain and 0 < len(name.encode()) <= _MOST_NAME_BYTES):
        rule = (
            f"It has up to {_MOST_NAME_BYTES} bytes, starts with no dot, and has none of {' '.join(_NOT_IN_FILE_NAMES)}"
        )
        raise InputError(f"A study's name becomes a file's. {rule}")
    return name
