"""A slice view without its window: Slicer's own logic and colour legends, and what its controller widget does."""

import slicer
import vtk

VIEW_PX = 400


class SliceView:
    def __init__(self, logic):
        self._logic, self._composite = logic, logic.GetSliceCompositeNode()
        logic.ResizeSliceNode(VIEW_PX, VIEW_PX)
        self._slider_opacity = self._composite.GetForegroundOpacity()
        self._observer = self._composite.AddObserver(vtk.vtkCommand.ModifiedEvent, self._echo_opacity)
        if app := getattr(slicer, "app", None):  # a new controller's slider reports 0 over a queued connection
            app.real.queue(lambda: logic.SetSliceOffset(0))
        self._window, self._interactor = vtk.vtkGenericOpenGLRenderWindow(), vtk.vtkGenericRenderWindowInteractor()
        self._window.AddRenderer(renderer := vtk.vtkRenderer())
        self._interactor.SetRenderWindow(self._window)
        legends = slicer.vtkMRMLColorLegendDisplayableManager()
        legends.SetMRMLApplicationLogic(logic.GetMRMLApplicationLogic())
        self._managers = slicer.vtkMRMLDisplayableManagerGroup()
        self._managers.SetRenderer(renderer)
        self._managers.AddDisplayableManager(legends)
        self._managers.SetMRMLDisplayableNode(logic.GetSliceNode())

    def legends(self):
        actors = (actor for renderer in self._window.GetRenderers() for actor in renderer.GetViewProps())
        return [
            (actor.GetTitle() or "", actor.GetLookupTable().GetRange()) for actor in actors if actor.GetVisibility()
        ]

    def close(self):
        self._composite.RemoveObserver(self._observer)
        self._managers.SetMRMLDisplayableNode(None)

    def _echo_opacity(self, *_):
        """qMRMLSliceControllerWidget moves its slider with the signals on, and so acts as if the user had."""
        if (opacity := round(self._composite.GetForegroundOpacity(), 2)) != self._slider_opacity:
            self._slider_opacity = opacity
            self._logic.StartSliceCompositeNodeInteraction(self._composite.ForegroundOpacityFlag)
            self._composite.SetForegroundOpacity(opacity)
            self._logic.EndSliceCompositeNodeInteraction()
