"""`apply`: every Agent is planned before any is written, and their deployments run side by side."""

import asyncio
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from clawplane.cli.arguments import NoSnapshot, Wait
from clawplane.cli.output import Row
from clawplane.cli.progress import Report, progress_board
from clawplane.cli.session import Session
from clawplane.cli.terminal import complain, note, one_line, reading_keyboard, say
from clawplane.client import ClientError, DeploymentFailedError, plugins
from clawplane.client.agent_file import MODEL_KEY, read_agent_files
from clawplane.client.apply import Applied, finish, start
from clawplane.client.errors import tolerate
from clawplane.client.plan import Plan, make_plans
from clawplane.client.status import key_holder
from clawplane.schemas.channel_kinds import KINDS

Files = Annotated[
    list[Path],
    Parameter(alias="-f", allow_leading_hyphen=True, metavar="FILE", help="An agent file. `-` is standard input."),
]


@dataclass(frozen=True)
class _Outcome:
    plan: Plan
    applied: Applied | None = None
    error: ClientError | None = None


async def apply(
    *,
    file: Files,
    wait: Wait = False,
    dry_run: Annotated[bool, Parameter(help="Show what would change, and write nothing.")] = False,
    no_snapshot: NoSnapshot = False,
    session: Session,
) -> int:
    with reading_keyboard():
        specs = read_agent_files(file)
    plans = await make_plans(session.client, specs, session.options.namespace)
    outcomes = [_Outcome(plan) for plan in plans]
    if not dry_run:
        with progress_board() as report:
            outcomes = [await _start(plan, no_snapshot, report) for plan in plans]
            outcomes = await asyncio.gather(*(_finish(outcome, wait, report) for outcome in outcomes))

    rows = [_row(outcome, wait) for outcome in outcomes]
    if session.options.output != "table":
        session.show(rows, {})
    else:
        say("\n".join(one_line(line) for row in rows for line in _in_words(row)))
    for outcome in outcomes:
        if error := outcome.error:
            complain(error if isinstance(error, DeploymentFailedError) else f"{outcome.plan.spec.name}: {error}")
    return int(any(outcome.error for outcome in outcomes))


async def _start(plan: Plan, skip_snapshot: bool, report: Report) -> _Outcome:
    try:
        return _Outcome(plan, await start(plan, partial(report, plan.spec.name), skip_snapshot=skip_snapshot))
    except ClientError as error:
        return _Outcome(plan, error=error)


async def _finish(outcome: _Outcome, wait: bool, report: Report) -> _Outcome:
    plan, applied = outcome.plan, outcome.applied
    try:
        if applied:
            if MODEL_KEY in plan.spec.keys and applied.revision and applied.revision.model_proxy_obstacle:
                note(f"{plan.spec.name}: {key_holder(applied.revision)}")
            deployment = await finish(plan, applied, wait=wait, progress=partial(report, plan.spec.name))
            if deployment and deployment.warnings:
                note(f"{plan.spec.name}: {plugins.in_words(deployment.warnings)}")
            if deployment:
                await _check_channels(plan, deployment.agent_id)
    except ClientError as error:
        return _Outcome(plan, applied, error)
    return outcome


async def _check_channels(plan: Plan, agent_id: str) -> None:
    """An Agent serves without a channel that has failed, so its deployment does not tell."""
    configured = plan.spec.values.get("channels")
    for name in (each for each in KINDS if isinstance(configured, dict) and each in configured):
        with tolerate(403, 501, 503):
            agent = await plan.namespace.agent(agent_id)
            for account in await agent.channels.wait_until_settled(name):
                if account.state in ("connecting", "failed"):
                    note(f"{plan.spec.name}: It has not connected to {KINDS[name].title}. {account.reason or ''}")


def _row(outcome: _Outcome, wait: bool) -> Row:
    plan, applied = outcome.plan, outcome.applied
    revision = applied and applied.revision
    if outcome.error:
        result = "failed"
    elif revision:
        result = "serving" if wait or plan.files else "deploying"
    else:
        result = "unchanged" if not plan.changes else "updated" if applied else "planned"
    return {
        "name": plan.spec.name,
        "namespaceId": plan.namespace.id,
        "agentId": applied and applied.agent_id,
        "changes": plan.changes,
        "revisionId": revision and revision.id,
        "revision": revision and revision.revision,
        "result": result,
        "error": outcome.error and str(outcome.error),
    }


def _in_words(row: Row) -> list[str]:
    summary = {
        "planned": "would change",
        "failed": "failed. The plan was:" if row["changes"] else "failed",
        "updated": "updated, with no restart",
        "serving": f"revision {row['revision']} is serving",
        "deploying": f"revision {row['revision']} is deploying; `clawplane status` shows how it goes",
    }.get(row["result"], row["result"])
    return [f"{row['name']}: {summary}", *(f"  {change}" for change in row["changes"])]
