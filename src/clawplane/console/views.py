"""Templates. Every value that they print is escaped."""

import json
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

ROOT = "/console"


def link(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{ROOT}/{path}" + (f"?{urlencode(given, quote_via=quote, errors='replace')}" if given else "")


def pretty(value: Any, *, sort_keys: bool = False) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, sort_keys=sort_keys)


def _time(moment: datetime | str) -> Markup:
    """In UTC, until the page's script puts it in the reader's own zone."""
    moment = (datetime.fromisoformat(moment) if isinstance(moment, str) else moment).astimezone(UTC)
    return Markup('<time datetime="{}">{}</time>').format(moment.isoformat(), f"{moment:%Y-%m-%d %H:%M} UTC")


_TEMPLATES = Environment(
    loader=PackageLoader("clawplane.console"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals["link"] = link
_TEMPLATES.filters.update(pretty=pretty, time=_time, pair=lambda value: (value, value))


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(values)
