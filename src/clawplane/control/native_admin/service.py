"""Whether an Agent's UI can be opened, and the step of opening it that happens at the API's origin."""

import asyncio
from html import escape
from typing import Literal
from urllib.parse import urlencode

import aiohttp
from starlette.responses import HTMLResponse, RedirectResponse, Response

from clawplane.contracts import DriverError, NotSupportedError, Revision
from clawplane.control.agents import records as agents
from clawplane.control.auth import credentials
from clawplane.control.errors import not_found
from clawplane.control.http.call import Call, Visit
from clawplane.control.http.inputs import target_of
from clawplane.control.native_admin import hosts, tickets
from clawplane.control.runtime.status import revision_of
from clawplane.openclaw import control_ui
from clawplane.schemas.native_admin import NativeAdmin, TicketQuery
from clawplane.store.database import Row

PROBE_SECONDS = 3

Obstacle = Literal["stopped", "unavailable", "unsupported"]


async def describe(call: Call) -> NativeAdmin:
    """Where the Agent's own admin UI is. A signed-in browser needs only to open `url`."""
    agent, auth = await agents.get(call), call.plane.auth
    if auth.native_admin is None:
        return NativeAdmin(status="disabled")
    revision = await serving_revision(call, agent)
    if isinstance(revision, str):
        return NativeAdmin(status=revision)
    if obstacle := await _probe(call, revision):
        return NativeAdmin(status=obstacle, active_revision_id=revision.id)
    origin = hosts.origin_of(auth, agent.id)
    return NativeAdmin(
        status="available",
        host=hosts.host_of(auth, agent.id),
        origin=origin,
        url=origin + control_ui.page_path(revision.configuration),
        active_revision_id=revision.id,
    )


async def serving_revision(call: Call, agent: Row) -> Revision | Obstacle:
    if agent.desired_runtime_state == "stopped" or agent.status == "deleting":
        return "stopped"
    if agent.active_revision_id is None:
        return "unavailable"
    revision = await revision_of(call, agent, agent.active_revision_id)
    return revision if control_ui.is_enabled(revision.configuration) else "unsupported"


async def _probe(call: Call, revision: Revision) -> Obstacle | None:
    """Only the gateway knows: it keeps the config that it was deployed with, whatever today's defaults are."""
    values = revision.configuration
    try:
        async with (
            asyncio.timeout(PROBE_SECONDS),
            call.plane.drivers.compute.gateway(revision) as at,
            aiohttp.request(
                "HEAD",
                at.url.rstrip("/") + control_ui.page_path(values),
                headers=control_ui.request_headers(values, at.token, at.headers),
                allow_redirects=False,
                ssl=at.tls or True,
            ) as reply,
        ):
            return None if reply.ok else "unsupported" if reply.status == 404 else "unavailable"
    except TimeoutError:
        return None  # a busy gateway is still worth a try
    except NotSupportedError:
        return "unsupported"
    except (DriverError, aiohttp.ClientError, OSError):
        return "unavailable"


async def enter(visit: Visit, query: TicketQuery) -> Response:
    """An Agent's host sends a browser here. It goes back with a ticket, or to the console's sign-in.

    A ticket only says who the browser is. The Agent's host asks IAM, for every request.
    """
    plane, auth = visit.plane, visit.plane.auth
    if auth.native_admin is None:
        raise not_found("The native admin UI")
    token = credentials.session_token(visit)
    if token is None or await credentials.find_session(visit) is None:
        return RedirectResponse("/console/login?" + urlencode({"next": target_of(visit.request)}), 303)
    target = hosts.origin_of(auth, visit["agentId"])
    if query.browser and not auth.cookie_domain:
        ticket = await tickets.issue(plane, credentials.token_hash(auth, token), visit["agentId"], query.browser)
        target += f"{tickets.REDEEM_PATH}?ticket={ticket}"
    # Not a 303: after the console's sign-in form, its `form-action` policy would stop one to another origin.
    headers = {
        "refresh": f"0; url={target}",
        "referrer-policy": "no-referrer",
        "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
        "cross-origin-opener-policy": "same-origin",
    }
    page = f'<!doctype html><title>Opening the Agent</title><a href="{escape(target)}">Continue to the Agent</a>'
    return HTMLResponse(page, headers=headers)
