"""A scene with the logics that the application gives it. All of this is Slicer's own code, and needs no Qt."""

import numpy as np
import pydicom
import SimpleITK as sitk
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from standin.checked_names import NAMES
from standin.slice_view import SliceView

_CORNER_INDICES = ((0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1))


class Scene:
    def __init__(self, cache_folder):
        self.scene = slicer.mrmlScene = slicer.vtkMRMLScene()
        cache, files = slicer.vtkCacheManager(), slicer.vtkDataIOManager()  # where a saved scene is unpacked
        cache.SetRemoteCacheDirectory(str(cache_folder))
        files.SetCacheManager(cache)
        self.scene.SetDataIOManager(files)
        self.application_logic = slicer.vtkSlicerApplicationLogic()
        self._slice_logics, self.views = vtk.vtkCollection(), {}
        self.application_logic.SetSliceLogics(self._slice_logics)
        self.scene.AddNewNodeByClass("vtkMRMLCrosshairNode")
        self._observer = self.scene.AddObserver(slicer.vtkMRMLScene.NodeAddedEvent, self._add_view)
        self._logics = [self.application_logic]
        self.application_logic.SetMRMLScene(self.scene)
        for kind in (slicer.vtkMRMLColorLogic, slicer.vtkMRMLLayoutLogic):
            self._attach(kind())
        self.scene.RegisterNodeClass(slicer.vtkMRMLColorLegendDisplayNode())

    def close(self):
        """Or the process crashes at its end."""
        self.scene.RemoveObserver(self._observer)
        for view in self.views.values():
            view.close()
        for logic in reversed(self._logics):
            logic.SetMRMLScene(None)
        self.scene.Clear(True)

    def _attach(self, logic):
        logic.SetMRMLApplicationLogic(self.application_logic)
        logic.SetMRMLScene(self.scene)
        self._logics.append(logic)
        return logic

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _add_view(self, _scene, _event, node):
        """The layout manager's part."""
        if node.IsA("vtkMRMLSliceNode"):
            logic = self._attach(slicer.vtkMRMLSliceLogic())
            logic.SetSliceNode(node)
            self._slice_logics.AddItem(logic)
            self.views[node.GetLayoutName()] = SliceView(logic)


class ctkDICOMDatabase:
    def __init__(self, paths):
        self._instances = {one.SOPInstanceUID: one for one in map(pydicom.dcmread, paths)}
        self.isOpen = True

    def connect(self, signal, slot):
        assert signal in NAMES["ctkDICOMDatabase"][1].split() and callable(slot)

    def patients(self):
        return self._values("PatientID")

    def fieldForPatient(self, field, patient):
        text = self._values({"PatientsName": "PatientName"}.get(field, field), PatientID=patient)[0]
        return text.encode("latin-1", "replace").decode("latin-1")  # the real one knows few character sets

    def studiesForPatient(self, patient):
        return self._values("StudyInstanceUID", PatientID=patient)

    def seriesForStudy(self, study):
        return self._values("SeriesInstanceUID", StudyInstanceUID=study)

    def filesForSeries(self, series):
        return self._values("filename", SeriesInstanceUID=series)

    def fileForInstance(self, instance):
        assert self.isOpen, "A closed database answers with SQL errors in the log."
        return str(self._instances[instance].filename) if instance in self._instances else ""

    def _values(self, keyword, **wanted):
        files = (one for one in self._instances.values() if all(one.get(key) == wanted[key] for key in wanted))
        return tuple(dict.fromkeys(str(getattr(one, keyword, "")) for one in files))

    def instanceValue(self, instance, tag):
        element = self._instances.get(instance, {}).get(tuple(int(half, 16) for half in tag.split(",")))
        if element is None or element.VM == 0:
            return ""
        return "\\".join(map(str, element.value if element.VM > 1 else [element.value]))


def rendered(slice_logic):
    """What a view shows, as rows of RGB from the top."""
    return _rgba(slice_logic)[..., :3] * covered(slice_logic)[..., None]


def covered(slice_logic):
    """Where it shows anything."""
    return _rgba(slice_logic)[..., 3] > 0


def _rgba(slice_logic):
    blend = slice_logic.GetImageDataConnection().GetProducer()
    blend.Update()
    image = blend.GetOutput()
    width, height, _ = image.GetDimensions()
    return vtk_to_numpy(image.GetPointData().GetScalars()).reshape(height, width, -1)[::-1]


def add_volume(image, name):
    """Through SimpleITK's own arithmetic, so that it shares none with the module."""
    origin, *ends = (np.array(image.TransformIndexToPhysicalPoint(index)) * (-1, -1, 1) for index in _CORNER_INDICES)
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([*(end - origin for end in ends), origin])
    return slicer.util.addVolumeFromArray(sitk.GetArrayFromImage(image), matrix, name)


def add_segment(segmentation, volume, name, mask):
    image, matrix = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
    image.SetDimensions(*mask.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(mask.astype(np.uint8).ravel(), deep=True))
    volume.GetIJKToRASMatrix(matrix)
    image.SetImageToWorldMatrix(matrix)
    return segmentation.AddSegmentFromBinaryLabelmapRepresentation(image, name)
