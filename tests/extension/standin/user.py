"""Works the panel and the views as a user does."""

import time

import slicer
from PySide6 import QtCore, QtTest

from standin.application import QFileDialog

PATIENCE_SECONDS = 600


class User:
    def __init__(self, module):
        self.module, self.panel = module, module.panel

    def __getattr__(self, name):
        return getattr(self.panel.ui, name).real

    def wait(self, until=None):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (until() if until else self.panel.is_idle):
            assert time.monotonic() < deadline and not self.panel.is_idle, self.messageLabel.text()
            slicer.app.processEvents()

    def pick(self, selector, node):
        selector.pick(node)
        self.wait()

    def select(self, combo, text):
        assert combo.isEnabled() and combo.findText(text) >= 0
        combo.setCurrentText(text)
        combo.activated.emit(combo.currentIndex())
        self.wait()

    def click(self, button, *, folder="", until=None):
        assert button.isEnabled()
        QFileDialog.answer = folder
        button.click()
        self.wait(until)

    def slide(self, slider, value):
        slider.setValue(value)
        self.wait()

    def click_finding(self, row):
        view = self.findingsList
        view.scrollToItem(view.item(row))
        QtTest.QTest.mouseClick(view.viewport(), QtCore.Qt.LeftButton, pos=view.visualItemRect(view.item(row)).center())
        self.wait()

    def scroll(self, view, by_mm):
        logic = self.panel.views.logics[view]
        logic.StartSliceOffsetInteraction()
        logic.SetSliceOffset(logic.GetSliceOffset() + by_mm)
        logic.EndSliceOffsetInteraction()
        self.wait()

    def titles(self):
        return [logic.GetSliceNode().GetLayoutLabel() for logic in self.panel.views.logics]

    def table(self, name="errorTable"):
        table = getattr(self, name)
        columns = range(table.columnCount())
        rows = ([table.item(row, column).text() for column in columns] for row in range(table.rowCount()))
        return {name: figures for name, *figures in rows}

    def lines(self, view):
        return [view.item(row).text() for row in range(view.count())]

    def turn_to(self, page):
        self.pages.setCurrentIndex(page)
        self.wait()
