"""Self-contained HTML pages. Whatever goes into one is escaped."""

import base64
from pathlib import Path

import jinja2

from clearcone import __version__
from clearcone.files import as_text
from clearcone.reports.pictures import png


def render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")), autoescape=True
    )
    environment.filters["png_base64"] = lambda picture: base64.b64encode(png(picture)).decode()
    return as_text(environment.get_template(template).render(version=__version__, **values))
