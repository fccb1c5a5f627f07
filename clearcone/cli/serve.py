from pathlib import Path
from typing import Annotated

import typer

import clearcone
from clearcone.cli.options import DeviceOption, SiteOption


def serve(
    studies: Annotated[
        str | None, typer.Option(help="A folder of scans, or a DICOMweb address. By default, in your data folder.")
    ] = None,
    models: Annotated[Path | None, typer.Option(help="Your own bundles. Trained ones go here too.")] = None,
    site: SiteOption = None,
    host: Annotated[str, typer.Option(help="Other machines also need CLEARCONE_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    tls_certificate: Annotated[Path | None, typer.Option(exists=True, help="A PEM file, to serve HTTPS.")] = None,
    tls_key: Annotated[
        Path | None, typer.Option(exists=True, help="Its private key, unless it holds that too.")
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Start the MONAI Label server."""
    clearcone.serve(
        studies=studies,
        models=models,
        site=site,
        host=host,
        port=port,
        tls_certificate=tls_certificate,
        tls_key=tls_key,
        device=device,
    )
