"""Starts MONAI Label with ClearCone's app."""

import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from clearcone.compute.device import Runtime
from clearcone.errors import InputError
from clearcone.files import shipped_folder
from clearcone.formats.site import Site


def serve(
    *,
    studies: Path | str | None = None,
    models: Path | str | None = None,
    site: Path | str | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    tls_certificate: Path | str | None = None,
    tls_key: Path | str | None = None,
    device: str = "auto",
) -> None:
    """Run the server until it is stopped. It takes the process over, with its arguments and its logging."""
    if not find_spec("monailabel"):
        raise InputError('The server is not installed. Install the "server" extra, as docs/install.md describes.')
    if re.match(r"https?://[^/]*@", str(studies)):
        variables = "MONAI_LABEL_DATASTORE_USERNAME and MONAI_LABEL_DATASTORE_PASSWORD"
        raise InputError(f"The archive's address goes into the log, so give the user and password in {variables}.")
    from monailabel.main import Main
    from platformdirs import user_data_path

    Runtime.choose(device)  # refuse what is wrong here, not in the server's log
    Site.of(site)
    home = user_data_path("clearcone")
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    app = home / "app"  # MONAI Label writes into its app's folder, so it cannot be the installed one
    app.mkdir(exist_ok=True)
    shutil.copyfile(shipped_folder("monailabel_app") / "main.py", app / "main.py")
    options = {"app": app, "studies": studies or home / "studies", "host": host, "port": port}
    options |= {"ssl_certfile": tls_certificate or "", "ssl_keyfile": tls_key or ""}
    conf = {
        "device": device,
        "models": Path(models or home / "models").resolve(),
        "site": site and Path(site).resolve(),
    }
    sys.argv = ["monailabel", "start_server"]
    sys.argv += [word for name, value in options.items() if value for word in (f"--{name}", str(value))]
    sys.argv += [word for name, value in conf.items() if value for word in ("--conf", name, str(value))]
    Main().run()
