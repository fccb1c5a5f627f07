"""Drives the logic without a panel, and builds what the tests put into the scene."""

import time

import numpy as np
import SimpleITK as sitk
import slicer
import vtk

from ClearConeLib.scene.parameters import Role, chosen, set_choices
from ClearConeLib.workflows.comparison import Site
from ClearConeLib.workflows.logic import Logic
from ClearConeLib.workflows.patient_settings import PatientSettings

PATIENCE_SECONDS = 180


class Driver(Logic):
    def __init__(self):
        self.stored = {}
        super().__init__(lambda _: self.index, PatientSettings(self.stored.get, self.stored.__setitem__))
        self.index = 1

    def settle(self, until=None, *, error=None):
        deadline = time.monotonic() + PATIENCE_SECONDS
        self.update()
        while not (until() if until else not self.is_busy):
            assert time.monotonic() < deadline and self.is_busy, self.message
            if self.wait(0.01):
                self.update()
        assert self.message.is_error == bool(error), self.message
        assert (error or "") in self.message.text

    def make_sct(self, cbct=None):
        if cbct:
            self.choose(Role.CBCT, cbct)
        self.translate()
        self.settle(lambda: not self.case.task.is_busy)
        self.case.inspection.lane.cancel()  # it would double the time
        return chosen(Role.SCT)

    def compare_with(self, ct, method="none"):
        self.choose(Role.PLANNING_CT, ct)
        set_choices(registration=method)
        self.compare(Site())
        self.settle()

    def rows(self):
        self.settle()
        return {row.name: row for row in self.case.reference.table.rows}


def array(node):
    return slicer.util.arrayFromVolume(node)


def ijk_to_world(node):
    matrix, parent = vtk.vtkMatrix4x4(), vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(node.GetParentTransformNode(), None, parent)
    return slicer.util.arrayFromVTKMatrix(parent) @ slicer.util.arrayFromVTKMatrix(matrix)


def volumes():
    return slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")


def edit(node):
    array(node)[:, 20:30, 20:30] += 500
    slicer.util.arrayFromVolumeModified(node)


def add_rigid(shift_mm=(30, -20, 11), degrees=0):
    transform = vtk.vtkTransform()
    transform.Translate(shift_mm)
    transform.RotateWXYZ(degrees, 1, 2, 3)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    node.SetMatrixTransformToParent(transform.GetMatrix())
    return node


def add_warp(shift_mm):
    """A transform that is not linear by its kind, and whose effect is known all the same."""
    places_mm = np.array(list(np.ndindex(2, 2, 2))) * 1000.0 - 500
    source, target, spline = vtk.vtkPoints(), vtk.vtkPoints(), vtk.vtkThinPlateSplineTransform()
    for place_mm in places_mm:
        source.InsertNextPoint(place_mm)
        target.InsertNextPoint(place_mm + shift_mm)
    spline.SetBasisToR()
    spline.SetSourceLandmarks(source)
    spline.SetTargetLandmarks(target)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    node.SetAndObserveTransformToParent(spline)
    return node


def put_under(transform, *nodes):
    for node in nodes:
        node.SetAndObserveTransformNodeID(transform.GetID())


def reoriented(image, axes, degrees=0):
    """The same voxels in another order, and tilted."""
    image = sitk.DICOMOrient(image, axes)
    tilt = np.reshape(sitk.VersorTransform((1, 2, 3), np.radians(degrees)).GetMatrix(), (3, 3))
    image.SetDirection((tilt @ np.reshape(image.GetDirection(), (3, 3))).ravel())
    return image
