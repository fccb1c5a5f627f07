"""CTK's and Slicer's widgets, as far as the panel uses them."""

from collections import defaultdict

import slicer
import vtk
from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets


def stored(kind, name, default, on_change=None):
    def write(self, value):
        setattr(self, f"_{name}", value)
        if on_change:
            on_change(self)

    return QtCore.Property(kind, lambda self: getattr(self, f"_{name}", default), write)


class ctkCollapsibleButton(QtWidgets.QWidget):
    HEADER_PX = 24

    def __init__(self, parent):
        super().__init__(parent)
        self.setContentsMargins(0, self.HEADER_PX, 0, 0)

    def _fold(self):
        self.setMaximumHeight(self.HEADER_PX if self.collapsed else 2**16)
        self.setMinimumHeight(self.HEADER_PX if self.collapsed else 0)
        self.update()

    text = stored(str, "text", "", _fold)
    collapsed = stored(bool, "collapsed", False, _fold)
    collapsedHeight = stored(int, "collapsedHeight", 10)

    def paintEvent(self, _):
        header, painter = QtCore.QRect(0, 0, self.width(), self.HEADER_PX), QtGui.QPainter(self)
        painter.fillRect(header, self.palette().midlight())
        painter.drawText(header, QtCore.Qt.AlignVCenter, f"  {'▸' if self.collapsed else '▾'}  {self.text}")


class ctkPathLineEdit(QtWidgets.QWidget):
    def __init__(self, parent):
        super().__init__(parent)
        self.edit = QtWidgets.QLineEdit(self)

    currentPath = QtCore.Property(str, lambda self: self.edit.text(), lambda self, path: self.edit.setText(path))
    nameFilters = stored("QStringList", "nameFilters", [])
    showHistoryButton = stored(bool, "showHistoryButton", True)


class qMRMLNodeComboBox(QtWidgets.QWidget):
    nodeActivated = QtCore.Signal(object)
    nodeTypes = stored("QStringList", "nodeTypes", [])
    showChildNodeTypes = stored(bool, "showChildNodeTypes", True)
    noneEnabled = stored(bool, "noneEnabled", False)
    noneDisplay = stored(str, "noneDisplay", "None")
    addEnabled = stored(bool, "addEnabled", True)
    removeEnabled = stored(bool, "removeEnabled", True)

    def __init__(self, parent):
        super().__init__(parent)
        self._scene, self._current, self._attributes = None, None, {}
        self._box = QtWidgets.QComboBox(minimumContentsLength=8)
        self._box.setSizeAdjustPolicy(QtWidgets.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._box)

    def addAttribute(self, _node_type, name, value):
        self._attributes[name] = value

    def setMRMLScene(self, scene):
        self._scene = scene
        self.setCurrentNode(None)

    def currentNode(self):
        return self._current

    def setCurrentNode(self, node):
        before, self._current = self._current, node if node in self.offered() else None
        self._box.clear()
        self._box.addItem(self._current.GetName() if self._current else self.noneDisplay)
        if self._current not in (None, before):  # the real one selects by sending itself the Enter key
            self.nodeActivated.emit(node)

    def offered(self):
        return [
            node
            for kind in self.nodeTypes
            for node in slicer.util.getNodesByClass(kind, self._scene)
            if (self.showChildNodeTypes or node.GetClassName() == kind)
            and not node.GetHideFromEditors()
            and all(node.GetAttribute(name) == value for name, value in self._attributes.items())
        ]

    def pick(self, node):
        """As the user does."""
        assert node is None or node in self.offered()
        with QtCore.QSignalBlocker(self):
            self.setCurrentNode(node)
        self.nodeActivated.emit(node)


class ctkVTKAbstractView(QtCore.QObject):
    def __init__(self):
        super().__init__()
        self._corner_text, self.forced_renders = vtk.vtkCornerAnnotation(), 0

    def forceRender(self):
        self.forced_renders += 1

    def cornerAnnotation(self):
        return self._corner_text


class qMRMLSliceWidget(QtCore.QObject):
    def __init__(self):
        super().__init__()
        self._view = ctkVTKAbstractView()

    def sliceView(self):
        return self._view


class qMRMLLayoutManager(QtCore.QObject):
    def __init__(self):
        super().__init__()
        self._widgets = defaultdict(qMRMLSliceWidget)

    def sliceWidget(self, name):
        return self._widgets[name] if slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode") else None


class QUiLoader(QtUiTools.QUiLoader):
    def createWidget(self, kind, parent=None, name=""):
        if kind.startswith("Q"):
            return super().createWidget(kind, parent, name)
        widget = globals()[kind](parent)
        widget.setObjectName(name)
        return widget
