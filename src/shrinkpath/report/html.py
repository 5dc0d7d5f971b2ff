"""One self-contained HTML page from a template in ``templates/``."""

from typing import Any

import jinja2
from markupsafe import Markup

from ..text import number, printable


def _shown(value: object) -> object:
    return value if isinstance(value, Markup) else printable(value)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("shrinkpath.report"),
    autoescape=True,
    finalize=_shown,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["number"] = number


def render(template: str, **values: Any) -> str:
    """Fill a template that extends ``base.html``. Every value is escaped, except `Markup`."""
    return _TEMPLATES.get_template(template).render(values)
