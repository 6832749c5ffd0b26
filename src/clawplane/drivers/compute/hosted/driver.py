"""The Compute contract over a berth for each Agent. Each step starts from what the machine holds."""

from abc import abstractmethod
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Sequence, Set
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, suppress
from dataclasses import replace

from clawplane.contracts import (
    AgentRef,
    ComputeDriver,
    DriverError,
    GatewayEndpoint,
    Launch,
    LifecycleHooks,
    LogChunk,
    LogRequest,
    NotReadyError,
    ResourceConflictError,
    Revision,
    Workload,
)
from clawplane.drivers.compute import pods, reloads
from clawplane.drivers.compute.diagnostics import caller
from clawplane.drivers.compute.embedded import read_secrets, require_embedded
from clawplane.drivers.compute.failures import bad_credential
from clawplane.drivers.compute.hooks import Hooks
from clawplane.drivers.compute.hosted import status, verdicts
from clawplane.drivers.compute.hosted.berth import Berth, Seat, Sighting
from clawplane.drivers.compute.hosted.bundle import Setting, bundle, gateway_config
from clawplane.drivers.compute.hosted.heirs import inherit, seat_of
from clawplane.drivers.compute.hosted.tunnel import answers, way_in
from clawplane.drivers.compute.plugins import ask_for_warnings
from clawplane.drivers.compute.progress import CHECKING, DRAINING
from clawplane.drivers.compute.reports import failed_check
from clawplane.drivers.compute.transfers import transferring
from clawplane.openclaw.credentials import CredentialError
from clawplane.openclaw.values import ConfigError
from clawplane.schemas.base import Document
from clawplane.schemas.deployments import DeploymentWarning
from clawplane.schemas.runtime import Check
from clawplane.streams import own_errors


class HostedCompute(ComputeDriver):
    installs_plugins = True
    moves_state = True
    maintenance_seconds = 300.0
    log_retention: str

    def __init__(self, hooks: Sequence[LifecycleHooks]) -> None:
        self._hooks = Hooks(hooks)

    @abstractmethod
    def _berth(self, agent: AgentRef, *, for_step: bool = True) -> AbstractAsyncContextManager[Berth]:
        """A step gives way when the machine is busy, since the worker has others to take. A caller waits."""

    @abstractmethod
    def _setting(self, revision: Revision) -> Setting: ...

    def validate_revision(self, revision: Revision) -> None:
        require_embedded(revision, self.id)
        try:
            gateway_config(revision, self._setting(revision))
        except ConfigError as error:
            raise ResourceConflictError(str(error)) from error

    async def prepare_revision(self, revision: Revision, launch: Launch) -> None:
        async with self._berth(revision.agent) as berth:
            seen = await berth.look(revision)
            if not seen.furnished:
                await self._furnish(berth, revision, launch)
            if seen.stage != "new":
                return
            if seen.check is None:
                await berth.start_check(revision)
            if seen.check != "ended":
                raise NotReadyError(CHECKING)
            if not seen.report:
                raise verdicts.broken_check(await berth.check_output(revision))
            if problem := failed_check(revision, seen.report, verdicts.last_words(seen.report)):
                raise problem
            await berth.set_stage(revision, "trial")

    async def activate_revision(self, revision: Revision, launch: Launch) -> None:
        async with self._berth(revision.agent) as berth:
            own = await berth.look(revision)
            if seat := await inherit(berth, revision, launch, own, self._setting(revision)):
                await _refresh_secrets(berth, seat.folder, revision, launch)
                await berth.run(seat.folder)
            else:
                own = await self._run_in_own_folder(berth, revision, launch, own)
                seat = Seat(revision, own)
            if not await answers(berth, *seat, "healthz"):
                raise NotReadyError(verdicts.progress(revision, seat.seen))
            if own.stage != "settled":
                await berth.set_stage(revision, "settled")

    async def plugin_warnings(self, revision: Revision) -> Sequence[DeploymentWarning]:
        return await ask_for_warnings(self, revision)

    async def deactivate_revision(self, revision: Revision) -> None:
        """The state is put back by the revision that starts next."""
        async with self._berth(revision.agent) as berth:
            await self._hooks.before_workload_stop(revision.agent, revision.id)
            if (await berth.survey()).owner == revision.id:
                await _stop(berth)

    async def retire_revisions(self, agent: AgentRef, keep: Set[str]) -> None:
        async with self._berth(agent) as berth:
            survey = await berth.survey()
            stays = survey.owner in keep
            retired = survey.revisions - keep - ({survey.running} if stays else set())
            for revision_id in retired:
                await self._hooks.before_workload_stop(agent, revision_id)
            if survey.running and not stays:
                await _stop(berth)
            if retired:
                with transferring():
                    await berth.retire(retired)

    async def stop_agent(self, agent: AgentRef) -> None:
        async with self._berth(agent) as berth:
            for revision_id in (await berth.survey()).revisions:
                await self._hooks.before_workload_stop(agent, revision_id)
            await _stop(berth)

    async def delete_agent(self, agent: AgentRef) -> None:
        await self.stop_agent(agent)
        async with self._berth(agent) as berth:
            await berth.remove()

    async def read_state(self, revision: Revision) -> AsyncGenerator[bytes, None]:
        with transferring():
            async with (
                self._berth(revision.agent, for_step=False) as berth,
                aclosing(berth.read_state(revision)) as chunks,
            ):
                async for chunk in chunks:
                    yield chunk

    async def stage_state(self, revision: Revision, archive: AsyncIterable[bytes]) -> None:
        with transferring(), own_errors(archive) as watched:
            async with self._berth(revision.agent, for_step=False) as berth:
                await berth.stage_state(revision, watched)

    @asynccontextmanager
    async def gateway(self, revision: Revision) -> AsyncIterator[GatewayEndpoint]:
        async with (
            self._berth(revision.agent, for_step=False) as berth,
            way_in(berth, *await seat_of(berth, revision)) as endpoint,
        ):
            yield endpoint

    async def describe_runtime(self, revision: Revision) -> Workload:
        async with self._berth(revision.agent, for_step=False) as berth:
            folder, seen = await seat_of(berth, revision)
            return status.describe(revision, seen, await answers(berth, folder, seen, "readyz"), self.log_retention)

    async def read_logs(self, revision: Revision, request: LogRequest) -> LogChunk:
        async with self._berth(revision.agent, for_step=False) as berth:
            return await status.read_logs(berth, revision, await seat_of(berth, revision), request)

    async def diagnose(self, revision: Revision) -> Sequence[Check]:
        workload = await self.describe_runtime(revision)
        return await pods.diagnose(workload.pods, caller(lambda: self.gateway(revision)))

    async def _run_in_own_folder(self, berth: Berth, revision: Revision, launch: Launch, seen: Sighting) -> Sighting:
        if seen.heir:  # so the config there is not its own
            if seen.run:
                await _stop(berth)
            seen = replace(seen, furnished=False, run=None)
        if not (verdicts.failed_trial(revision, seen) or _is_under_way(seen)):
            await self._converge(berth, revision, launch, seen)
            seen = await berth.look(revision)
        if problem := verdicts.failed_trial(revision, seen):
            raise problem
        return seen

    async def _converge(self, berth: Berth, revision: Revision, launch: Launch, seen: Sighting) -> None:
        if not seen.furnished:
            await self._furnish(berth, revision, launch)
        elif seen.stage != "trial":
            await _refresh_secrets(berth, revision, revision, launch)
        if seen.run is None:
            await self._hooks.before_workload_start(revision)
        await berth.run(revision)

    async def _furnish(self, berth: Berth, revision: Revision, launch: Launch) -> None:
        self.validate_revision(revision)
        place = await berth.settle(revision)
        variables = await self._hooks.before_workload_start(revision)
        try:
            files = bundle(revision, launch, self._setting(revision), place, variables)
        except CredentialError as error:
            raise bad_credential(error) from None
        await berth.furnish(revision, files, await _delivery(revision, launch))


def _is_under_way(seen: Sighting) -> bool:
    """Whether the machine has been told all that it needs, a moment ago."""
    if seen.run is None or seen.run.state != "running" or not seen.furnished:
        return False
    return seen.stage == "trial" or (seen.status.get("phase") == "starting" and not seen.report)


async def _delivery(revision: Revision, launch: Launch) -> Document:
    secrets = await read_secrets(revision, launch)
    fingerprint = reloads.fingerprint(revision, secrets)
    return {"secrets": secrets, "fingerprint": fingerprint, "files": dict(launch.workspace_files)}


async def _refresh_secrets(berth: Berth, folder: Revision, revision: Revision, launch: Launch) -> None:
    with suppress(DriverError):  # a restart must not depend on the Secret store
        await berth.deliver(folder, await _delivery(revision, launch))


async def _stop(berth: Berth) -> None:
    if not await berth.stop():
        raise NotReadyError(DRAINING)
