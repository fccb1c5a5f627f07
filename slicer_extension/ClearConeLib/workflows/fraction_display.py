"""The chosen fraction as nodes: its synthetic CT, the lines and colours over it, and its histograms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ClearConeLib.background import Lane, in_thread, pause
from ClearConeLib.scene.charts import Chart, Curve
from ClearConeLib.scene.layouts import REVIEW_VIEWS, slice_node_id
from ClearConeLib.scene.outlines import Outline
from ClearConeLib.scene.scratch import BLUE_WHITE_RED, ColourBar, ScratchTint, ScratchVolume
from ClearConeLib.workflows.fraction import SKINS, Fraction, Line, Structure
from ClearConeLib.workflows.reviewed import Reviewed

NOT_SEEN_COLOUR = (0.63, 0.36, 1.0)
_BARS = {
    "difference": ColourBar("%", (-10, 10), BLUE_WHITE_RED),
    "gamma": ColourBar("Gamma", (0, 2), BLUE_WHITE_RED),
}
_FIRST_SHOWN_STRUCTURES = 6
_ON_WHITE = 0.8  # a planning system's colours are made for black


class FractionDisplay:
    """Between two of its steps Slicer gets a turn, and a step that has been overtaken is dropped."""

    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self.lane = Lane(on_error)
        self.number, self.overlay = 0, "isodoses"  # or "difference", "gamma", "nothing"
        self.fraction: Fraction | None = None
        self.sct, self.not_seen = ScratchVolume(), ScratchTint("Not seen by the CBCT", NOT_SEEN_COLOUR, 0.18)
        self.dvh: Chart | None = None
        self._review: Reviewed | None = None
        self._ticks: dict[str, bool] = {}  # the user's, by a structure's name; they hold for all fractions
        self._washes = {name: ScratchVolume(bar=bar) for name, bar in _BARS.items()}
        self._outlines: dict[Line, Outline] = {}

    @property
    def wash(self) -> Any:
        return self._washes[self.overlay].node if self.overlay in self._washes else None

    @property
    def shown_structures(self) -> list[Structure]:
        structures = self.fraction.structures if self.fraction else []
        first = [one for one in structures if not one.is_external][:_FIRST_SHOWN_STRUCTURES]
        return [one for one in structures if self._ticks.get(one.line.name, one in first)]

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
            self.sct.show(f"sCT of fraction {self.number + 1}", *fraction.sct)
            self.not_seen.show("not seen", *fraction.not_seen)
        if fraction.reference_gy and self.overlay in self._washes and not self.wash:
            self._washes[self.overlay].show(self.overlay, *await in_thread(fraction.wash, self.overlay))
        await pause(0)
        if self.dvh:
            self.dvh.remove()
        self.dvh = _histograms(self.shown_structures)
        await self._draw_lines(fraction)

    async def _draw_lines(self, fraction: Fraction) -> None:
        wanted = [*SKINS, *(one.line for one in self.shown_structures)]
        wanted += fraction.isodoses if self.overlay == "isodoses" else []
        for line in self._outlines.keys() - wanted:
            self._outlines.pop(line).remove()
        surfaces = await in_thread(fraction.surfaces, [line for line in wanted if line not in self._outlines])
        for line, mesh in surfaces.items():
            self._outlines[line] = Outline(
                line.name, mesh, line.colour, line.width_px, map(slice_node_id, REVIEW_VIEWS)
            )
            await pause(0)


def _histograms(structures: list[Structure]) -> Chart:
    curves = [
        Curve(
            f"{one.line.name}, {when}",
            gray,
            percent,
            [_ON_WHITE * channel for channel in one.line.colour],
            "solid" if when == "today" else "dash",
        )
        for one in structures
        for when, (gray, percent) in one.dvh.items()
    ]
    title = "Today solid, planned dashed" if curves else "There is no dose, or no structure is ticked"
    chart = Chart(title, ("Gy in the whole course", "% of the volume"), curves)
    chart.set_ranges((0, 1.03 * max((curve.x[-1] for curve in curves), default=1)), (0, 102))
    return chart
