"""Parts of a hardened pod."""

from clawplane.schemas.base import Document


def restricted(*, writable_root: bool = False, non_root: bool = True, user: int | None = None) -> Document:
    """A container's security context. With `non_root`, it passes the restricted Pod Security level."""
    context = {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": not writable_root,
        "runAsNonRoot": non_root,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    return context if user is None else context | {"runAsUser": user}


def mount(volume: str, path: str, *, sub_path: str = "", read_only: bool = False) -> Document:
    return present(name=volume, mountPath=path, subPath=sub_path, readOnly=read_only or None)


def scratch(name: str, **settings: str) -> Document:
    return {"name": name, "emptyDir": settings}


def port(name: str, number: int) -> Document:
    return {"name": name, "containerPort": number, "protocol": "TCP"}


def variables(**values: str) -> list[Document]:
    return [{"name": name, "value": literal(value)} for name, value in values.items()]


def from_secret(name: str, secret: str, key: str) -> Document:
    return {"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}


def literal(text: str) -> str:
    """Keep the kubelet from reading `$(NAME)` or `$$` in a variable or an argument."""
    return text.replace("$", "$$") if "$(" in text or "$$" in text else text


def present(**fields: object) -> Document:
    """The fields that say something. False and 0 do."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}
