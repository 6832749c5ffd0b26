"""What can be found out about a revision while its predecessor still serves."""

import asyncio
from collections.abc import Coroutine, Set
from pathlib import Path

from clawplane.contracts import Launch, ResourceConflictError, Revision
from clawplane.drivers.compute.embedded import read_secrets, require_embedded
from clawplane.drivers.compute.failures import bad_credential, failure, invalid_config
from clawplane.drivers.compute.local.host import Host, config_of
from clawplane.drivers.compute.local.process import run
from clawplane.drivers.compute.local.sandbox import HOME
from clawplane.drivers.compute.local.trees import remove_tree
from clawplane.egress import EgressPolicy
from clawplane.openclaw.config import own_variables
from clawplane.openclaw.credentials import CredentialError, check_credential
from clawplane.openclaw.installer import UnknownVersionError
from clawplane.openclaw.launcher import LaunchInput, config_issues, require_lasting_workspace
from clawplane.openclaw.values import ConfigError


class Preparations:
    """The checks of each revision, kept once they end, so that a repeated step calls no provider again."""

    def __init__(self) -> None:
        self._tasks: dict[str, dict[str, asyncio.Task[None]]] = {}

    def of(self, revision: Revision) -> asyncio.Task[None] | None:
        return self._tasks.get(revision.agent.id, {}).get(revision.id)

    def begin(self, revision: Revision, checks: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = self._tasks.setdefault(revision.agent.id, {})[revision.id] = asyncio.create_task(checks)
        return task

    def admitted_agents(self) -> set[str]:
        """Those with a revision that has passed its checks, or still may."""
        return {
            agent_id
            for agent_id, tasks in self._tasks.items()
            if any(not (task.done() and task.exception()) for task in tasks.values())
        }

    async def drop(self, revision: Revision) -> None:
        await self.drop_all(revision.agent.id, keep=self._tasks.get(revision.agent.id, {}).keys() - {revision.id})

    async def drop_all(self, agent_id: str, keep: Set[str] = frozenset()) -> None:
        tasks = self._tasks.get(agent_id, {})
        dropped = [tasks.pop(revision_id) for revision_id in tasks.keys() - keep]
        if not tasks:
            self._tasks.pop(agent_id, None)
        for task in dropped:
            task.cancel()
        await asyncio.gather(*dropped, return_exceptions=True)

    async def close(self) -> None:
        for agent_id in list(self._tasks):
            await self.drop_all(agent_id)


def require_supported(host: Host, revision: Revision) -> None:
    require_embedded(revision, "compute-local")
    try:
        host.cache.release(revision.harness.version)
        config_of(revision)
        require_lasting_workspace(revision.configuration, HOME)
    except (ConfigError, UnknownVersionError) as error:
        raise ResourceConflictError(str(error)) from error


async def check_revision(host: Host, egress: EgressPolicy, revision: Revision, launch: Launch, scratch: Path) -> None:
    await host.install(revision.harness.version)
    secrets = await read_secrets(revision, launch)
    checks = [_check_credential(host, egress, revision, secrets)]
    if launch.predecessor:  # with nothing to disturb, the start itself is the quicker test of the config
        checks.insert(0, check_config(host, revision, secrets, scratch))
    # A bad config often spoils the credential check too, so its verdict comes first.
    for outcome in await asyncio.gather(*checks, return_exceptions=True):
        if outcome is not None:
            raise outcome


async def _check_credential(host: Host, egress: EgressPolicy, revision: Revision, secrets: dict[str, str]) -> None:
    config = config_of(revision)
    try:
        await check_credential(config, own_variables(config) | host.environment | secrets, egress)
    except CredentialError as error:
        raise bad_credential(error) from error


async def check_config(host: Host, revision: Revision, secrets: dict[str, str], scratch: Path) -> None:
    """Have the revision's own OpenClaw validate its config, on an empty state."""
    given = LaunchInput(secrets=secrets)
    try:
        async with host.validations, asyncio.timeout(host.limits.start_seconds):
            code, output = await run(host.openclaw(revision, scratch, ["config", "validate", "--json"], given))
    except TimeoutError:
        raise failure("configuration", "OpenClaw did not finish validating the Configuration.") from None
    finally:
        await remove_tree(scratch)
    if code:
        raise invalid_config(revision, config_issues([given.scrub(line) for line in output]))
