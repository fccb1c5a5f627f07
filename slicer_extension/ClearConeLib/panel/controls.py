"""Small helpers around Qt's widgets. Each writes only what has changed, so as not to disturb a user who is typing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Union

import qt

from ClearConeLib.scene.scratch import Colour

Widget = Any
Caption = tuple[str, bool]  # and whether it is a warning
Cell = Union[str, tuple[str, Colour]]  # text, perhaps in white on a colour

_WARNING_STYLE = "color: #d9480f;"
_SLIDER_STYLE = """
QSlider::groove:horizontal {{ height: 6px; border-radius: 3px; background: qlineargradient(x1: 0, x2: 1,
    stop: 0 #5fb36f, stop: {share:.3f} #5fb36f, stop: {beyond:.3f} #b4b4b4, stop: 1 #b4b4b4); }}
QSlider::handle:horizontal {{ width: 12px; margin: -5px 0; border-radius: 7px; border: 1px solid #555;
    background: #fff; }}
"""


def assign(widget: Widget, **properties: Any) -> None:
    for name, value in properties.items():
        if getattr(widget, name) != value:
            setattr(widget, name, value)


def say(label: Widget, text: str, is_warning: bool = False) -> None:
    if bool(text) != bool(label.text):
        label.setVisible(bool(text))
    assign(label, text=text, styleSheet=_WARNING_STYLE if is_warning else "")


def set_visible(is_visible: bool, *widgets: Widget) -> None:
    for widget in widgets:
        widget.setVisible(is_visible)


def set_tab_text(tabs: Widget, index: int, text: str) -> None:
    if tabs.tabText(index) != text:  # Qt would paint the window anew even for the same text
        tabs.setTabText(index, text)


def set_items(combo: Widget, texts: Mapping[str, str], chosen: str) -> None:
    """`texts` has a text for each key."""
    if [(combo.itemData(row), combo.itemText(row)) for row in range(combo.count)] != list(texts.items()):
        combo.clear()
        for key, text in texts.items():
            combo.addItem(text, key)
    assign(combo, currentIndex=combo.findData(chosen))


def set_slider(slider: Widget, box: Widget, parameter: Mapping[str, Any], value: float) -> None:
    """The paper's range is green."""
    lowest, highest = int(parameter["minimum"]), int(parameter["maximum"])
    for widget in (slider, box):
        assign(widget, minimum=lowest, maximum=highest, value=round(value))
    share = min((parameter["paper_maximum"] - lowest) / (highest - lowest), 0.998)
    assign(slider, styleSheet=_SLIDER_STYLE.format(share=share, beyond=share + 0.001))


def set_lines(view: Widget, lines: Sequence[str]) -> None:
    if [view.item(row).text() for row in range(view.count)] != list(lines):
        view.clear()
        view.addItems(list(lines))


def figure_text(value: float | None, form: str = ".1f") -> str:
    """What rounds to zero has no sign."""
    if value is None:
        return "–"
    text = format(value, form)
    return text if float(text) else text.lstrip("+-")


def figure_above(value: float, limit: float) -> str:
    """With as many decimals as it takes not to read as the limit itself."""
    texts = [f"{value:.{decimals}f}" for decimals in (1, 2, 3)]
    return next((text for text in texts if float(text) > limit), texts[-1])


def set_cells(table: Widget, rows: Sequence[Sequence[Cell]]) -> None:
    """All columns but the first are centred."""
    assign(table, rowCount=len(rows))
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            text, colour = (cell, None) if isinstance(cell, str) else cell
            if not table.item(row, column) or table.item(row, column).text() != text:
                item = qt.QTableWidgetItem(text)
                item.setTextAlignment(qt.Qt.AlignCenter if column else qt.Qt.AlignVCenter)
                if colour:
                    item.setBackground(qt.QBrush(qt.QColor.fromRgbF(*colour)))
                    item.setForeground(qt.QBrush(qt.QColor.fromRgbF(1, 1, 1)))
                    item.setFlags(qt.Qt.ItemIsEnabled)  # or a selection would paint over the colour
                table.setItem(row, column, item)


def fit_rows(table: Widget, least_rows: int) -> None:
    """It gets no taller than its rows, and keeps this many of them in sight."""
    edges_px, row_px = table.horizontalHeader().sizeHint.height() + 2 * table.frameWidth, table.rowHeight(0)
    least_px, most_px = (edges_px + row_px * rows for rows in (min(least_rows, table.rowCount), table.rowCount))
    assign(table, minimumHeight=least_px, maximumHeight=most_px)


def set_ticks(table: Widget, colours: Sequence[Colour | None]) -> None:
    """A tick box in the first column. It is ticked where there is a colour, which is shown beside it."""
    for row, colour in enumerate(colours):
        table.item(row, 0).setCheckState(qt.Qt.Checked if colour else qt.Qt.Unchecked)
        table.item(row, 0).setData(qt.Qt.DecorationRole, qt.QColor.fromRgbF(*colour or (0, 0, 0, 0)))


def ticks_of(table: Widget) -> dict[str, bool]:
    items = (table.item(row, 0) for row in range(table.rowCount))
    return {item.text(): item.checkState() == qt.Qt.Checked for item in items}
