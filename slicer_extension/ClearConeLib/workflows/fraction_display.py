"""The chosen fraction as nodes: its synthetic CT, the lines and colours over it, and its histograms."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ClearConeLib.background import Lane, in_thread, pause
from ClearConeLib.scene.charts import Chart, Curve
from ClearConeLib.scene.colour_maps import ScratchBands, ScratchTint
from ClearConeLib.scene.layouts import REVIEW_VIEWS, slice_node_id
from ClearConeLib.scene.outlines import Outline
from ClearConeLib.scene.scratch import Colour, ScratchVolume
from ClearConeLib.scene.volumes import Node
from ClearConeLib.workflows.fraction import SKINS, Fraction, Line, Structure
from ClearConeLib.workflows.review_colours import NOT_SEEN, WASHES, structure_colours
from ClearConeLib.workflows.reviewed import Reviewed

_FIRST_SHOWN_STRUCTURES = 6
_ON_WHITE = 0.8  # the lines' colours are made for black
_KEY_LETTERS, _ROOM_FOR_KEY = 14, 1.3  # the dose axis is this much longer than the curves


class FractionDisplay:
    """Between two of its steps Slicer gets a turn, and a step that has been overtaken is dropped."""

    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self.lane = Lane(on_error)
        self.number, self.overlay = 0, "isodoses"  # or "difference", "gamma", "nothing"
        self.fraction: Fraction | None = None
        self.sct, self.not_seen = ScratchVolume(), ScratchTint("Not seen by the CBCT", NOT_SEEN, 0.18)
        self.dvh: Chart | None = None
        self.colours: dict[str, Colour] = {}  # of the structures that are shown, by name
        self._review: Reviewed | None = None
        self._ticks: dict[str, bool] = {}  # the user's, by a structure's name; they hold for all fractions
        self._washes = {name: ScratchBands(bands) for name, bands in WASHES.items()}
        self._outlines: dict[Line, Outline] = {}

    @property
    def wash(self) -> Node:
        return self._washes[self.overlay].node if self.overlay in self._washes else None

    def choose(self, review: Reviewed, number: int) -> None:
        if (review, number) != (self._review, self.number) or not self.fraction:
            self.clear()
            self._review, self.number = review, number
            self._refresh()

    def set_overlay(self, overlay: str) -> None:
        self.overlay = overlay
        self._refresh()

    def tick(self, is_shown_by_name: dict[str, bool]) -> None:
        self._ticks.update(is_shown_by_name)
        self._refresh()

    def clear(self) -> None:
        self.lane.cancel()
        for nodes in (self.sct, self.not_seen, *self._washes.values(), *self._outlines.values(), self.dvh):
            if nodes:
                nodes.remove()
        self._review, self.fraction, self.dvh, self._outlines = None, None, None, {}

    def _refresh(self) -> None:
        if self._review:
            self.lane.start(self._show(self._review))

    async def _show(self, review: Reviewed) -> None:
        if not (fraction := self.fraction):
            fraction = self.fraction = await in_thread(review.fraction, self.number)
        if not self.sct.node:
            await self.sct.load(f"sCT, {review.title(self.number)}", *fraction.sct)
        if not self.not_seen.node:
            await self.not_seen.load("not seen", *fraction.not_seen)
        first = [one for one in fraction.structures if not one.is_external][:_FIRST_SHOWN_STRUCTURES]
        shown = [one for one in fraction.structures if self._ticks.get(one.name, one in first)]
        self.colours = structure_colours([one.name for one in shown], self.colours)
        if fraction.reference_gy and self.overlay in self._washes and not self.wash:
            await self._washes[self.overlay].load(self.overlay, *await in_thread(fraction.volume, self.overlay))
        await pause(0)
        if self.dvh:
            self.dvh.remove()
        self.dvh = _histograms(shown, self.colours)
        await self._draw_lines(fraction, shown)

    async def _draw_lines(self, fraction: Fraction, structures: list[Structure]) -> None:
        wanted = [*SKINS, *(one.line(self.colours[one.name]) for one in structures)]
        wanted += fraction.isodoses if self.overlay == "isodoses" else []
        for line in self._outlines.keys() - wanted:
            self._outlines.pop(line).remove()
        surfaces = await in_thread(fraction.surfaces, [line for line in wanted if line not in self._outlines])
        for line, mesh in surfaces.items():
            self._outlines[line] = Outline(
                line.name, mesh, line.colour, line.width_px, map(slice_node_id, REVIEW_VIEWS)
            )
            await pause(0)


def _histograms(structures: list[Structure], colours: Mapping[str, Colour]) -> Chart:
    curves = [
        Curve(
            _shortened(one.name) if when == "today" else "",
            gray,
            percent,
            [_ON_WHITE * channel for channel in colours[one.name]],
            "solid" if when == "today" else "dash",
        )
        for one in structures
        for when, (gray, percent) in one.dvh.items()
    ]
    title = "Today solid, planned dashed" if curves else "There is no dose, or no structure is ticked"
    chart = Chart(title, ("Gy in the whole course", "% of the volume"), curves, has_key=True)
    chart.set_ranges((0, _ROOM_FOR_KEY * max((curve.x[-1] for curve in curves), default=1)), (0, 102))
    return chart


def _shortened(name: str) -> str:
    """In the middle, as the end often tells left from right."""
    half = _KEY_LETTERS // 2
    return name if len(name) <= _KEY_LETTERS else f"{name[:half]}..{name[2 - half :]}"
