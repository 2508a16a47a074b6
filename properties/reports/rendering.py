"""Renders the Jinja templates.

HTML is escaped by default. The other templates must pass text from graphs and targets through a filter.
"""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup

from shapesmith.properties.graph.text import printable
from shapesmith.properties.reports import literals, markdown


def _without_control_characters(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_TEMPLATES = Environment(
    loader=PackageLoader("shapesmith.properties.reports"),
    autoescape=select_autoescape(["html"]),
    finalize=_without_control_characters,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {
    "code": markdown.code,
    "fenced": markdown.fenced,
    "cell": markdown.cell,
    "prose": markdown.prose,
    "python": literals.literal,
    "comment": literals.comment,
    "wrapped": literals.wrapped,
}


def source(name: str) -> str:
    """Return the text of a file in the templates folder, without rendering it."""
    return (files("shapesmith.properties.reports") / "templates" / name).read_text(encoding="utf-8")


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
