"""`service-account ...` and `chatgpt-login`."""

import asyncio
from typing import Annotated

from cyclopts import Parameter

from clawplane.cli.arguments import AgentName
from clawplane.cli.output import Columns
from clawplane.cli.progress import waiting, watch_deployment
from clawplane.cli.session import Session
from clawplane.cli.terminal import CommandError, note
from clawplane.cli.verbs import resource_commands
from clawplane.client import ClientError, NamespaceClient
from clawplane.client.errors import tolerate
from clawplane.client.service_accounts import expiry_words, use_login
from clawplane.client.transport import to_wire
from clawplane.schemas.service_accounts import AgentCredential, ServiceAccount

AccountName = Annotated[str, Parameter(name="ACCOUNT", help="A name or an ID.")]

_ACCOUNT: Columns = {"ID": "id", "NAME": "name", "CREDENTIAL": lambda row: row.get("credential", {}).get("kind")}
_STATUS: Columns = {
    "ID": "id",
    "NAME": "name",
    "EXPIRES": "expiresAt",
    "VALIDITY": "validity",
    "AGENTS": lambda row: len(row.get("agents", ())),
    "TO DEPLOY": lambda row: [each["agentId"] for each in row.get("agents", ()) if each["replaced"]],
}

service_account = resource_commands(
    "service-account", lambda home: home.service_accounts, _ACCOUNT, verbs=("list", "get"), reference_type=AccountName
)


@service_account.command
async def create(name: str, /, *, session: Session) -> None:
    """Create one, and its account at ChatGPT. It has no credential until you issue one."""
    session.show(await (await session.namespace()).service_accounts.create({"name": name}), _ACCOUNT)


@service_account.command
async def issue(reference: AccountName, /, *, session: Session) -> None:
    """Have ChatGPT issue its credential. Only Agents ever get the token."""
    namespace = await session.namespace()
    await _show_issued(session, namespace, await namespace.service_accounts.issue_credential(reference))


@service_account.command
async def rotate(
    reference: AccountName,
    /,
    *,
    deploy: Annotated[bool, Parameter(help="Deploy each Agent's active revision again, one at a time.")] = False,
    session: Session,
) -> None:
    """Replace its credential. The old one is revoked once no Agent runs on it."""
    namespace = await session.namespace()
    account = await namespace.service_accounts.rotate_credential(reference)
    running = await _show_issued(session, namespace, account)
    if running and not deploy:
        note(f"Its running Agents ({len(running)}) keep the old credential until you deploy them.")
    elif failed := [each.agent_id for each in running if not await _deploy_again(namespace, each)]:
        raise CommandError(f"These Agents still run on the old credential. Deploy them: {', '.join(failed)}")


@service_account.command
async def status(*, session: Session) -> None:
    """Show when each credential expires, and which Agents still run on an older one."""
    accounts, rows = (await session.namespace()).service_accounts, []
    for account in await accounts.list():
        rows.append(row := {"id": account.id, "name": account.name})
        with tolerate(404):
            row |= to_wire(await accounts.credential_status(account.id))
    session.show(rows, _STATUS)


@service_account.command
async def delete(
    reference: AccountName,
    /,
    *,
    force: Annotated[bool, Parameter(help="Even if its Backend is gone, and nothing can be revoked.")] = False,
    session: Session,
) -> None:
    """Revoke its credential, and delete it here and at ChatGPT."""
    accounts = (await session.namespace()).service_accounts
    account_id, skipped = await accounts.id_of(reference), None
    if force:
        skipped = await accounts.force_delete(account_id)
    else:
        await accounts.delete(account_id)
    if skipped:
        note("Nothing was revoked. Delete the account at ChatGPT: the audit log has its name there.")
    if skipped and session.options.output != "table":
        return session.show({"deleted": True, "kind": "service-account"} | to_wire(skipped), {})
    return session.show_deleted("service-account", account_id)


async def chatgpt_login(
    agent: AgentName = "",
    /,
    *,
    name: Annotated[str, Parameter(help="For the Secret that gets the login.")] = "",
    session: Session,
) -> None:
    """Sign in to ChatGPT in any browser, and keep the login in a Secret. With AGENT, its draft then uses it."""
    namespace = await session.namespace()
    draft = await namespace.agents.get(agent) if agent else None
    if draft and draft.execution_mode != "dedicated":
        raise CommandError(f"{draft.name} is embedded, and a ChatGPT login is for a dedicated Agent.")
    logins = namespace.device_logins(draft.id if draft else None)
    login = await logins.start(name or None)
    note(f"Open {login.verification_url} and enter the code {login.user_code}. Give it to nobody else.")
    try:
        with waiting("ChatGPT", "Waiting for you to approve"):
            await logins.wait_until_ready(login)
    except (ClientError, asyncio.CancelledError):
        with tolerate(403, 404, 409, 503):
            await logins.cancel(login.source.id)
        raise
    if draft:
        await use_login(namespace, draft.id, login.source)
        note(f"{draft.name} has the login in its draft. Deploy to use it.")
    session.show(await namespace.secrets.get(login.source.id), {"ID": "id", "NAME": "name"})


async def _show_issued(session: Session, namespace: NamespaceClient, account: ServiceAccount) -> list[AgentCredential]:
    """Returns those of its Agents that run on an older credential."""
    session.show(account, _ACCOUNT)
    issued = await namespace.service_accounts.credential_status(account.id)
    note(f"The credential {expiry_words(issued)}.")
    return [each for each in issued.agents if each.replaced]


async def _deploy_again(namespace: NamespaceClient, running: AgentCredential) -> bool:
    """Not its draft, which may hold changes that nobody meant to deploy yet."""
    try:
        handle = await namespace.agent(running.agent_id)
        agent = await handle.get()
        if agent.desired_runtime_state == "running" and agent.active_revision_id:
            revision = await handle.rollback(agent.active_revision_id)
            await watch_deployment(agent.name, handle, revision)
            note(f"{agent.name}: Revision {revision.revision} is serving.")
    except ClientError as error:
        note(f"{running.agent_id}: {error}")
        return False
    return True
