"""Whether a pod that a ResourceQuota refuses beside its predecessor would fit in its place."""

import re
from collections.abc import Mapping
from decimal import Decimal

from clawplane.kube.values import quantity
from clawplane.schemas.base import Document

Usage = Mapping[str, Decimal]
"""By a quota's names, such as `limits.memory`."""

_NONE = Decimal()
_PAIRS = r"([^\s=,]+=[^\s=,]+(?:,[^\s=,]+=[^\s=,]+)*)"
_REFUSAL = re.compile(rf"exceeded quota: .*, requested: {_PAIRS}, used: {_PAIRS}, limited: {_PAIRS}")


def usage_of(pod: Document) -> Usage:
    """What runs side by side adds up, and an init container runs alone."""
    spec = pod.get("spec", {})
    first = spec.get("initContainers", [])
    lasting = [_asked_by(each) for each in spec.get("containers", []) + [c for c in first if c.get("restartPolicy")]]
    passing = [_asked_by(each) for each in first]
    together = {
        name: sum((each.get(name, _NONE) for each in lasting), _NONE) for name in set[str]().union(*lasting, *passing)
    }
    return {name: max([amount, *(each.get(name, _NONE) for each in passing)]) for name, amount in together.items()}


def fits_in_place(refusal: str, freed: Usage) -> bool:
    """False for a refusal that is not a quota's. Of what `freed` does not name, the two pods use the same."""
    if (figures := _REFUSAL.search(refusal)) is None:
        return False
    asked, used, limit = (_amounts(dict(pair.split("=") for pair in each.split(","))) for each in figures.groups())
    back = {name: freed.get(name if "." in name else f"requests.{name}", asked[name]) for name in asked}
    return all(max(used.get(name, _NONE) - back[name], _NONE) + asked[name] <= limit.get(name, 0) for name in asked)


def _asked_by(container: Document) -> Usage:
    bounds = container.get("resources", {})
    return _amounts(
        {f"{bound}.{name}": text for bound in ("requests", "limits") for name, text in bounds.get(bound, {}).items()}
    )


def _amounts(quantities: Mapping[str, str]) -> Usage:
    return {name: quantity(str(text)) or _NONE for name, text in quantities.items()}
