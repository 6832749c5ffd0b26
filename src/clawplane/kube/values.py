"""Kubernetes' own notations: quantities, durations, names, times and a Secret's data."""

import re
from base64 import b64encode
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal

_QUANTITY = re.compile(
    r"\+?([0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:([KMGTPE]i|[numkMGTPE])|[eE]([+-]?[0-9]{1,2}))?"
)
_MULTIPLES = {f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)} | {
    letter: Decimal(1000) ** power for power, letter in enumerate("num kMGTPE", -3)
}
_SPAN = r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h)"
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"


def quantity(text: str) -> Decimal | None:
    """The amount that `500m` or `1.5Gi` stands for; None if it is no quantity, or is negative."""
    match = _QUANTITY.fullmatch(text)
    return match and Decimal(match[1]).scaleb(int(match[3] or 0)) * _MULTIPLES[match[2] or " "]


def duration(text: str) -> float | None:
    """The seconds in `1h30m`; None if it is no duration."""
    if len(text) > 64 or not re.fullmatch(f"(?:{_SPAN})+", text):
        return None
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_SPAN, text))


def clamped_duration(text: str, default: str, *, shortest: str, longest: str) -> int:
    least, most, fallback = (duration(each) or 0 for each in (shortest, longest, default))
    return int(min(max(duration(text) or fallback, least), most))


def is_object_name(text: str) -> bool:
    return len(text) <= 253 and re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", text) is not None


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def secret_data(values: Mapping[str, str]) -> dict[str, str]:
    return {key: b64encode(value.encode()).decode() for key, value in values.items()}
