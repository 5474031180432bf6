"""Filling in a template and writing the page."""

from pathlib import Path

from jinja2 import Environment, PackageLoader

from cord_fmri.atomic import write_text

_TEMPLATES = Environment(loader=PackageLoader("cord_fmri.report"), autoescape=True)


def write_page(path: Path, template: str, **values: object) -> None:
    write_text(path, _TEMPLATES.get_template(template).render(values))
