"""Files as clinics have them, built from one clean scan. Each kind writes into a folder and returns its path."""

import copy
import gzip
import struct

import gdcm
import numpy as np
import pydicom
import SimpleITK as sitk
from helpers import image_like, voxels, write_dicom
from pydicom.dataset import Dataset


def saved(image, folder, name="scan.nrrd"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    draft = folder / f"draft{name[name.index('.') :].lower()}"  # ITK knows suffixes in lower case only
    sitk.WriteImage(image, draft)
    return draft.rename(folder / name)


def series(image, folder, **options):
    write_dicom(image, folder / "dicom", **options)
    return folder / "dicom"


def edited(folder, edit):
    for index, path in enumerate(sorted(folder.iterdir(), reverse=True)):
        file = pydicom.dcmread(path)
        edit(file, index)
        file.save_as(path)
    return folder


def item(**values):
    dataset = Dataset()
    dataset.update(values)
    return [dataset]


def padded(image, value):
    """With the corners, which are air, set to a padding value."""
    hu = voxels(image)
    hu[:, :6, :6] = hu[:, -6:, -6:] = value
    return image_like(hu.astype(np.int16), image)


def positioned(orientation, position):
    """DICOM of a patient who lies another way: the rows and columns run along other axes."""

    def write(image, folder):
        turned = sitk.DICOMOrient(image, orientation)
        cosines = np.reshape(turned.GetDirection(), (3, 3)).T[:2].ravel().tolist()
        return series(turned, folder, ImageOrientationPatient=cosines, PatientPosition=position)

    return write


def compressed(syntax):
    def write(image, folder):
        for path in write_dicom(image, folder / "dicom"):
            reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
            reader.SetFileName(str(path))
            assert reader.Read()
            change.SetTransferSyntax(gdcm.TransferSyntax(syntax))
            change.SetInput(reader.GetImage())
            assert change.Change()
            writer.SetFileName(str(path))
            writer.SetFile(reader.GetFile())
            writer.SetImage(change.GetOutput())
            assert writer.Write()
            assert pydicom.dcmread(path).file_meta.TransferSyntaxUID.is_compressed
        return folder / "dicom"

    return write


def multi_frame(image, folder, order=(2, 0, 3, 1)):
    """Enhanced CT, whose frames are out of order and each have their own slope."""
    slices = [pydicom.dcmread(path) for path in write_dicom(image, folder / "single", slopes=[1, 0.5, 0.25, 1])]
    file, frames = copy.deepcopy(slices[0]), [slices[index] for index in order]
    file.SOPClassUID = file.file_meta.MediaStorageSOPClassUID = pydicom.uid.EnhancedCTImageStorage
    file.NumberOfFrames, file.PixelData = len(frames), b"".join(frame.PixelData for frame in frames)
    file.SharedFunctionalGroupsSequence = item(
        PixelMeasuresSequence=item(PixelSpacing=file.PixelSpacing),
        PlaneOrientationSequence=item(ImageOrientationPatient=file.ImageOrientationPatient),
    )
    file.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=frame.ImagePositionPatient),
            PixelValueTransformationSequence=item(RescaleSlope=frame.RescaleSlope, RescaleIntercept=-1024),
        )[0]
        for frame in frames
    ]
    del file.PixelSpacing, file.ImageOrientationPatient, file.ImagePositionPatient, file.RescaleSlope
    file.save_as(folder / "enhanced.dcm")
    return folder / "enhanced.dcm"


def among_other_files(image, folder):
    root = folder / "Export é"
    paths = write_dicom(image, root / "PAT 1" / "ST0", PatientName="", PatientID="", PatientBirthDate="19001399")
    (root / "PAT 1" / "ST1").mkdir()
    paths[1].rename(root / "PAT 1" / "ST1" / "IM.DCM")
    others = {
        "RTSTRUCT": pydicom.uid.RTStructureSetStorage,
        "": pydicom.uid.MediaStorageDirectoryStorage,
        "CT": pydicom.uid.SecondaryCaptureImageStorage,  # a screenshot of the dose record
    }
    for modality, kind in others.items():
        [path] = write_dicom(image[:, :, :1], root, Modality=modality, SOPClassUID=kind)
        with pydicom.dcmread(path) as file:
            del file.ImagePositionPatient
            file.save_as(path)
        path.rename(root / (modality or "DICOMDIR"))
    (root / "notes.txt").write_text("not an image")
    (root / "empty").touch()
    return root


def without_preamble(image, folder):
    def strip(file, index):
        file.preamble, file.file_meta, file.is_implicit_VR = None, pydicom.dataset.FileMetaDataset(), True

    return edited(series(image, folder), strip)


def twelve_bits_under_an_overlay(image, folder):
    def overlay(file, index):
        file.PixelData = (file.pixel_array | 0x4000).tobytes()
        file.BitsStored, file.HighBit, file.PixelRepresentation = 12, 11, 0

    return edited(series(image, folder), overlay)


def scaled_nifti(image, folder):
    path = saved(sitk.Cast((image + 1024) * 2, sitk.sitkUInt16), folder, "scan.nii")
    content = bytearray(path.read_bytes())
    struct.pack_into("<2f", content, 112, 0.5, -1024)
    path.write_bytes(content)
    return path


def beside_an_older_copy(image, folder):
    """ITK takes the voxels of scan.nii when it is asked for scan.nii.gz."""
    saved(image * 0, folder, "scan.nii")
    return saved(image, folder, "scan.nii.gz")


def offset(image):
    return sitk.Cast(image + 1024, sitk.sitkUInt16)


def tilted(image, folder):
    image = sitk.Image(image)
    image.SetDirection(sitk.Euler3DTransform((0, 0, 0), 0.04, -0.03, 0.02).GetMatrix())
    return saved(image, folder)


SAME_AS_CLEAN = {
    "sagittal order": lambda image, folder: saved(sitk.DICOMOrient(image, "PIR"), folder, "scan.nii.gz"),
    "feet first": positioned("RPI", "FFS"),
    "prone": positioned("RAS", "HFP"),
    "tilted": tilted,
    "float": lambda image, folder: saved(sitk.Cast(image, sitk.sitkFloat64), folder, "scan.mha"),
    "unsigned with an offset": lambda image, folder: saved(offset(image), folder, "scan.nii.gz"),
    "DICOM with an offset": lambda image, folder: series(image, folder, RescaleIntercept=0, PixelRepresentation=0),
    "padded with -3024": lambda image, folder: saved(padded(image, -3024), folder),
    "PixelPaddingValue": lambda image, folder: series(padded(image, 8000), folder, PixelPaddingValue=9024),
    "slopes": lambda image, folder: series(image, folder, slopes=[1, 0.5, 0.25, 1]),
    "JPEG lossless": compressed(gdcm.TransferSyntax.JPEGLosslessProcess14_1),
    "JPEG-LS": compressed(gdcm.TransferSyntax.JPEGLSLossless),
    "JPEG 2000": compressed(gdcm.TransferSyntax.JPEG2000Lossless),
    "RLE": compressed(gdcm.TransferSyntax.RLELossless),
    "multi-frame": multi_frame,
    "among other files": among_other_files,
    "no preamble": without_preamble,
    "12 bits": twelve_bits_under_an_overlay,
    "scaled NIfTI": scaled_nifti,
    "beside an older copy": beside_an_older_copy,
    "odd path": lambda image, folder: saved(image, folder, "séance 1/Scan é.NII.GZ"),
}


def shortened(write, keep):
    def cut(image, folder):
        path = write(image, folder)
        file = min(path.iterdir()) if path.is_dir() else path  # the last slice, whose loss would leave no gap
        file.write_bytes(file.read_bytes()[:keep])
        return path

    return cut


def moved_slices(heights_mm):
    def move(file, index):
        file.ImagePositionPatient = [0, 0, heights_mm[index]]

    return lambda image, folder: edited(
        series(sitk.Tile([image] * 3, (1, 1, 0))[:, :, : len(heights_mm)], folder), move
    )


def two_series(image, folder):
    series(image[:, :, :2], folder, SeriesNumber=7)
    return series(image, folder, SeriesNumber=3)


def with_nan(name):
    def write(image, folder):
        hu = voxels(image)
        hu[1, 50, 50] = np.nan
        return saved(image_like(hu, image), folder, name)

    return write


def flipped_bit(image, folder):
    path = saved(image, folder, "scan.nii.gz")
    content = bytearray(gzip.compress(gzip.decompress(path.read_bytes()), 0))
    content[len(content) // 2] ^= 64
    path.write_bytes(content)
    return path


def garbled_intercept(image, folder):
    path = min(series(image, folder).iterdir())
    path.write_bytes(path.read_bytes().replace(b"-1024.0", b"-1024,0"))
    return path.parent


def huge(image, folder):
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 4000 4000 4000\nendian: little\nencoding: raw\n\n"
    (folder / "scan.nrrd").write_text(header)
    return folder / "scan.nrrd"


REFUSED = {
    "missing slice": (moved_slices([0, 3, 9, 12]), "between 3 and 9 mm"),
    "missing frame": (lambda image, folder: multi_frame(image, folder, (0, 1, 3)), "missing or unevenly spaced"),
    "doubled slice": (moved_slices([0, 3, 3, 6]), "at 3 mm: one is doubled"),
    "creeping spacing": (moved_slices(np.cumsum([0] + [3] * 6 + [3.29] * 5).round(2).tolist()), "changes at 18 mm"),
    "two series": (two_series, r"7 \(CT or CBCT, 2 files.*--series"),
    "NIfTI cut short": (shortened(lambda image, folder: saved(image, folder, "scan.nii.gz"), -900), "cut short"),
    "NRRD cut short": (shortened(saved, -900), "cut short"),
    "DICOM cut in its pixels": (shortened(series, -900), "cut short"),
    "DICOM cut in its header": (shortened(series, 400), "cut short"),
    "JPEG cut short": (shortened(SAME_AS_CLEAN["JPEG lossless"], -900), "cut short"),
    "garbled intercept": (garbled_intercept, "intercept is not a number"),
    "flipped bit": (flipped_bit, "damaged"),
    "NaN in NIfTI": (with_nan("scan.nii.gz"), "NaN"),
    "NaN in NRRD": (with_nan("scan.nrrd"), "NaN"),
    "colour": (lambda image, folder: saved(sitk.Compose([image] * 3), folder), "colour"),
    "4D": (lambda image, folder: saved(sitk.JoinSeries(image, image), folder, "scan.nii.gz"), "4D"),
    "8 bits": (lambda image, folder: saved(sitk.Cast(image, sitk.sitkUInt8), folder), "8-bit"),
    "8-bit DICOM": (lambda image, folder: series(image, folder, BitsAllocated=8, BitsStored=8), "8-bit"),
    "MR": (lambda image, folder: series(image, folder, Modality="MR"), "scan is MR"),
    "label map": (lambda image, folder: saved(sitk.Cast(image > -500, sitk.sitkInt16) * 3, folder), "label map"),
    "too large": (huge, "limit"),
    "too large DICOM": (lambda image, folder: series(image, folder, NumberOfFrames=10**8), "limit"),
}
