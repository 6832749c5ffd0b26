"""Keeps one revision's gateway running, and hands it on to the next if that needs no restart."""

import asyncio
import itertools
import secrets
import time
from collections import deque
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from clawplane.contracts import DependencyUnavailableError, DriverError, Launch, Revision, RevisionFailedError
from clawplane.drivers.compute import reloads
from clawplane.drivers.compute.embedded import read_secrets
from clawplane.drivers.compute.failures import STARVED, early_exit, failure, never_ready
from clawplane.drivers.compute.local.checks import check_config
from clawplane.drivers.compute.local.health import Listener, PortTakenError, hangs, is_up
from clawplane.drivers.compute.local.host import Host, config_of
from clawplane.drivers.compute.local.journal import Journal
from clawplane.drivers.compute.local.process import running
from clawplane.drivers.compute.local.state import AgentFolder
from clawplane.drivers.compute.local.status import Phase, Status
from clawplane.drivers.compute.plugins import plugin_plan
from clawplane.openclaw.launcher import LaunchInput, refusal_in, setting
from clawplane.openclaw.logs import MAX_LINE_BYTES
from clawplane.openclaw.reload import Footing, can_reload, footing_of

_POLL_SECONDS = 0.1
_STEADY_SECONDS = 60  # a run this long forgives earlier crashes
_SECRET_SECONDS = 10
_ABORT_SECONDS = 10  # a gateway that is still starting, or has hung, has no turns to finish
_PORT_ATTEMPTS = 5
_FIRST_START_ATTEMPTS = 3


def _as_driver_error(error: Exception) -> DriverError:
    if isinstance(error, DriverError):
        return error
    reason = error.strerror if isinstance(error, OSError) else type(error).__name__
    return DependencyUnavailableError(f"The gateway could not be started ({reason}).")


@dataclass(frozen=True)
class Offer:
    """A revision whose config has been put before the gateway, and which has not taken over."""

    revision: Revision
    secrets: dict[str, str] = field(repr=False)
    listener: Listener | None
    """None once the gateway has declined."""
    since: float = field(default_factory=time.monotonic)


def _footing(revision: Revision, launch: Launch, secrets: dict[str, str]) -> Footing:
    surroundings = revision.harness.version, plugin_plan(revision, launch), reloads.fingerprint(revision, secrets)
    return footing_of(config_of(revision), surroundings)


class Supervisor:
    def __init__(self, host: Host, folder: AgentFolder, journal: Journal, revision: Revision, launch: Launch) -> None:
        self.revision = revision
        self.launch = launch
        self.status = Status(journal)
        self.listener: Listener | None = None
        self.failure: RevisionFailedError | None = None
        self.settled = asyncio.Event()
        """Set while the gateway serves, and once the revision has failed."""
        self.offer: Offer | None = None
        self._host, self._limits, self._folder = host, host.limits, folder
        self._secrets: dict[str, str] | None = None
        self._given = LaunchInput()
        self._has_turns = False
        self._phase_began = time.monotonic()
        self.task = asyncio.create_task(self._supervise(), name=f"supervise {revision.id}")

    def stop(self) -> None:
        """Begin to drain. `task` ends when the gateway has."""
        if not self.stopping:
            self._has_turns = self.status.phase is Phase.SERVING
            self._enter(Phase.DRAINING)
            self.task.cancel()

    def kill(self) -> None:
        self.stop()
        asyncio.get_running_loop().call_soon(self.task.cancel)  # once the drain has begun, so as to interrupt it

    async def reload(self, revision: Revision, launch: Launch, journal: Journal) -> bool:
        """Become that revision's supervisor, or return False if it takes a restart. Raises `NotReadyError`."""
        offer = self.offer or await self._make_offer(revision, launch)
        if not (offer and offer.revision.id == revision.id and offer.listener and offer.listener is self.serving):
            return False
        if not await reloads.is_confirmed(revision, offer.listener.call, time.monotonic() - offer.since):
            self.offer = replace(offer, listener=None)
            self._host.write_config(self.revision, self._folder.path, config_of(self.revision))
            self.status.event("Warning", "NotReloaded", "The gateway did not apply the next revision's config.")
            return False
        await self._folder.hand_over(revision, False, self._host.sandbox)
        await offer.listener.process.write(setting(reloads.tokens(revision, offer.secrets)))
        if offer.listener is not self.serving:
            return False
        self._folder.note_served(revision)
        self.revision, self.launch, self._secrets, self.offer = revision, launch, offer.secrets, None
        self.status.move_to(journal)
        self.status.event("Normal", "Reloaded", "The gateway has applied this revision's config, with no restart.")
        return True

    @property
    def stopping(self) -> bool:
        return self.status.phase is Phase.DRAINING

    @property
    def serving(self) -> Listener | None:
        return self.listener if self.status.phase is Phase.SERVING else None

    @property
    def in_transit(self) -> bool:
        """Whether it has, or is about to take, one of the machine's turns at starting a gateway."""
        recent = time.monotonic() - self._phase_began < self._limits.slot_seconds
        return self.status.phase is Phase.WAITING or (self.status.phase in (Phase.STARTING, Phase.DRAINING) and recent)

    @property
    def _has_served(self) -> bool:
        return self.revision.id in self._folder.record.served

    def _enter(self, phase: Phase) -> None:
        if self.stopping:
            return
        self.status.phase, self._phase_began = phase, time.monotonic()
        if phase in (Phase.SERVING, Phase.FAILED):
            self.settled.set()
        else:
            self.settled.clear()

    async def _make_offer(self, revision: Revision, launch: Launch) -> Offer | None:
        listener = self.serving
        if not (listener and reloads.follows(launch, self.revision.id) and await listener.is_ready()):
            return None
        secrets = await read_secrets(revision, launch)
        serving = _footing(self.revision, self.launch, self._secrets or {})
        if not can_reload(serving, _footing(revision, launch, secrets)):
            return None
        tokens = reloads.tokens(revision, secrets, applied=False)
        self._given = replace(self._given, secrets={**self._given.secrets, **tokens})
        await listener.process.write(setting(tokens))
        if listener is self.serving:  # or else the config is for a start to read
            self.offer = Offer(revision, secrets, listener)
            self._host.write_config(revision, self._folder.path, reloads.live_config(revision, config_of(revision)))
        return self.offer

    async def _supervise(self) -> None:
        delay = self._limits.first_backoff_seconds
        for attempt in itertools.count(1):
            self._enter(Phase.WAITING)
            self.status.begin_run()
            try:
                if await self._serve_on_a_free_port() > _STEADY_SECONDS:
                    delay = self._limits.first_backoff_seconds
            except Exception as error:  # whatever went wrong, an Agent that has served must not be left down
                cause = _as_driver_error(error)
                self.status.event("Warning", "Failed", cause.message)
                is_passing = isinstance(cause, DependencyUnavailableError) or cause.code == STARVED
                may_pass = is_passing and attempt < _FIRST_START_ATTEMPTS
                if not (self._has_served or may_pass):  # its predecessor is stopped, and waits to be brought back
                    self.failure = (
                        cause if isinstance(cause, RevisionFailedError) else failure("startup", cause.message)
                    )
                    self._enter(Phase.FAILED)
                    return
            if self.stopping:  # an error on the way out took the cancellation's place
                return
            self._enter(Phase.BACKING_OFF)
            self.status.event("Warning", "BackOff", f"Starting the gateway again in {delay:g} s.")
            await asyncio.sleep(delay)
            delay = min(delay * 2, self._limits.last_backoff_seconds)

    async def _serve_on_a_free_port(self) -> float:
        await self._host.install(self.revision.harness.version)
        restore, staged = self.launch.restore_state, self.launch.staged_state
        await self._folder.hand_over(self.revision, restore, self._host.sandbox, staged=staged)
        for _ in range(_PORT_ATTEMPTS):
            with suppress(PortTakenError):
                return await self._serve(self._limits.free_port())
            self.status.event("Normal", "PortTaken", "Another program took the gateway's port. Trying another.")
        raise failure("startup", "Another program took each port that was chosen for the gateway.")

    async def _serve(self, port: int) -> float:
        """Run the gateway once, and return for how long it served."""
        output: deque[str] = deque(maxlen=100)
        async with AsyncExitStack() as run:
            async with AsyncExitStack() as slot:
                await slot.enter_async_context(self._host.starts)
                listener = await self._start(port, output, run)
                came_up = await self._come_up(listener, slot)
            if came_up:
                self._folder.note_served(self.revision)
                self._enter(Phase.SERVING)
                self.status.event("Normal", "Ready", "The gateway is ready.")
                since = time.monotonic()
                if await hangs(listener, self._limits.hung_seconds):
                    self.status.event("Warning", "Unhealthy", "The gateway has stopped answering.")
                return time.monotonic() - since
        if any("EADDRINUSE" in line and str(port) in line for line in output):
            raise PortTakenError
        refusal = refusal_in(output)
        if refusal.invalid_config and not self._has_served:  # a start does not name the field, and validation does
            await check_config(self._host, self.revision, self._secrets or {}, self._folder.scratch(self.revision))
        raise early_exit(self.revision, await listener.process.wait(), refusal)

    async def _start(self, port: int, output: deque[str], run: AsyncExitStack) -> Listener:
        token = secrets.token_urlsafe(32)
        files = {} if self._folder.record.ever_served else self.launch.workspace_files
        plugins = plugin_plan(self.revision, self.launch, self._limits.start_seconds).get("plugins")
        self._given = LaunchInput(secrets=await self._read_secrets(), token=token, files=files, plugins=plugins)

        def on_line(line: str) -> None:
            if len(line.encode()) > MAX_LINE_BYTES:
                self.status.journal.note("warn", "A line of more than 64 KiB was dropped.")
            else:
                output.append(self._given.scrub(line))
                self.status.journal.write(output[-1])

        arguments = ["gateway", "run", "--port", str(port)]
        command = self._host.openclaw(self.revision, self._folder.path, arguments, self._given)
        run.push_async_callback(self._note_exit)
        process = await run.enter_async_context(running(command, on_line))
        self.listener = Listener(process, port, token)
        self._folder.note_process(process.id)
        run.push_async_callback(self._drain, self.listener)
        self._enter(Phase.STARTING)
        self.status.started_at = datetime.now(UTC)
        self.status.event("Normal", "Started", f"Started OpenClaw {self.revision.harness.version}.")
        return self.listener

    async def _read_secrets(self) -> dict[str, str]:
        try:
            async with asyncio.timeout(_SECRET_SECONDS):
                self._secrets = await read_secrets(self.revision, self.launch)
        except Exception:  # a restart must not depend on the database
            if self._secrets is None:
                raise
            self.status.event("Warning", "SecretsUnavailable", "Secrets cannot be read. Using their last values.")
        return self._secrets

    async def _come_up(self, listener: Listener, slot: AsyncExitStack) -> bool:
        """Return False if the gateway exits first."""
        try:
            async with asyncio.timeout(self._limits.start_seconds):
                while listener.process.running:
                    if await is_up(listener, is_first_start=not self._has_served):
                        return True
                    if not self.in_transit:
                        await slot.aclose()
                    await asyncio.sleep(_POLL_SECONDS)
        except TimeoutError:
            raise never_ready(self._limits.start_seconds) from None
        return False

    async def _drain(self, listener: Listener) -> None:
        self._enter(Phase.BACKING_OFF)
        await listener.process.terminate(self._limits.drain_seconds if self._has_turns else _ABORT_SECONDS)

    async def _note_exit(self) -> None:
        listener, self.listener = self.listener, None
        if listener:
            self.status.exited(await listener.process.wait())
            with suppress(OSError):
                self._folder.note_process(None)
