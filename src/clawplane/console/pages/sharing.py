"""Who may use a Namespace or one Agent, what nobody may do there, and why a request is decided as it is."""

from starlette.responses import Response

from clawplane.client import InputError
from clawplane.console.pages.agent import AGENT, at_agent
from clawplane.console.visit import Page, Visit, done
from clawplane.schemas.iam import ACTIONS

ROLES = {
    "user": "Chats, and sees no settings",
    "viewer": "Reads settings and revisions, and cannot chat",
    "editor": "Edits, deploys and chats",
    "owner": "Does all that, and shares",
}
PERMISSIONS = [f"{kind}:{action}" for kind, actions in ACTIONS.items() if kind != "installation" for action in actions]


def subject_named(who: str) -> dict[str, str]:
    """From a field that takes an email, a Group's name or a service principal's ID."""
    if not who:
        raise InputError("Give a person's email, or a Group's name.")
    return {"email" if "@" in who else "subjectId" if who.startswith(("spn_", "prn_")) else "group": who}


def _shared_path(visit: Visit) -> str:
    return f"{visit.owner_path}/shares"


async def namespace_access(visit: Visit) -> Response:
    return visit.show(
        "access",
        shares=await visit.api.get(_shared_path(visit)),
        restrictions=await visit.api.get(f"{visit.namespace_path}/iam/restrictions"),
        roles=ROLES,
        permissions=PERMISSIONS,
    )


async def agent_access(visit: Visit) -> Response:
    return await (await at_agent(visit)).show(
        "agent/sharing", shares=await visit.api.get(_shared_path(visit)), roles=ROLES
    )


async def share(visit: Visit) -> Response:
    subject = {"subjectId": visit["subjectId"]} if visit["subjectId"] else subject_named(visit["who"])
    made = await visit.api.send("POST", _shared_path(visit), subject | {"role": visit["role"]})
    return done(f"{made['name']} now has the {made['role']} role.")


async def unshare(visit: Visit) -> Response:
    await visit.api.send("DELETE", f"{_shared_path(visit)}/{visit.step('subjectId')}")
    return done("That access is removed.")


async def restrict(visit: Visit) -> Response:
    kind, _, action = visit["permission"].partition(":")
    target = {"resourceId": visit["resource"]} if visit["resource"] else {}
    wanted = {"resourceKind": kind, "action": action, **target}
    await visit.api.send("POST", f"{visit.namespace_path}/iam/restrictions", wanted)
    return done(f"{visit['permission']} is restricted.")


async def lift(visit: Visit) -> Response:
    await visit.api.send("DELETE", f"{visit.namespace_path}/iam/restrictions/{visit.step('restrictionId')}")
    return done("The Restriction is lifted.")


async def explain(visit: Visit) -> Response:
    question = {name: visit[name] for name in ("subject", "permission", "resource")}
    return visit.show(
        "parts/explanation", answer=await visit.api.get(f"{visit.namespace_path}/iam/explain", **question)
    )


PAGES = [
    Page("GET", "access", namespace_access),
    Page("POST", "access/shares", share),
    Page("POST", "access/shares/{subjectId}/delete", unshare),
    Page("POST", "access/restrictions", restrict),
    Page("POST", "access/restrictions/{restrictionId}/delete", lift),
    Page("POST", "access/explain", explain),
    Page("GET", AGENT + "/sharing", agent_access),
    Page("POST", AGENT + "/shares", share),
    Page("POST", AGENT + "/shares/{subjectId}/delete", unshare),
]
