"""Every name that the stand-in answers to, by the source that it was checked against. It refuses all others.

Slicer: v5.8.1 and main of August 2026. CTK: 82cae57, which Slicer 5.8.1 builds, and master of July 2026.
PythonQt: commontk's patched-9, in generated_cpp_511. Each Qt name is a Q_PROPERTY, Q_ENUM, slot or signal, or has a
wrapper in the header given. Each name of Slicer's and CTK's own classes is a Q_PROPERTY, slot, signal or Q_INVOKABLE.

The module has run with all of them in the application, as release 5.12.3.

MRML and `slicer.util` are real here, in release 5.12. Their names were also looked up in v5.8.1's headers and util.py.
"""

CORE = "PythonQt: com_trolltech_qt_core*.h"
GUI = "PythonQt: com_trolltech_qt_gui*.h"

NAMES = {
    "QObject": (CORE, "children className objectName"),
    "QCoreApplication": (CORE, "processEvents sendPostedEvents"),
    "QApplication": (GUI, "topLevelWidgets"),
    "QTimer": (CORE, "start stop isActive timeout()"),
    "QSettings": (CORE, "value setValue"),
    "QFile": (CORE, "exists open ReadOnly"),
    "Qt": (CORE, "AlignCenter AlignVCenter Checked Unchecked DecorationRole ItemIsEnabled"),
    "QUiLoader": ("PythonQt: com_trolltech_qt_uitools0.h", "load"),
    "QWidget": (GUI, "enabled styleSheet setVisible height minimumHeight maximumHeight sizeHint"),
    "QSize": (CORE, "height"),
    "QFrame": (GUI, "frameWidth"),
    "QBoxLayout": (GUI, "addWidget"),
    "QLabel": (GUI, "text"),
    "QLineEdit": (GUI, "text returnPressed() textChanged(QString)"),
    "QAbstractButton": (GUI, "text checked click clicked() toggled(bool)"),
    "QAbstractSlider": (GUI, "minimum maximum value valueChanged(int) rangeChanged(int,int)"),
    "QAbstractScrollArea": (GUI, "verticalScrollBar"),
    "QSpinBox": (GUI, "minimum maximum value valueChanged(int)"),
    "QDoubleSpinBox": (GUI, "value valueChanged(double)"),
    "QProgressBar": (GUI, "maximum value"),
    "QComboBox": (GUI, "count currentIndex clear addItem itemData itemText findData activated(int)"),
    "QTabWidget": (GUI, "count currentIndex tabText setTabText currentChanged(int)"),
    "QScrollArea": (GUI, "setWidget"),
    "QColor": (GUI, "fromRgbF"),
    "QListWidget": (
        GUI,
        "count currentRow item clear addItems itemClicked(QListWidgetItem*) itemActivated(QListWidgetItem*)",
    ),
    "QListWidgetItem": (GUI, "text"),
    "QTableWidget": (
        GUI,
        "rowCount currentRow item setItem scrollToItem itemSelectionChanged() itemChanged(QTableWidgetItem*)",
    ),
    "QTableView": (GUI, "horizontalHeader selectRow rowHeight clicked(QModelIndex)"),
    "QTableWidgetItem": (
        GUI,
        "text setTextAlignment setBackground setForeground checkState setCheckState setData setFlags isSelected",
    ),
    "QHeaderView": (GUI, "setSectionResizeMode Stretch"),
    "QFileDialog": (GUI, "getExistingDirectory"),
    "ctkCollapsibleButton": (
        "CTK: Libs/Widgets/ctkCollapsibleButton.h, a QAbstractButton",
        "collapsed collapsedHeight text",
    ),
    "ctkPathLineEdit": (
        "CTK: Libs/Widgets/ctkPathLineEdit.h",
        "currentPath nameFilters showHistoryButton",
    ),
    "ctkDICOMDatabase": (
        "CTK: Libs/DICOM/Core/ctkDICOMDatabase.h",
        "isOpen fileForInstance instanceValue patients fieldForPatient studiesForPatient seriesForStudy filesForSeries "
        "databaseChanged() opened() closed()",
    ),
    "qMRMLNodeComboBox": (
        "Slicer: Libs/MRML/Widgets/qMRMLNodeComboBox.h",
        "nodeTypes showChildNodeTypes noneEnabled noneDisplay addEnabled removeEnabled addAttribute setMRMLScene "
        "currentNode setCurrentNode nodeActivated(vtkMRMLNode*)",
    ),
    "qSlicerApplication": (
        "Slicer: Base/QTGUI/qSlicerApplication.h, Base/QTCore/qSlicerCoreApplication.h",
        "applicationLogic layoutManager startupCompleted()",
    ),
    "qMRMLLayoutManager": ("Slicer: Libs/MRML/Widgets/qMRMLLayoutManager.h", "sliceWidget"),
    "qMRMLSliceWidget": ("Slicer: Libs/MRML/Widgets/qMRMLSliceWidget.h", "sliceView"),
    "ctkVTKAbstractView": ("CTK: Libs/Visualization/VTK/Widgets/ctkVTKAbstractView.h", "cornerAnnotation forceRender"),
    "qSlicerScriptedLoadableModule": (
        "Slicer: Base/QTGUI/qSlicerScriptedLoadableModule.h",
        "title categories contributors helpText acknowledgementText",
    ),
}
