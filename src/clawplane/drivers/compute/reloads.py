"""Handing a running gateway on to the next revision.

Behind the model proxy each revision has a token of its own, and the old one ends when the deploy does. So the new
token goes into a variable that only the new config names, and the deploy waits for the turns that hold the old one.
"""

import asyncio
from collections.abc import Mapping

from clawplane.contracts import Launch, NotReadyError, Revision
from clawplane.drivers.compute.diagnostics import Call
from clawplane.drivers.compute.timings import DRAIN_SECONDS
from clawplane.openclaw import reload
from clawplane.openclaw.gateway import (
    GatewayError,
    GatewayOutcomeUnknownError,
    GatewayUnavailableError,
    unresolved_providers,
)
from clawplane.openclaw.models import key_variable
from clawplane.schemas.base import Document

APPLY_SECONDS = 60

_PATIENCE_SECONDS = 15


def follows(launch: Launch, serving_id: str | None) -> bool:
    """Whether this is a deploy over that revision, on the same state and image."""
    is_next = launch.predecessor is not None and launch.predecessor.id == serving_id
    return is_next and not (launch.restore_state or launch.staged_state or launch.image_of)


def fingerprint(revision: Revision, secrets: Mapping[str, str]) -> str:
    """Of the Secrets that a gateway keeps through a reload."""
    replaced = tokens(revision, secrets)
    return reload.digest({name: None if name in replaced else value for name, value in secrets.items()})


def tokens(revision: Revision, secrets: Mapping[str, str], *, applied: bool = True) -> dict[str, str]:
    """The variables that a reload sets. The old config reads the usual one, so that is changed last."""
    usual = key_variable(revision.configuration)
    if not (revision.model_proxy_url and usual in secrets):
        return {}
    return {**({usual: secrets[usual]} if applied else {}), _token_variable(revision): secrets[usual]}


def live_config(revision: Revision, config: Document) -> Document:
    return reload.for_reload(config, revision.id, _token_variable(revision) if revision.model_proxy_url else None)


async def is_confirmed(revision: Revision, call: Call, seconds: float) -> bool:
    """Ask the gateway, which was given the revision's config `seconds` ago. Raises `NotReadyError` while it may be."""
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            applied = reload.has_applied(await call("config.get"), revision.id)
            applied = applied and not unresolved_providers(await call("status"))
            must_wait = applied and revision.model_proxy_url and seconds < DRAIN_SECONDS  # as in a restart
            is_busy = must_wait and reload.has_turns(await call("gateway.restart.preflight"))
    except (GatewayUnavailableError, GatewayOutcomeUnknownError, NotReadyError, TimeoutError):
        applied = is_busy = None
    except GatewayError:
        return False
    if applied is None and seconds < APPLY_SECONDS:
        raise NotReadyError("The gateway is applying the new config.", recheck_seconds=0.2)
    if is_busy:
        raise NotReadyError("The new config is in use. Waiting for earlier turns to finish.", recheck_seconds=1)
    return bool(applied)


def _token_variable(revision: Revision) -> str:
    return f"CLAWPLANE_MODEL_TOKEN_{revision.number}"
