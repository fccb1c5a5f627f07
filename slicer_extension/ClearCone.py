"""The classes that Slicer looks for. The rest is imported when the module is opened, to keep Slicer's start quick."""

from __future__ import annotations

from typing import Any

import slicer
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

from ClearConeLib.scene.layouts import register_layouts


class ClearCone(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "ClearCone"
        parent.categories = ["Radiotherapy"]
        parent.contributors = ["The ClearCone project"]
        parent.helpText = (
            "Turns a cone-beam CT into a synthetic CT, and compares it with the planning CT. Start a server with "
            "<code>clearcone serve</code>, choose the CBCT, and press <b>Make synthetic CT</b>. "
            "For research: this is no medical device."
        )
        parent.acknowledgementText = "ClearCone builds on FGDM, MSDG-StyleNet, MONAI Label and elastix."
        slicer.app.connect("startupCompleted()", register_layouts)  # a saved scene may use them


class ClearConeWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from ClearConeLib.panel.panel import Panel

        super().setup()
        self.panel = Panel(self.resourcePath("UI/ClearCone.ui"))
        self.layout.addWidget(self.panel.widget)

    def cleanup(self) -> None:
        self.panel.close()


class ClearConeTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        from ClearConeLib.panel.self_test import run_self_test

        run_self_test(self, slicer.util.getModuleWidget("ClearCone").panel)
        self.delayDisplay("ClearCone works.")
