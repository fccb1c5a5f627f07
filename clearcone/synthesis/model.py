"""A bundle's networks, loaded and ready to run."""

from functools import lru_cache
from pathlib import Path

from clearcone import __version__
from clearcone.errors import InputError
from clearcone.compute.device import Network, Runtime
from clearcone.settings import Settings
from clearcone.translators.bundles import WEIGHTS, Bundle
from clearcone.translators.shading import ShadingNet
from clearcone.translators.translator import Translator

_KEPT_MODELS = 32


class Model:
    """A translator behind its shading correction. A shading bundle gives shading correction alone."""

    def __init__(self, bundle: Bundle, runtime: Runtime) -> None:
        self.bundle, self.runtime = bundle, runtime
        network = bundle.load_network()
        self.stages = bundle.stages()
        self.translator = network if isinstance(network, Translator) else None
        self.run_translator = runtime.accelerate(network) if self.translator else None
        self.run_shading: Network | None = None
        if self.stages.shading:
            shading = bundle.shading().load_network() if self.translator else network
            if not isinstance(shading, ShadingNet):
                raise InputError(f"{bundle.shading().folder} is not a shading model.")
            self.run_shading = runtime.accelerate(shading)

    @property
    def name(self) -> str:
        return self.bundle.folder.name

    @property
    def styles(self) -> list[str]:
        return self.translator.styles if self.translator else []

    @property
    def setting_names(self) -> list[str]:
        """The settings that change this model's result."""
        return [*(self.translator.setting_names if self.translator else ()), *["shading"] * self.stages.shading]

    def derivation(self, settings: Settings) -> str:
        """How a result was made, in one line."""
        values = settings.described() | {
            "style": "of a given CT" if settings.style_code else settings.style or "default"
        }
        chosen = ", ".join(f"{name} {values[name]}" for name in self.setting_names)
        return f"ClearCone {__version__}, model {self.name}: {chosen}"

    def check(self, settings: Settings) -> None:
        if settings.style and settings.style not in self.styles:
            choices = f"Choose from: {', '.join(self.styles)}." if self.styles else "It has none."
            raise InputError(f"The model {self.name} has no style {settings.style!r}. {choices}")


def load_model(model: str | Path = "fgdm", device: str = "auto") -> Model:
    """A shipped model by name or a bundle by folder. It is loaded once, and again if its weights are replaced."""
    bundle = Bundle.find(model)
    weights = bundle.folder / WEIGHTS
    return _load(bundle, Runtime.choose(device), weights.exists() and weights.stat().st_mtime_ns)


@lru_cache(_KEPT_MODELS)
def _load(bundle: Bundle, runtime: Runtime, written_ns: int) -> Model:
    return Model(bundle, runtime)
