"""What `doctor` asks a server. It only reads."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from clawplane.client.errors import ApiError, ClientError, tolerate
from clawplane.client.root import NamespaceClient
from clawplane.client.status import Observation, held_throughout, observe_all
from clawplane.client.transport import Transport
from clawplane.prose import some_of
from clawplane.schemas.deployments import AgentRevision
from clawplane.schemas.namespaces import Namespace
from clawplane.schemas.snapshots import Snapshot

OVERDUE = timedelta(minutes=2)

_START_A_WORKER = "Start `clawplane serve worker`, or read its log. Under `up`, read its terminal."


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str | None = None


async def check_server(transport: Transport) -> Finding:
    """It needs no key."""
    try:
        async with aclosing(transport.download("/readyz", {})) as pieces:
            await anext(pieces, None)
    except ClientError as error:
        if isinstance(error, ApiError) and error.status >= 500:
            return Finding("server", "failed", str(error), "Check that the API and its PostgreSQL are running.")
        return Finding("server", "failed", str(error), "Check --url or OCC_URL, and that the server is running.")
    return Finding("server", "ok", f"{transport.origin} is ready.")


async def check_namespace(namespace: NamespaceClient) -> list[Finding]:
    """What the caller may not read is not judged."""
    may, about, snapshots = await held_throughout(namespace), None, None
    agents = await observe_all(namespace, await namespace.agents.list(), may)
    with tolerate(403):
        about = await namespace.get()
    with tolerate(403, 404):
        snapshots = await namespace.snapshots.list()
    return [
        *_provisioning(about),
        _worker(agents, snapshots or []),
        *_readiness(agents),
        _model_keys(agents),
        _snapshots(agents, snapshots),
    ]


def _provisioning(namespace: Namespace | None) -> Iterator[Finding]:
    if namespace and namespace.status == "failed":
        retry = f"Find the cause in the worker's log, then: clawplane namespace retry {shlex.quote(namespace.name)}"
        yield Finding("namespace", "failed", f"{namespace.name} could not be provisioned.", retry)
    elif namespace and namespace.status == "provisioning":
        status: Literal["warning", "failed"] = "failed" if _is_overdue(namespace.created_at) else "warning"
        yield Finding("namespace", status, f"{namespace.name} is still being provisioned.", _START_A_WORKER)


def _worker(agents: Sequence[Observation], snapshots: Sequence[Snapshot]) -> Finding:
    """A worker shows only through its work. A deploy waits for its Agent's snapshot, which may take hours."""
    busy = {snapshot.agent_id for snapshot in snapshots if snapshot.status == "pending"}
    if waiting := [seen for seen in agents if seen.agent.id not in busy and _is_unclaimed(seen)]:
        return Finding("worker", "failed", f"No worker has taken up the deploy of {_names(waiting)}.", _START_A_WORKER)
    return Finding("worker", "ok", "No deploy is overdue.")


def _is_unclaimed(seen: Observation) -> bool:
    progress = seen.deployment.progress if seen.deployment else None
    return bool(progress and progress.next_attempt_at and _is_overdue(progress.next_attempt_at))


def _is_overdue(since: datetime) -> bool:
    return datetime.now(UTC) - since > OVERDUE


def _readiness(agents: Sequence[Observation]) -> Iterator[Finding]:
    awake = [seen for seen in agents if seen.state != "stopped"]
    troubled = [seen for seen in awake if seen.state != "ready" or seen.detail]
    for seen in troubled:
        name, detail = shlex.quote(seen.agent.name), f"{seen.agent.name}: {seen.state}. {seen.detail or ''}".strip()
        if seen.state in ("failed", "unready"):
            remedy = f"Read `clawplane agent logs {name}`, correct the cause, and deploy it again."
            yield Finding("agents", "failed", detail, remedy)
        else:
            yield Finding("agents", "warning", detail, f"Follow it with `clawplane status {name}`.")
    if not troubled:
        yield Finding("agents", "ok", f"{len(awake)} ready, {len(agents) - len(awake)} stopped.")


def _model_keys(agents: Sequence[Observation]) -> Finding:
    holders = [seen for seen in agents if _holds_its_key(seen)]
    if exposed := [seen for seen in holders if seen.agent.model_proxy != "off"]:
        remedy = "Deploy with `model.proxy: required`, which uses the model proxy or says what stands in the way."
        return Finding("model keys", "warning", f"These Agents can read their model key: {_names(exposed)}.", remedy)
    if holders:
        return Finding("model keys", "ok", f"Only Agents with the model proxy off hold a key: {_names(holders)}.")
    return Finding("model keys", "ok", "No Agent was found to hold its model key.")


def _holds_its_key(seen: Observation) -> bool:
    serving = seen.serving
    return isinstance(serving, AgentRevision) and serving.harness_auth.method != "runtime" and not seen.is_proxied


def _snapshots(agents: Sequence[Observation], snapshots: Sequence[Snapshot] | None) -> Finding:
    if snapshots is None:
        return Finding("snapshots", "warning", "They could not be listed.", "Ask for `namespace:read`.")
    saved = {snapshot.agent_id for snapshot in snapshots if snapshot.status == "ready"}
    if unsaved := [seen for seen in agents if seen.agent.active_revision_id and seen.agent.id not in saved]:
        remedy = f"clawplane snapshot schedule {shlex.quote(unsaved[0].agent.name)} --every-hours 24 --keep 7"
        return Finding("snapshots", "warning", f"There is no snapshot of {_names(unsaved)}.", f"For each: {remedy}")
    return Finding("snapshots", "ok", "Every running Agent has a snapshot.")


def _names(agents: Sequence[Observation]) -> str:
    return some_of([seen.agent.name for seen in agents])
