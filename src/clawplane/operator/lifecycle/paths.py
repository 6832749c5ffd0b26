"""Where backups are in the bucket, and whose they are."""

from collections.abc import Collection
from datetime import datetime

from clawplane.openclaw.values import text
from clawplane.operator.render.entries import is_safe_path
from clawplane.operator.render.inputs import PREFIX
from clawplane.schemas.base import Document

TENANT_LABEL = PREFIX + "tenant"


def tenant_of(instance: Document) -> str:
    return text(instance, "metadata", "labels", TENANT_LABEL) or _tenant_by_namespace(instance["metadata"]["namespace"])


def folder_of(instance: Document) -> str:
    return f"backups/{tenant_of(instance)}/{instance['metadata']['name']}"


def stamped(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H%M%SZ")


def restore_refusal(path: str, namespace: str, grants: Collection[tuple[str, str]]) -> str | None:
    """Only the namespace says whose an instance is, since whoever can edit it can give it any label."""
    steps = path.removesuffix("/").split("/")
    if not is_safe_path(path) or "." in steps or "\\" in path or (steps[0] == "backups" and len(steps) < 3):
        return "spec.restoreFrom must be a plain path in the bucket, such as backups/TENANT/INSTANCE/TIME."
    tenant = steps[1] if steps[0] == "backups" else "*"
    granted = any(who in (namespace, "*") and whose in (tenant, "*") for who, whose in grants)
    if granted or tenant in (namespace, _tenant_by_namespace(namespace)):
        return None
    return (
        f"spec.restoreFrom is outside backups/{_tenant_by_namespace(namespace)}/. "
        f"The operator's owner can allow it with --allow-restore-from {namespace}={tenant}."
    )


def _tenant_by_namespace(namespace: str) -> str:
    return namespace.removeprefix("oc-tenant-")
