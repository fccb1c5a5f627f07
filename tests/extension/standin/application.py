"""Installs `qt`, `slicer.app` and the base classes of a scripted module."""

import sys
import types
import unittest
from pathlib import Path

import slicer
from PySide6 import QtCore, QtGui, QtWidgets

from standin.pythonqt import Wrapped, wrap
from standin.widgets import QUiLoader, qMRMLLayoutManager, stored


class qSlicerApplication(QtWidgets.QApplication):
    startupCompleted, queued = QtCore.Signal(), QtCore.Signal(object)

    def __init__(self, application_logic):
        super().__init__(["Slicer", "-platform", "offscreen", "-style", "fusion"])
        self.applicationLogic = lambda: application_logic
        self._layout_manager = qMRMLLayoutManager()
        self.queued.connect(self._run, QtCore.Qt.QueuedConnection)

    def layoutManager(self):
        return self._layout_manager

    def queue(self, call):
        self.queued.emit(call)

    def _run(self, call):
        call()


class qSlicerScriptedLoadableModule(QtCore.QObject):
    title = stored(str, "title", "")
    categories = stored("QStringList", "categories", [])
    contributors = stored("QStringList", "contributors", [])
    helpText = stored(str, "helpText", "")
    acknowledgementText = stored(str, "acknowledgementText", "")


# These three follow Slicer's Base/Python/slicer/ScriptedLoadableModule.py.
class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget:
    def __init__(self, parent):
        self.parent, self.layout = parent, wrap(parent.real.layout())

    def setup(self):
        """Slicer adds its developer's section here."""

    def resourcePath(self, name):
        return str(Path(sys.modules[self.__module__].__file__).parent / "Resources" / name)


class ScriptedLoadableModuleTest(unittest.TestCase):
    def delayDisplay(self, message):
        self.last_message = message


class QFileDialog:
    answer = ""  # the folder that the user picks

    @classmethod
    def getExistingDirectory(cls, _parent, _caption):
        return str(cls.answer)


class DICOMSendDialog:
    files = ()  # those that it was last opened with

    def __init__(self, files):
        type(self).files = files


def install(application_logic, settings_file):
    classes = {
        "QSettings": lambda: QtCore.QSettings(str(settings_file), QtCore.QSettings.IniFormat),
        "QUiLoader": QUiLoader,
        "QFileDialog": QFileDialog,
        **{name: getattr(QtCore, name) for name in ("Qt", "QTimer", "QFile")},
        **{name: getattr(QtWidgets, name) for name in ("QHeaderView", "QTableWidgetItem")},
        **{name: getattr(QtGui, name) for name in ("QBrush", "QColor")},
    }
    _add_module("qt", {name: Wrapped(kind) for name, kind in classes.items()})
    bases = (ScriptedLoadableModule, ScriptedLoadableModuleWidget, ScriptedLoadableModuleTest)
    _add_module("slicer.ScriptedLoadableModule", {base.__name__: base for base in bases})
    _add_module("DICOMLib", {"DICOMSendDialog": DICOMSendDialog})
    slicer.app = Wrapped(qSlicerApplication(application_logic))


def forget_settings():
    sys.modules["qt"].QSettings().real.clear()


def remember_server(address):
    from ClearConeLib.panel.preferences import Preferences

    Preferences().change(address=address)


def open_module():
    """As Slicer does when the user chooses it."""
    import ClearCone

    parent = QtWidgets.QWidget()
    QtWidgets.QVBoxLayout(parent).setContentsMargins(0, 0, 0, 0)
    widget = ClearCone.ClearConeWidget(Wrapped(parent))
    widget.setup()
    parent.show()
    widget.enter()
    return widget


def _add_module(name, contents):
    sys.modules[name] = types.ModuleType(name)
    vars(sys.modules[name]).update(contents)
