"""Runs elastix on the folder named on standard input. It holds the GIL for a whole run, so it has its own process."""

import json
import os
import select
import sys
from pathlib import Path
from typing import Any

IMAGES, JOB, RESULT = ("fixed", "moving", "mask"), "job.json", "result.json"


def main() -> None:
    # Through its public names, itk loads 1,300 modules first. These private ones are why setup.cfg caps its version.
    import numpy as np
    from itk import elxParameterObjectPython, itkElastixRegistrationMethodPython, itkPyBufferPython

    name = sys.stdin.buffer.readline()
    _end_with_parent()
    folder = Path(json.loads(name))
    os.chdir(folder)  # elastix may leave files where it runs
    job = json.loads((folder / JOB).read_bytes())
    arrays = [np.load(folder / f"{name}.npy") for name in IMAGES]
    buffers = (*[itkPyBufferPython.itkPyBufferIF3] * 2, itkPyBufferPython.itkPyBufferIUC3)
    images = [_image(buffer, array, job[name]) for name, buffer, array in zip(IMAGES, buffers, arrays, strict=True)]
    parameters = elxParameterObjectPython.elastixParameterObject.New()
    parameters.AddParameterMap(job["parameters"])
    method = itkElastixRegistrationMethodPython.itkElastixRegistrationMethodIF3IF3.New()
    for image, give in zip(images, (method.SetFixedImage, method.SetMovingImage, method.SetFixedMask), strict=True):
        give(image)
    method.SetParameterObject(parameters)
    method.SetLogToConsole(False)
    method.Update()
    (folder / RESULT).write_text(json.dumps(dict(method.GetTransformParameterObject().GetParameterMap(0))))


def _end_with_parent() -> None:
    """However the parent ends, that closes our standard input. Linux then sends SIGIO, which needs no GIL to kill."""
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(sys.stdin, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(sys.stdin, fcntl.F_SETFL, os.O_ASYNC)
        if select.select([sys.stdin], [], [], 0)[0]:
            os._exit(1)  # it has ended already


def _image(buffer: Any, array: Any, grid: dict[str, list[float]]) -> Any:
    image = buffer._GetImageViewFromArray(array, array.shape[::-1], 1)
    image.SetOrigin(grid["origin_mm"])
    image.SetSpacing(grid["spacing_mm"])
    direction = image.GetDirection()
    for index, cosine in enumerate(grid["direction"]):
        direction.GetVnlMatrix().put(*divmod(index, 3), cosine)
    image.SetDirection(type(direction)(direction))
    return image


if __name__ == "__main__":
    main()
    os._exit(0)  # unloading takes another second
