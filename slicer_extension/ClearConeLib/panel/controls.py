"""Small helpers around Qt's widgets. Each writes only what has changed, so as not to disturb a user who is typing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import qt

Widget = Any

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


def set_cells(table: Widget, rows: Sequence[Sequence[str]]) -> None:
    """All columns but the first hold numbers."""
    assign(table, rowCount=len(rows))
    for row, texts in enumerate(rows):
        for column, text in enumerate(texts):
            if not table.item(row, column):
                item = qt.QTableWidgetItem()
                item.setTextAlignment(qt.Qt.AlignCenter if column else qt.Qt.AlignVCenter)
                table.setItem(row, column, item)
            table.item(row, column).setText(text)
