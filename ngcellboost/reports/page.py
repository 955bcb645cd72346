"""Fill a template of this package. Every value is escaped, so users' names stay text.

A template extends `page.html`, which brings the style, and takes its pieces from `parts.html`.
"""

import base64
from functools import cache

import jinja2

ABSENT = "\N{EN DASH}"


def render_page(template: str, **values: object) -> str:
    """Return a page that needs no other file, no script and no network."""
    return _environment().get_template(template).render(values)


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def number(value: float | None, digits: int = 0) -> str:
    return ABSENT if value is None else f"{value:z,.{digits}f}"


def percent(share: float | None) -> str:
    """Give a share to a tenth of a percent, and a tiny one to a hundredth."""
    return ABSENT if share is None else f"{share:.{2 if 0 < share < 0.01 else 1}%}"


def p_value(value: float | None) -> str:
    return ABSENT if value is None else "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ngcellboost.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, percent=percent, p_value=p_value)
    return environment
