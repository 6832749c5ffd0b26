"""`agent ...`: the draft, its revisions, and the Agent's files."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from clawplane.cli import columns, labels, workload
from clawplane.cli.arguments import AgentName, InputFile, NoSnapshot, RevisionFlag, Wait
from clawplane.cli.credential_sources import withdrawal
from clawplane.cli.output import Row
from clawplane.cli.progress import waiting, watch_deployment
from clawplane.cli.session import Session
from clawplane.cli.terminal import note, prose, reading_keyboard, say
from clawplane.cli.verbs import resource_commands
from clawplane.client import AgentClient, plugins
from clawplane.client.agent import Revision
from clawplane.client.errors import tolerate
from clawplane.client.service_accounts import expiry_warning
from clawplane.client.transport import to_wire
from clawplane.documents import read_text
from clawplane.schemas.deployments import AgentRevision
from clawplane.schemas.workspace import WorkspaceFileName

agent = resource_commands(
    "agent",
    lambda home: home.agents,
    columns.AGENT,
    verbs=("get", "create", "update"),
    reference_type=AgentName,
)
agent.command(labels.list_agents, name="list")
for command in labels.label, workload.logs, workload.runtime, workload.diagnostics:
    agent.command(command)
agent.command(withdrawal)
credentials = agent.command(App(name="runtime-credentials", help="Manage what a gateway needs to reach its harness."))
files = agent.command(App(name="file", help="Read and write the instruction files in an Agent's workspace."))


@agent.command
async def deploy(
    reference: AgentName, /, *, no_snapshot: NoSnapshot = False, wait: Wait = False, session: Session
) -> None:
    """Freeze the draft as a new revision, and bring it into service."""
    handle = await session.agent(reference)
    await report_deployment(session, reference, handle, await handle.deploy(skip_snapshot=no_snapshot), wait)


@agent.command
async def rollback(
    reference: AgentName,
    /,
    *,
    to: RevisionFlag = None,
    restore_state: Annotated[bool, Parameter(help="Also go back to the state saved at the last upgrade.")] = False,
    no_snapshot: NoSnapshot = False,
    wait: Wait = False,
    session: Session,
) -> None:
    """Deploy an earlier revision again: by default, the one that served before. The draft stays as it is."""
    handle = await session.agent(reference)
    revision = await handle.rollback(to, restore_state=restore_state, skip_snapshot=no_snapshot)
    await report_deployment(session, reference, handle, revision, wait)


@agent.command
async def stop(reference: AgentName, /, *, wait: Wait = False, session: Session) -> None:
    """Let running turns finish, then stop. State is kept, and a deploy resumes."""
    handle = await session.agent(reference)
    stopped = await handle.stop()
    if wait:
        with waiting(reference, "Letting running turns finish, then stopping"):
            stopped = await handle.wait_until_stopped()
    session.show(stopped, columns.AGENT)


@agent.command
async def revoke_model_token(reference: AgentName, /, *, session: Session) -> None:
    """Have the model proxy refuse an Agent's calls, until it is deployed again."""
    await (await session.agent(reference)).revoke_model_token()
    note(f"{reference}: Its model token is revoked. Deploy it to give it a new one.")


@agent.command
async def delete(
    reference: AgentName, /, *, no_snapshot: NoSnapshot = False, wait: Wait = False, session: Session
) -> None:
    """Delete an Agent with its state and revisions. Its Configuration, Secrets and snapshots stay."""
    handle = await session.agent(reference)
    deleting = await handle.delete(skip_snapshot=no_snapshot)
    if not wait:
        return session.show(deleting, columns.AGENT)
    with waiting(reference, "Deleting"):
        await handle.wait_until_deleted()
    return session.show_deleted("agent", handle.id)


@agent.command
async def revisions(reference: AgentName, /, *, session: Session) -> None:
    """List an Agent's revisions, and how each deployment ended."""
    handle = await session.agent(reference)
    active_id = (await handle.get()).active_revision_id

    async def row(revision: Revision) -> Row:
        status = None
        with tolerate(403, 404):
            status = (await handle.deployment(revision.id)).status
        return to_wire(revision) | {"active": revision.id == active_id, "deploymentStatus": status}

    session.show([await row(revision) for revision in await handle.revisions()], columns.REVISION_HISTORY)


@agent.command
async def deployment_status(reference: AgentName, revision: RevisionFlag = None, /, *, session: Session) -> None:
    """Show a deployment: by default, the latest."""
    handle = await session.agent(reference)
    revision_id = await handle.revision_id(revision) if revision else await workload.latest_revision_id(handle)
    session.show(await handle.deployment(revision_id), columns.DEPLOYMENT)
    if warning := await expiry_warning(handle):
        note(f"{reference}: {warning}")


@credentials.command(name="get")
async def get_credentials(reference: AgentName, /, *, session: Session) -> None:
    """Show whether they exist."""
    session.show(await (await session.agent(reference)).runtime_credentials(), columns.RUNTIME_CREDENTIALS)


@credentials.command
async def provision(reference: AgentName, /, *, session: Session) -> None:
    """Generate them before the first deploy."""
    session.show(await (await session.agent(reference)).provision_runtime_credentials(), columns.RUNTIME_CREDENTIALS)


@files.command(name="get")
async def get_file(reference: AgentName, name: WorkspaceFileName, /, *, session: Session) -> None:
    """Print a file."""
    file = (await (await session.agent(reference)).read_file(name)).value
    if session.options.output == "table":
        say(prose(file.content) if sys.stdout.isatty() else file.content, end="")  # a redirect gets an exact copy
    else:
        session.show(file, {})


@files.command(name="put")
async def put_file(
    reference: AgentName,
    name: WorkspaceFileName,
    /,
    *,
    file: Annotated[InputFile, Parameter(help="The new text. By default, standard input.")] = Path("-"),
    session: Session,
) -> None:
    """Replace a file."""
    with reading_keyboard():
        content = read_text(file)
    session.show(await (await session.agent(reference)).write_file(name, content), columns.WORKSPACE_FILE)


async def report_deployment(
    session: Session, reference: str, handle: AgentClient, revision: AgentRevision, wait: bool
) -> None:
    session.show(revision, columns.REVISION)
    if wait:
        deployment = await watch_deployment(reference, handle, revision)
        note(f"{reference}: Revision {revision.revision} is serving.")
        if deployment.warnings:
            note(f"{reference}: {plugins.in_words(deployment.warnings)}")
