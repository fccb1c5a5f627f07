"""The review's views: three planes through the target, the histograms and the trend."""

from __future__ import annotations

import slicer

from ClearConeLib.panel import planes
from ClearConeLib.panel.slice_view import claim_view, set_layers
from ClearConeLib.scene.charts import Chart
from ClearConeLib.scene.grid import SWAP_LPS_RAS, transformed
from ClearConeLib.scene.layout_keeper import layout_keeper
from ClearConeLib.scene.layouts import (
    DVH_VIEW,
    REVIEW_LAYOUT,
    REVIEW_VIEWS,
    TREND_VIEW,
    current_layout,
    slice_logics,
)
from ClearConeLib.scene.volumes import WINDOWS_HU, Node, set_window
from ClearConeLib.workflows.fraction import Fraction
from ClearConeLib.workflows.review import Review
from ClearConeLib.workflows.reviewed import Reviewed
from ClearConeLib.workflows.trend import trend_chart

_VIEW_GROUP = 746
_SHORT_DATE = "%d %b"  # a small view's bar clips the year
_WASH_OPACITY = 0.65
_BAR_COLOURS = {"within": (0.45, 0.75, 0.5), "beyond": (0.93, 0.5, 0.45), "unsure": (1.0, 0.72, 0.2)}


class ReviewViews:
    def __init__(self) -> None:
        self.trend: Chart | None = None
        self._trend_of: tuple[Reviewed | None, str] = None, ""
        self._centred_on: Reviewed | None = None  # the place and the window stay from one fraction to the next
        self._window_hu: tuple[float, float] = WINDOWS_HU["soft_tissue"]
        self._windowed: Node = None

    @property
    def logics(self) -> list[Node]:
        """Empty while another layout is up."""
        return slice_logics(REVIEW_VIEWS) if current_layout() == REVIEW_LAYOUT else []

    @property
    def nodes(self) -> list[Node]:
        return [self._windowed, *(logic.GetSliceCompositeNode() for logic in self.logics)]

    def open(self) -> None:
        if not self.logics:
            layout_keeper().take(REVIEW_LAYOUT)

    def show(self, review: Review | None, trend_figure: str) -> None:
        result = review.result if review else None
        self._plot_trend(result, trend_figure)
        if not (review and result):
            self._centred_on = self._windowed = None
            layout_keeper().give_back(only=[REVIEW_LAYOUT])
        elif logics := self.logics:
            display = review.display
            colour = _BAR_COLOURS[result.fractions[display.number]["verdict"]]
            for logic in logics:
                claim_view(logic, result.title(display.number, _SHORT_DATE), colour, _VIEW_GROUP)
                set_layers(logic, display.sct.node, display.wash, _WASH_OPACITY, display.not_seen.node)
            _plot(DVH_VIEW, "DVH", display.dvh)
            _plot(TREND_VIEW, "Trend", self.trend)
            self._keep_window(display.sct.node)
            if display.fraction and self._centred_on is not result:
                self._centred_on = result
                self._centre(display.fraction)

    def _plot_trend(self, result: Reviewed | None, figure: str) -> None:
        if (result, figure) != self._trend_of:
            if self.trend:
                self.trend.remove()
            self._trend_of, self.trend = (result, figure), trend_chart(result, figure) if result else None

    def _keep_window(self, sct: Node) -> None:
        if sct and sct is self._windowed:
            self._window_hu = sct.GetDisplayNode().GetWindow(), sct.GetDisplayNode().GetLevel()
        elif sct:
            set_window(sct, *self._window_hu)
        self._windowed = sct

    def _centre(self, fraction: Fraction) -> None:
        for logic, orientation in zip(self.logics, REVIEW_VIEWS.values()):
            view = logic.GetSliceNode()
            view.SetOrientation(orientation)
            view.JumpSliceByCentering(*transformed(SWAP_LPS_RAS, fraction.centre_mm))
            planes.frame(view, fraction.body_corners_mm)


def _plot(name: str, title: str, chart: Chart | None) -> None:
    if view := slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLPlotViewNode"):
        view.SetLayoutLabel(title)
        view.SetDoPropagatePlotChartSelection(False)
        if view.GetPlotChartNodeID() != (chart_id := chart.node.GetID() if chart else None):
            view.SetPlotChartNodeID(chart_id)
