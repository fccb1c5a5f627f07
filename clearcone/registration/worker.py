"""Runs elastix on the folder named on standard input. It holds the GIL for a whole run, so it has its own process."""

import json
import os
import sys
from pathlib import Path

FIXED, MASK, MOVING, STAGES, RESULT = "fixed.mha", "mask.mha", "moving.mha", "stages.json", "result.json"


def main() -> None:
    import itk  # seconds to load, and the parent needs only the names above

    parameters = itk.ParameterObject.New()
    if not (name := sys.stdin.buffer.read()):
        return  # the parent has ended
    folder = Path(os.fsdecode(name))
    os.chdir(folder)  # elastix may leave files where it runs
    for stage in json.loads((folder / STAGES).read_bytes()):
        parameters.AddParameterMap(stage)
    image_type = itk.Image[itk.F, 3]
    method = itk.ElastixRegistrationMethod[image_type, image_type].New()
    readers = [
        itk.ImageFileReader[kind].New(FileName=str(folder / name), ImageIO=itk.MetaImageIO.New())
        for name, kind in ((FIXED, image_type), (MOVING, image_type), (MASK, itk.Image[itk.UC, 3]))
    ]
    for reader, give in zip(readers, (method.SetFixedImage, method.SetMovingImage, method.SetFixedMask), strict=True):
        reader.Update()
        give(reader.GetOutput())
    method.SetParameterObject(parameters)
    method.SetLogToConsole(False)
    method.Update()
    found = method.GetTransformParameterObject()
    stages = [dict(found.GetParameterMap(index)) for index in range(found.GetNumberOfParameterMaps())]
    (folder / RESULT).write_text(json.dumps(stages))


if __name__ == "__main__":
    main()
    os._exit(0)  # unloading takes another second
