"""Works the module on real scans against a running server, and takes the manual's pictures.

    PYTHONPATH=slicer_extension python tests/extension/pictures.py URL CBCT CT FOLDER

The panel is the real one, and the slices come from Slicer's own slice logic. The views' frames, the colour bar and the
crosshair are drawn here from their nodes, as the application that draws them is missing.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import slicer
from PIL import Image
from PySide6 import QtCore, QtGui, QtWidgets
from standin import application, mrml
from standin.user import User

PANEL_PX = (440, 920)
BAR_PX = 22
FOOTNOTE = (
    "Drawn by a stand-in, not by the 3D Slicer application.\n"
    "Scans: TCIA Pancreatic-CT-CBCT-SEG, Hong et al., doi:10.7937/TCIA.ESHQ-4D90, CC BY 4.0."
)


def picture_of(logic):
    view, rgb = logic.GetSliceNode(), mrml.rendered(logic)
    height, width, _ = rgb.shape
    picture = QtGui.QPixmap(width, BAR_PX + height)
    picture.fill(QtGui.QColor.fromRgbF(*view.GetLayoutColor()))
    with QtGui.QPainter(picture) as painter:
        painter.drawText(8, 16, view.GetLayoutLabel())
        painter.translate(0, BAR_PX)
        painter.drawImage(0, 0, QtGui.QImage(rgb.data, width, height, 3 * width, QtGui.QImage.Format_RGB888))
        volume = logic.GetForegroundLayer().GetVolumeNode()
        if legend := volume and slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(volume):
            draw_colour_bar(painter, legend, width)
        crosshair = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
        if crosshair.GetCrosshairMode():
            x, y, *_ = np.linalg.solve(
                slicer.util.arrayFromVTKMatrix(view.GetXYToRAS()), [*crosshair.GetCrosshairRAS(), 1]
            )
            painter.setPen(QtCore.Qt.yellow)
            painter.drawEllipse(QtCore.QPointF(x, height - y), 12, 12)
    return picture


def draw_colour_bar(painter, legend, right_px):
    display, colour = legend.GetPrimaryDisplayNode(), [0] * 4
    for number in range(128):
        display.GetColorNode().GetColor(2 * number, colour)
        painter.fillRect(right_px - 16, 156 - number, 10, 1, QtGui.QColor.fromRgbF(*colour))
    painter.setPen(QtCore.Qt.white)
    texts = {
        4: legend.GetTitleText(),
        22: f"{display.GetWindowLevelMax():.0f}",
        146: f"{display.GetWindowLevelMin():.0f}",
    }
    for top_px, text in texts.items():
        painter.drawText(QtCore.QRect(0, top_px, right_px - 20, 16), QtCore.Qt.AlignRight, text)


def shoot(user, path):
    """The views are stacked to fit a page. In Slicer they are side by side."""
    window = user.panel.widget.real.window()
    window.setFixedSize(*PANEL_PX)
    for _ in range(3):  # nested layouts settle one by one
        QtWidgets.QApplication.sendPostedEvents()
    views = [picture_of(logic) for logic in user.panel.views.logics]
    views = [view.scaledToHeight(PANEL_PX[1] // len(views), QtCore.Qt.SmoothTransformation) for view in views]
    page = QtGui.QPixmap(PANEL_PX[0] + max((view.width() for view in views), default=0), PANEL_PX[1] + 34)
    page.fill(QtCore.Qt.white)
    with QtGui.QPainter(page) as painter:
        painter.drawPixmap(0, 0, window.grab())
        for number, view in enumerate(views):
            painter.drawPixmap(PANEL_PX[0], number * view.height(), view)
        painter.drawText(QtCore.QRect(6, PANEL_PX[1], page.width() - 6, 34), QtCore.Qt.TextWordWrap, FOOTNOTE)
    page.save(str(path))
    Image.open(path).convert("RGB").quantize(256, dither=Image.Dither.NONE).save(path, optimize=True)
    print(path.name, user.titles(), user.messageLabel.text(), flush=True)


def add_ball(segmentation, ct, name, radius_mm, centre_mm):
    matrix, image = slicer.util.vtkMatrixFromArray(np.eye(4)), slicer.util.arrayFromVolume(ct)
    ct.GetRASToIJKMatrix(matrix)
    offsets = np.ogrid[tuple(map(slice, image.shape))]
    places = zip(offsets, matrix.MultiplyPoint([*centre_mm, 1])[2::-1], ct.GetSpacing()[::-1], strict=True)
    ball = sum(((offset - centre) * mm) ** 2 for offset, centre, mm in places) < radius_mm**2
    mrml.add_segment(segmentation, ct, name, ball)


def walk_through(user, cbct, ct, folder):
    def step(name):
        shoot(user, folder / f"slicer-{name}.png")

    user.pick(user.cbctSelector, cbct)
    step("start")
    user.click(user.translateButton, until=lambda: "Unfinished" in user.titles())
    step("streaming")
    user.wait()
    step("finished")
    user.etaSlider.setValue(30)
    user.select(user.shownCombo, "High-pass image (η)")
    step("high-pass")
    user.select(user.shownCombo, "Synthetic CT")

    bounds = np.zeros(6)
    cbct.GetRASBounds(bounds)
    segmentation = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Structures")
    for name, radius_mm in (("Ball of 30 mm", 15), ("Ball of 60 mm", 30)):
        add_ball(segmentation, cbct, name, radius_mm, bounds.reshape(3, 2).mean(1))
    user.tabs.setCurrentIndex(1)
    user.pick(user.ctSelector, ct)
    user.select(user.segmentsOnCombo, "on the CBCT")
    user.pick(user.segmentationSelector, segmentation)
    user.click(user.compareButton)
    step("registered")
    user.select(user.besideCombo, "Difference")
    user.slide(user.etaSlider, 20)
    step("compare")
    print(user.table())

    user.tabs.setCurrentIndex(2)
    user.select(user.besideCombo, "Planning CT")
    user.click(user.fillButton)
    for view in user.panel.views.slice_nodes:
        view.SetFieldOfView(420, 420, 1)
    step("filled")
    user.tabs.setCurrentIndex(0)
    user.pick(user.sctSelector, user.sctSelector.currentNode())
    user.click(user.viewsButton)
    user.select(user.besideCombo, "Risk of error")
    user.click_finding(user.findingsList.count() - 1)
    step("findings")
    user.tabs.setCurrentIndex(3)
    user.select(user.modelCombo, "stylenet")
    step("stylenet")


def main(url, cbct_path, ct_path, folder):
    with tempfile.TemporaryDirectory() as settings:
        scene = mrml.Scene(settings)
        application.install(scene.application_logic, Path(settings, "Slicer.ini"))
        application.remember_server(url)
        widget = application.open_module()
        cbct, ct = mrml.add_volume(sitk.ReadImage(cbct_path), "CBCT"), mrml.add_volume(sitk.ReadImage(ct_path), "CT")
        walk_through(User(widget.panel), cbct, ct, Path(folder))
        widget.cleanup()
        scene.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
