import io
import os
import subprocess
import sys
import warnings
from contextlib import chdir, redirect_stdout
from unittest.mock import patch

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

from benchmarks.serving import COMMAND
from clearcone.cli.main import main
from clearcone.config import changes_in, updated


def voxels(image):
    return sitk.GetArrayFromImage(image).astype(np.float32)


def image_like(array, like):
    image = sitk.GetImageFromArray(array)
    image.CopyInformation(like)
    return image


def assert_equal_results(one, other):
    """The product's definition of equal."""
    one, other = (voxels(item) if isinstance(item, sitk.Image) else item.astype(np.float32) for item in (one, other))
    assert one.shape == other.shape
    difference = np.abs(one - other)
    assert difference.mean() <= 1
    assert np.percentile(difference, 99.9) <= 10


def assigned(config, assignments):
    return updated(config, changes_in(assignments))


def grid_of(image):
    return image.GetSize(), image.GetSpacing(), image.GetOrigin(), image.GetDirection()


def run_command(*words, **options):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, **options)


def write_dicom(image, folder, *, slopes=None, **tags):
    """An axial series whose files have no suffix, and whose names run against their positions."""
    folder.mkdir(parents=True, exist_ok=True)
    series_uid, paths = generate_uid(), []
    for index, hu in enumerate(voxels(image)):
        slope = slopes[index] if slopes else 1
        data = pydicom.Dataset()
        data.file_meta = pydicom.dataset.FileMetaDataset()
        data.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        data.is_little_endian, data.is_implicit_VR = True, False
        data.update({
            "SOPClassUID": CTImageStorage, "SOPInstanceUID": generate_uid(), "SeriesInstanceUID": series_uid,
            "Modality": "CT", "SeriesNumber": 1, "Rows": hu.shape[0], "Columns": hu.shape[1],
            "PixelSpacing": list(image.GetSpacing()[1::-1]), "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            "ImagePositionPatient": list(image.TransformIndexToPhysicalPoint((0, 0, index))),
            "SamplesPerPixel": 1, "PhotometricInterpretation": "MONOCHROME2", "PixelRepresentation": 1,
            "BitsAllocated": 16, "BitsStored": 16, "HighBit": 15, "RescaleSlope": slope, "RescaleIntercept": -1024,
            "PixelData": np.rint((hu + 1024) / slope).astype("<i2").tobytes(),
        } | tags)  # fmt: skip
        paths.append(folder / f"{series_uid[-6:]}_{900 - index}")
        data.save_as(paths[-1], write_like_original=False)
    return paths


def torchrun(*words):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    done = subprocess.run([*launch, *map(str, words)], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_in_process(*words):
    """The command without a new interpreter. Returns its exit status, or the line that it failed with."""
    with (
        patch.object(sys, "argv", ["clearcone", *map(str, words)]),
        patch.object(warnings, "formatwarning", warnings.formatwarning),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return ended.value.code


def printed_by(*words, cwd="."):
    """What a command that must succeed prints. A new interpreter would spend seconds on its imports."""
    with chdir(cwd), redirect_stdout(io.StringIO()) as printed:
        assert not run_in_process(*words)
    return printed.getvalue()
