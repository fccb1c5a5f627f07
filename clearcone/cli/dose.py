from pathlib import Path
from typing import Annotated

import typer

import clearcone
from clearcone.cli.display import progress_bar
from clearcone.cli.inputs import check_is_no_input, read
from clearcone.cli.options import DeviceOption, SiteOption


def dose(
    scan: Annotated[Path, typer.Argument(help="A CT or synthetic CT: an image file, or a DICOM folder.")],
    plan: Annotated[Path, typer.Argument(help="A DICOM RT Plan.")],
    output: Annotated[Path, typer.Argument(help="A .nii.gz, .nii, .nrrd or .mha file, or .dcm for an RT Dose.")],
    site: SiteOption = None,
    series: Annotated[str | None, typer.Option(help="The scan's DICOM series, by number or UID.")] = None,
    hu_offset: Annotated[float | None, typer.Option(help="What was added to the scan's HU when it was stored.")] = None,
    spacing: Annotated[float | None, typer.Option(help="The dose's voxels in mm, in place of the scan's.")] = None,
    keep_couch: Annotated[bool, typer.Option("--keep-couch", help="Count what lies under the patient.")] = False,
    same_patient: Annotated[
        bool, typer.Option("--same-patient", help="The scan and the plan are one patient's, although their IDs differ.")
    ] = False,
    device: DeviceOption = "auto",
) -> None:
    """Calculate a photon plan's dose on a scan, in Gy for the whole course."""
    from clearcone.operations.dose import check_dose_output

    check_dose_output(output)
    check_is_no_input(output, scan, plan)
    source = read(scan, series)
    with progress_bar("Calculating") as progress:
        calculated = clearcone.dose(
            source,
            plan,
            site=site,
            same_patient=same_patient,
            hu_offset=hu_offset,
            spacing_mm=spacing,
            keep_couch=keep_couch,
            device=device,
            progress=progress,
        )
    calculated.save(output)
    for note in calculated.notes:
        typer.echo(f"Note: {note}", err=True)
    typer.echo(f"Wrote {output}: at most {calculated.figures['max_gy']:.2f} Gy")
