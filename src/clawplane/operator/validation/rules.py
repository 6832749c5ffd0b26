"""The errors that the API server can refuse too, each in Python and in CEL.

A stored instance may break them, and a manifest that the Go operator accepted must still be accepted. So the API
server refuses only the update that brings such an error in.
"""

from collections.abc import Callable
from dataclasses import dataclass

from clawplane.operator.crd.instance import InstanceSpec
from clawplane.schemas.base import Document


@dataclass(frozen=True)
class Rule:
    field: str
    message: str
    broken: Callable[[InstanceSpec], bool]
    cel: str
    """`broken`, with `$` for the spec."""


def _holds(dotted: str, test: str) -> str:
    steps = dotted.split(".")
    guards = [f"has($.{'.'.join(steps[: count + 1])})" for count in range(len(steps))]
    return f"({' && '.join(guards)} && $.{dotted}{test})"


def _filled(dotted: str) -> str:
    return _holds(dotted, ".size() > 0")


_JSON5, _MERGE = _holds("config.format", " == 'json5'"), _holds("config.mergeMode", " == 'merge'")

RULES = (
    Rule(
        "security.podSecurityContext.runAsUser",
        "must not be 0, which is root; for a volume that root owns, set storage.fixOwnership",
        lambda spec: spec.security.pod_security_context.run_as_user == 0,
        _holds("security.podSecurityContext.runAsUser", " == 0"),
    ),
    Rule(
        "security.caBundle",
        "must have one of configMapName and secretName, and not both",
        lambda spec: (ca := spec.security.ca_bundle) is not None and bool(ca.config_map_name) == bool(ca.secret_name),
        "has($.security) && has($.security.caBundle) && "
        f"{_filled('security.caBundle.configMapName')} == {_filled('security.caBundle.secretName')}",
    ),
    Rule(
        "config.format",
        "must not be json5 beside raw; remove it, or use configMapRef",
        lambda spec: spec.config.format == "json5" and spec.config.raw is not None,
        f"{_JSON5} && has($.config.raw)",
    ),
    Rule(
        "config.format",
        "must not be json5 beside mergeMode merge; remove it, as comments are read anyway",
        lambda spec: spec.config.format == "json5" and spec.config.merge_mode == "merge",
        f"{_JSON5} && {_MERGE}",
    ),
    Rule(
        "config.forcePaths",
        "needs mergeMode merge; under overwrite every path is forced, so remove it",
        lambda spec: bool(spec.config.force_paths) and spec.config.merge_mode != "merge",
        f"{_filled('config.forcePaths')} && !{_MERGE}",
    ),
)

IMAGE_MESSAGE = "must have a tag or a digest"
IMAGE_RULE = {
    "rule": f"{_filled('tag')} || {_filled('digest')}".replace("$", "self"),
    "message": f"spec.image {IMAGE_MESSAGE}",
}


def update_rules() -> list[Document]:
    storage_class = "storage.persistence.storageClass"
    has_class = _filled(storage_class)
    return [
        *(
            {
                "rule": f"!({rule.cel.replace('$', 'self')}) || ({rule.cel.replace('$', 'oldSelf')})",
                "message": f"spec.{rule.field} {rule.message}",
            }
            for rule in RULES
        ),
        {
            "rule": f"!{has_class.replace('$', 'self')} || !{has_class.replace('$', 'oldSelf')}"
            f" || self.{storage_class} == oldSelf.{storage_class}",
            "message": f"spec.{storage_class} cannot change; copy the data to a new claim, and use existingClaim",
        },
    ]
