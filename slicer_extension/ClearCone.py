"""The classes that Slicer looks for. The rest is imported when the module is opened, to keep Slicer's start quick."""

from __future__ import annotations

from typing import Any

import slicer
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

from ClearConeLib.scene.layout_keeper import layout_keeper


class ClearCone(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "ClearCone"
        parent.categories = ["Radiotherapy"]
        parent.contributors = ["The ClearCone project"]
        parent.helpText = (
            "Tells for each cone-beam CT of a course whether the plan still fits: choose the patient, and press "
            "<b>Review</b>. Under <b>Synthetic CT</b>, it translates one scan and compares it with the planning CT. "
            "For research: this is no medical device."
        )
        parent.acknowledgementText = "ClearCone builds on FGDM, MSDG-StyleNet, MONAI Label and elastix."
        slicer.app.connect("startupCompleted()", lambda: layout_keeper())  # a saved scene may use them


class ClearConeWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from ClearConeLib.panel.panel import Panel

        super().setup()
        self.panel = Panel(self.resourcePath)
        self.layout.addWidget(self.panel.widget)

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.close()


class ClearConeTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        from ClearConeLib.panel.self_test import SelfTest

        slicer.util.selectModule("ClearCone")  # its views are up only while it is
        SelfTest(self, slicer.util.getModuleWidget("ClearCone").panel).run()
        self.delayDisplay("ClearCone works.")
