"""Elastix's worker."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import SimpleITK as sitk
from patients import torso

from clearcone.progress import silent
from clearcone.registration.elastix import deformation

# It starts a registration that would take hours, from a thread that then ends, and says when elastix has the images.
ENDLESS = """
import threading, numpy, psutil, SimpleITK as sitk
from clearcone.registration import elastix, process
starter = threading.Thread(target=process.start_ahead)
starter.start(), starter.join()
[worker] = psutil.Process().children()
elastix._PARAMETERS["MaximumNumberOfIterations"] = "10000000"
image = sitk.GetImageFromArray(numpy.random.default_rng(0).random((40, 40, 40), "float32"))
def tell(share):
    if ".clearcone-" in worker.cwd() and worker.num_threads() > 1:
        print(worker.pid, flush=True)
elastix.deformation(image, image, image > -1, within_slices=False, progress=tell)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux signals a closed pipe")
def test_a_busy_worker_ends_with_its_killed_parent():
    with subprocess.Popen([sys.executable, "-c", ENDLESS], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(json.loads(parent.stdout.readline()))
        parent.kill()
    try:
        worker.wait(60)
    except psutil.TimeoutExpired:
        status = worker.status()
        worker.kill()
        assert status == psutil.STATUS_ZOMBIE


def test_two_threads_each_get_their_own_result():
    fixed = sitk.Cast(torso()[40:150:2, 60:130:2, 10:30], sitk.sitkFloat32)
    centre = np.array(fixed.TransformContinuousIndexToPhysicalPoint((27, 17, 10)))

    def found_shift_mm(shift_mm):
        moving = sitk.Image(fixed)
        moving.SetOrigin(np.add(fixed.GetOrigin(), (shift_mm, 0, 0)))
        spline = deformation(fixed, moving, fixed > -2000, within_slices=False, progress=silent)
        return (spline.TransformPoint(centre) - centre)[0]

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(found_shift_mm, (-4, 4))) == pytest.approx([-4, 4], abs=1)
