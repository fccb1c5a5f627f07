"""Self-contained HTML pages. Whatever goes into one is escaped."""

import base64
from datetime import datetime
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from clearcone import __version__
from clearcone.files import as_text
from clearcone.records.pictures import Picture
from clearcone.reports.pictures import png


def render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")), autoescape=True
    )
    environment.filters["data_url"] = _data_url
    environment.filters["css_text"] = lambda text: "".join(f"\\{ord(letter):06x}" for letter in text)
    made = f"{datetime.now():%Y-%m-%d %H:%M}"
    return as_text(environment.get_template(template).render(version=__version__, made=made, **values))


def _data_url(picture: Picture | Figure | bytes) -> str:
    """Bytes are a JPEG file's."""
    kind, content = ("jpeg", picture) if isinstance(picture, bytes) else ("png", png(picture))
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
