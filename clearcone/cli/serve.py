import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from clearcone.cli.options import DeviceOption
from clearcone.errors import InputError
from clearcone.files import shipped_folder


def serve(
    studies: Annotated[
        Path | None, typer.Option(help="Stored scans. By default, a folder in your data folder.")
    ] = None,
    models: Annotated[Path | None, typer.Option(help="Your own bundles. Trained ones go here too.")] = None,
    host: Annotated[str, typer.Option(help="Other machines also need CLEARCONE_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    tls_certificate: Annotated[Path | None, typer.Option(exists=True, help="A PEM file, to serve HTTPS.")] = None,
    tls_key: Annotated[
        Path | None, typer.Option(exists=True, help="Its private key, unless it holds that too.")
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Start the MONAI Label server."""
    if not find_spec("monailabel"):
        raise InputError('The server is not installed. In the checkout, run: pip install ".[server]"')
    from monailabel.main import Main
    from platformdirs import user_data_path

    from clearcone.compute.device import Runtime

    Runtime.choose(device)  # refuse a wrong one here, not in the server's log
    home = user_data_path("clearcone")
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    app = home / "app"  # MONAI Label writes into its app's folder, so it cannot be the installed one
    app.mkdir(exist_ok=True)
    shutil.copyfile(shipped_folder("monailabel_app") / "main.py", app / "main.py")
    sys.argv = ["monailabel", "start_server", "--app", str(app), "--studies", str(studies or home / "studies")]
    sys.argv += ["--host", host, "--port", str(port), "--conf", "device", device]
    sys.argv += ["--conf", "models", str((models or home / "models").resolve())]
    for option, path in (("--ssl_certfile", tls_certificate), ("--ssl_keyfile", tls_key)):
        sys.argv += [option, str(path)] if path else []
    Main().run()
