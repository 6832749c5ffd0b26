"""Log cursors: a Driver's position, signed so that it works for one caller and one view, for an hour."""

import base64
import hmac
from datetime import timedelta

from clawplane.control.errors import ApiError
from clawplane.control.http.call import Call
from clawplane.schemas.logs import LogQuery

LIFETIME = timedelta(hours=1)


def seal(call: Call, query: LogQuery, position: str) -> str:
    payload = _encode(f"{int((call.plane.now() + LIFETIME).timestamp())} {position}".encode())
    return f"v1.{payload}.{_signature(call, query, payload)}"


def unseal(call: Call, query: LogQuery, cursor: str) -> str | None:
    """The position, or None if the cursor has expired."""
    payload, _, signature = cursor.removeprefix("v1.").partition(".")
    if not hmac.compare_digest(signature.encode(), _signature(call, query, payload).encode()):
        raise ApiError(400, "RUNTIME_LOGS_CURSOR_INVALID", "cursor is not from this view. Read again without it.")
    expiry, _, position = base64.urlsafe_b64decode(payload + "==").decode().partition(" ")
    return position if call.plane.now().timestamp() < int(expiry) else None


def _signature(call: Call, query: LogQuery, payload: str) -> str:
    view = (call["deploymentId"], query.source, query.pod or "", str(query.previous))
    return _encode(call.plane.auth.sign("log cursor", call.caller.principal_id, *view, payload))


def _encode(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()
