"""The values that the Installation file and the API's bodies share."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field


def matching(pattern: str, rule: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(rule)
        return text

    return AfterValidator(check)


def _web_url(text: str) -> str:
    try:
        url = urlsplit(text)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0 and url.username is None
    except ValueError:
        usable = False
    if not (usable and text.isprintable()) or set(text) & set("# \\"):
        raise ValueError("must be an http:// or https:// URL with no user name, password or #fragment")
    return text


def _absolute(path: str) -> str:
    if not path.startswith("/") or "\0" in path:
        raise ValueError("must be an absolute path")
    return path


Text = Annotated[str, matching(r"(?s)\s*\S.*", "must not be empty")]
WebUrl = Annotated[str, AfterValidator(_web_url)]
AbsolutePath = Annotated[str, AfterValidator(_absolute)]
Port = Annotated[int, Field(ge=1, le=65_535)]
