"""Who is at an Agent's host, from which page, and whether they may be there."""

import asyncio
import secrets
from dataclasses import dataclass
from datetime import timedelta

from starlette.responses import RedirectResponse, Response

from clawplane.contracts import Resource, Revision
from clawplane.control.auth.cookies import cookie_values, session_cookie_name, set_cookie
from clawplane.control.auth.credentials import session_holder, token_hash
from clawplane.control.errors import ApiError, forbidden, unauthenticated
from clawplane.control.http.call import Call, Caller, Visit
from clawplane.control.http.origins import SAFE_METHODS
from clawplane.control.native_admin import hosts, tickets
from clawplane.control.native_admin.service import serving_revision
from clawplane.control.plane import AuthSettings
from clawplane.proxy.native_admin import refusals
from clawplane.store.tables import agents

ACTION = "openclaw.agents.native_admin.open"
CHECK_SECONDS = 5
_PASS, _BROWSER = "occ_agent_pass", "occ_agent_browser"
_PASS_LIFETIME = timedelta(days=7)  # it ends sooner if its session does
_SIGN_IN_TIME = timedelta(hours=1)


@dataclass(frozen=True)
class Admission:
    call: Call
    revision: Revision

    async def record(self, channel: str) -> None:
        agent = self.call.resource("agent", self.revision.agent.id)
        await self.call.record(agent, kind="access", channel=channel, revisionId=self.revision.id)


def is_navigation(visit: Visit) -> bool:
    return visit.request.method == "GET" and visit.request.headers.get("sec-fetch-dest") == "document"


def is_from_elsewhere(visit: Visit) -> bool:
    """Another Agent's host may be the same site, and then the browser sends this host's cookie for its pages too."""
    headers, own = visit.request.headers, hosts.origin_of(visit.plane.auth, visit["agentId"])
    must_say = visit.request.method not in SAFE_METHODS or "upgrade" in headers
    origin = headers.get("origin", None if must_say else own)
    return origin != own or headers.get("sec-fetch-site", "none") not in ("same-origin", "none")


async def admit(visit: Visit) -> Admission:
    """Reads the session, the account, IAM and the Agent afresh. Raises `ApiError`."""
    plane = visit.plane
    session = _session_hash(visit)
    account = await session_holder(plane, session) if session else None
    if not account:
        raise unauthenticated("You are not signed in. Reload the page.")
    principal_id = await plane.drivers.iam.lookup_identity(plane.issuer, account.id)
    agent = await plane.db.first(agents.select().filter_by(id=visit["agentId"]))
    if principal_id is None or agent is None:
        raise forbidden(refusals.NO_ACCESS)
    visit.request.path_params["namespaceId"] = agent.namespace_id
    caller = Caller(principal_id=principal_id, account_id=account.id)
    call = Call(plane=plane, request=visit.request, request_id=visit.request_id, caller=caller, action=ACTION)
    try:
        await call.require("administer", Resource("agent", agent.id, agent.namespace_id))
    except ApiError as error:
        raise forbidden(refusals.NO_ACCESS) if error.status == 403 else error from None
    revision = await serving_revision(call, agent)
    if isinstance(revision, str):
        raise refusals.because(revision)
    return Admission(call, revision)


async def until_refused(visit: Visit) -> ApiError:
    """For what stays open. A check that cannot be made in time counts as a refusal."""
    settings = visit.plane.auth.native_admin
    assert settings
    while True:
        await asyncio.sleep(settings.recheck_seconds)
        try:
            async with asyncio.timeout(CHECK_SECONDS):
                await admit(visit)
        except Exception as error:
            return refusals.explain(error, visit)


def send_to_sign_in(visit: Visit) -> Response:
    auth = visit.plane.auth
    target = auth.base_url + tickets.ISSUE_PATH.format(agentId=visit["agentId"])
    if auth.cookie_domain:
        return RedirectResponse(target, 303)
    browser = _cookie(visit, _own_name(auth, _BROWSER)) or ""
    if not (browser.isascii() and browser.isalnum()):  # else it is kept, for another tab may be on the same trip
        browser = secrets.token_hex(32)
    cookie = set_cookie(auth, _own_name(auth, _BROWSER), browser, _SIGN_IN_TIME)
    return RedirectResponse(f"{target}?browser={tickets.browser_name(auth, browser)}", 303, {"set-cookie": cookie})


async def redeem_ticket(visit: Visit) -> Response:
    auth, ticket = visit.plane.auth, visit.request.query_params.get("ticket", "")
    cookie = _cookie(visit, _own_name(auth, _BROWSER))
    granted = await tickets.redeem(
        visit.plane, ticket, visit["agentId"], tickets.browser_name(auth, cookie) if cookie else ""
    )
    if granted is None:
        raise forbidden("This link was used, has expired or is another browser's. Allow cookies, and try again.")
    return RedirectResponse("/", 303, {"set-cookie": set_cookie(auth, _own_name(auth, _PASS), granted, _PASS_LIFETIME)})


def _session_hash(visit: Visit) -> bytes | None:
    auth = visit.plane.auth
    if auth.cookie_domain:
        token = _cookie(visit, session_cookie_name(auth))
        return token_hash(auth, token) if token else None
    return tickets.session_of(auth, _cookie(visit, _own_name(auth, _PASS)) or "", visit["agentId"])


def _own_name(auth: AuthSettings, name: str) -> str:
    """No other host can set a `__Host-` cookie for this one."""
    return ("__Host-" if auth.secure else "") + name


def _cookie(visit: Visit, name: str) -> str | None:
    values = cookie_values(visit.request, name)
    if len(values) > 1:
        raise forbidden("Two cookies of one name were sent. Clear this site's cookies, and try again.")
    return values[0] if values else None
