"""A bundle's networks, loaded and ready to run."""

import hashlib
from functools import cached_property, lru_cache
from pathlib import Path

from clearcone.compute.device import Network, Runtime
from clearcone.errors import Code, InputError
from clearcone.settings import Settings
from clearcone.translators.bundles import WEIGHTS, Bundle, shipped_bundles
from clearcone.translators.shading import ShadingNet
from clearcone.translators.translator import Translator

_KEPT_MODELS = 32
_HASH_DIGITS = 16


class Model:
    """A translator, and the shading correction that can go before it. A shading bundle gives that alone."""

    def __init__(self, bundle: Bundle, runtime: Runtime) -> None:
        self.bundle, self.runtime = bundle, runtime
        self._network = bundle.load_network()
        self.stages = bundle.stages()
        self.weights_hash = hashlib.sha256((bundle.folder / WEIGHTS).read_bytes()).hexdigest()[:_HASH_DIGITS]
        self._run = runtime.accelerate(self._network)
        self.translator = self._network if isinstance(self._network, Translator) else None
        self.run_translator = self._run if self.translator else None

    @property
    def name(self) -> str:
        return self.bundle.folder.name

    @property
    def location(self) -> str:
        """What `load_model` finds it by."""
        return self.name if self.bundle in shipped_bundles().values() else str(self.bundle.folder)

    @property
    def styles(self) -> list[str]:
        return self.translator.styles if self.translator else []

    @property
    def setting_names(self) -> list[str]:
        """The settings that change this model's result."""
        shading = ["shading"] if self.stages.modality == "ct" else []
        return [*(self.translator.setting_names if self.translator else ()), *shading]

    @cached_property
    def shading_model(self) -> "Model":
        return load_model(self.bundle.shading().folder, str(self.runtime.device))

    @cached_property
    def run_shading(self) -> Network:
        model = self.shading_model if self.translator else self
        if not isinstance(model._network, ShadingNet):
            raise InputError(f"{model.bundle.folder} is not a shading model.")
        return model._run

    def corrects_shading(self, chosen: bool | None) -> bool:
        return "shading" in self.setting_names and (self.stages.shading if chosen is None else chosen)

    def describe(self, settings: Settings) -> str:
        """The weights and settings behind a result, in one line."""
        values = settings.model_dump() | {
            "style": "of a given CT" if settings.style_code else settings.style or "default",
            "shading": self.corrects_shading(settings.shading),
        }
        if values["shading"] and self.translator:
            values["shading"] = f"True (weights {self.shading_model.weights_hash})"
        chosen = ", ".join(f"{name} {values[name]}" for name in self.setting_names)
        return f"model {self.name} (weights {self.weights_hash}): {chosen}"

    def check(self, settings: Settings) -> None:
        if settings.style and settings.style not in self.styles:
            choices = f"Choose from: {', '.join(self.styles)}." if self.styles else "It has none."
            raise InputError(f"The model {self.name} has no style {settings.style!r}. {choices}", Code.BAD_SETTING)


def load_model(model: "str | Path | Model" = "fgdm", device: str = "auto") -> Model:
    """A shipped model by name or a bundle by folder. It is loaded once, and again if its weights are replaced."""
    if isinstance(model, Model):
        return model
    bundle = Bundle.find(model)
    weights = bundle.folder / WEIGHTS
    return _load(bundle, Runtime.choose(device), weights.exists() and weights.stat().st_mtime_ns)


@lru_cache(_KEPT_MODELS)
def _load(bundle: Bundle, runtime: Runtime, written_ns: int) -> Model:
    return Model(bundle, runtime)
