"""An Agent's revisions: how each deployment went, what each changed, and going back."""

import asyncio
import difflib
from typing import Any

from starlette.responses import Response

from clawplane.client import InputError
from clawplane.client.agent import Revision
from clawplane.client.errors import tolerate
from clawplane.client.plan import PLATFORM_KEYS
from clawplane.client.status import model_of
from clawplane.console.pages.agent import AGENT, AgentVisit, at_agent
from clawplane.console.views import pretty
from clawplane.console.visit import Page, Visit, done
from clawplane.schemas.base import Document
from clawplane.schemas.deployments import AgentRevision

REVISIONS_ON_A_PAGE = 15
# difflib's cost can grow with the square of this.
MAX_COMPARED_LINES = 3000


def as_written(values: Document, added: Document = PLATFORM_KEYS) -> Document:
    """A revision's configuration, without what admission added."""
    kept = {key: value for key, value in values.items() if key not in added}
    for key, inner in added.items():
        if inner and isinstance(values.get(key), dict) and (rest := as_written(values[key], inner)):
            kept[key] = rest
    return kept


def _lines(revision: Revision | None) -> list[str]:
    if not isinstance(revision, AgentRevision):
        return []
    frozen = revision.model_dump(mode="json", include={"harness", "harness_auth", "secret_bindings"})
    return pretty(frozen | {"configuration": as_written(revision.configuration)}, sort_keys=True).split("\n")


def changes(old: Revision | None, new: Revision) -> list[str] | None:
    """The lines of a unified diff, or None if there are too many to compare."""
    before, after = _lines(old), _lines(new)
    if max(len(before), len(after)) > MAX_COMPARED_LINES:
        return None
    return list(difflib.unified_diff(before, after, lineterm=""))[2:]


async def _listing(at: AgentVisit, cursor: str, limit: int = REVISIONS_ON_A_PAGE) -> tuple[list[Revision], str | None]:
    query: dict[str, str | int] = {"limit": limit, "cursor": cursor}
    page = await at.visit.api.request("GET", f"{at.path}/revisions", list[Revision], query=query)
    return page.data, page.next_cursor


async def history(visit: Visit) -> Response:
    at = await at_agent(visit)
    listed, next_cursor = await _listing(at, visit["cursor"])
    rows = [(each, await at.handle.deployment(each.id), model_of(each)) for each in listed]
    chosen = await at.handle.revision(visit["revision"]) if visit["revision"] else next(iter(listed), None)
    opened = await _opened(at, chosen) if chosen else {}
    return await at.show("agent/revisions", rows=rows, next_cursor=next_cursor, chosen=chosen, **opened)


async def _opened(at: AgentVisit, revision: Revision) -> dict[str, Any]:
    if at.visit["against"]:
        other: Revision | None = await at.handle.revision(at.visit["against"])
    else:
        other = next(iter((await _listing(at, f"v1.{revision.revision}", 1))[0]), None)
    return {
        "other": other,
        "diff": await asyncio.to_thread(changes, other, revision),
        "outcome": await at.handle.deployment(revision.id),
        "values": as_written(revision.configuration) if isinstance(revision, AgentRevision) else None,
        "draft_etag": await _draft_etag(at),
    }


async def _draft_etag(at: AgentVisit) -> str | None:
    if {"configuration:read", "configuration:update"} <= at.may:
        with tolerate(403, 404, 409, 503):  # a rollback needs no draft
            return (await at.draft()).etag
    return None


async def roll_back(visit: Visit) -> Response:
    at = await at_agent(visit)
    revision = await at.handle.rollback(visit["revision"] or None)
    return done(f"Rolling back, as revision {revision.revision}.", go_to=at.link("revisions"))


async def copy_to_draft(visit: Visit) -> Response:
    at = await at_agent(visit)
    revision = await at.handle.revision(visit["revision"])
    if not isinstance(revision, AgentRevision):
        raise InputError(f"Revision {revision.revision} cannot be read.")
    await visit.namespace.configurations.update(
        at.agent.configuration_id, {"values": as_written(revision.configuration)}, if_match=visit["etag"] or None
    )
    return done(f"The draft now has the config of revision {revision.revision}.", go_to=at.link("config"))


PAGES = [
    Page("GET", AGENT + "/revisions", history),
    Page("POST", AGENT + "/rollback", roll_back),
    Page("POST", AGENT + "/revisions/copy", copy_to_draft),
]
