"""What all the Agents on this machine share, and how OpenClaw is run for one of them."""

import asyncio
import json
import os
import random
import socket
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from clawplane.contracts import DependencyUnavailableError, Revision, RevisionFailedError
from clawplane.drivers.compute.local.memory import available_memory
from clawplane.drivers.compute.local.process import Command, run
from clawplane.drivers.compute.local.sandbox import (
    HOME,
    SYSTEM_PATH,
    Bubblewrap,
    Mount,
    Sandbox,
    Unconfined,
)
from clawplane.drivers.compute.timings import DRAIN_SECONDS, HUNG_SECONDS, START_SECONDS
from clawplane.files import make_private_directory, write_private
from clawplane.openclaw.config import GATEWAY_ENVIRONMENT, LOOPBACK_GATEWAY, effective_config
from clawplane.openclaw.installer import ENTRY_POINT, InstallError, RuntimeCache, UnknownVersionError
from clawplane.openclaw.launcher import LAUNCH_SCRIPTS, LAUNCHER, STATE_FOLDER, LaunchInput, workspace_of
from clawplane.openclaw.values import with_defaults
from clawplane.schemas.base import Document

# Below the range that the kernel hands out, and spaced, as a gateway's browser takes up to 110 ports above its own.
_PORTS = range(20_000, 32_000, 120)


def free_port() -> int:
    for port in random.sample(_PORTS, len(_PORTS)):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@dataclass(frozen=True, kw_only=True)
class Limits:
    parallel_starts: int = field(default_factory=_cores)
    """A start keeps one core busy."""
    slot_seconds: float = 60
    """A start or a drain that takes longer has stalled, and no longer holds up the others."""
    start_seconds: float = START_SECONDS
    drain_seconds: float = DRAIN_SECONDS
    hung_seconds: float = HUNG_SECONDS
    first_backoff_seconds: float = 1
    last_backoff_seconds: float = 60
    step_seconds: float = 2
    """How long a step waits for its work before it reports that it is not ready."""
    available_memory: Callable[[], int] = available_memory
    free_port: Callable[[], int] = free_port


class Host:
    def __init__(self, cache: RuntimeCache, environment: Mapping[str, str], limits: Limits) -> None:
        self.cache = cache
        self.environment = dict(environment)
        self.limits = limits
        self.sandbox: Sandbox = Unconfined()
        self.starts = asyncio.Semaphore(limits.parallel_starts)
        self.validations = asyncio.Semaphore(limits.parallel_starts)

    async def confine(self, folder: Path, hidden: Sequence[Path]) -> str | None:
        """Use bubblewrap from now on, or return why that cannot be done."""
        bwrap = self.cache.bin / "bwrap"
        if not bwrap.exists():
            return "bubblewrap is not installed" if sys.platform == "linux" else "bubblewrap needs Linux"
        sandbox = Bubblewrap(bwrap, make_private_directory(folder), hidden)
        code, output = await run(Command(arguments=sandbox.command(["true"], [])))
        if code:
            return " ".join(output)[:200] or "bubblewrap does not run"
        self.sandbox = sandbox
        return None

    async def install(self, version: str) -> None:
        try:
            await self.cache.install_openclaw(version)
        except UnknownVersionError as error:
            raise RevisionFailedError(str(error), code="OPENCLAW_VERSION_UNAVAILABLE") from error
        except InstallError as error:
            raise DependencyUnavailableError(str(error)) from error

    def openclaw(self, revision: Revision, folder: Path, arguments: Sequence[str], given: LaunchInput) -> Command:
        """Write the revision's config into `folder`, and return the command that runs OpenClaw on `folder`/home."""
        home = Mount(make_private_directory(folder / "home"), HOME, writable=True)
        config = Mount(make_private_directory(folder / "config"), "/etc/openclaw")
        # The compile cache is the Agent's own, as code in a shared one would run in other Agents' gateways.
        compiled = Mount(
            make_private_directory(folder / "tmp/node-compile-cache"), "/tmp/node-compile-cache", writable=True
        )
        programs = Mount(self.cache.programs, "/opt/programs")
        release = self._release(revision)
        self.write_config(revision, folder, config_of(revision))
        for script in LAUNCH_SCRIPTS:
            self._write(config.source / script.name, script.read_text())
        self.sandbox.give(home.source, compiled.source, config.source)

        path = self.sandbox.path
        platform = GATEWAY_ENVIRONMENT | {
            "HOME": path(home),
            "TMPDIR": str(Path(path(compiled)).parent),
            "PATH": f"{path(programs)}/bin:{SYSTEM_PATH}",
            "OPENCLAW_STATE_DIR": f"{path(home)}/{STATE_FOLDER}",
            "OPENCLAW_CONFIG_PATH": f"{path(config)}/openclaw.json",
        }
        given = replace(given, environment=platform, workspace=workspace_of(revision.configuration, path(home)))
        # SIGUSR1 would open Node's debugger to the agent's shell, and to all of loopback.
        program = [f"{path(programs)}/bin/node", "--disable-sigusr1", f"{path(config)}/{LAUNCHER.name}"]
        program += [f"{path(release)}/{ENTRY_POINT}", *arguments]
        return Command(
            arguments=self.sandbox.command(program, [home, config, compiled, programs, release]),
            environment={"LANG": "C.UTF-8", **self.environment, **platform},
            stdin=given.encode(),
            wrappers=2 if isinstance(self.sandbox, Bubblewrap) else 0,  # bubblewrap, and its init
        )

    def write_config(self, revision: Revision, folder: Path, values: Document) -> None:
        # Told where its UI's files are, OpenClaw does not keep a copy of them in each Agent's state.
        ui = Path(self.sandbox.path(self._release(revision)), ENTRY_POINT).with_name("dist") / "control-ui"
        values = with_defaults(values, {"gateway": {"controlUi": {"root": str(ui)}}})
        self._write(folder / "config/openclaw.json", json.dumps(values, indent=2))

    def _write(self, path: Path, content: str) -> None:
        """A running gateway looks at once, so the file must be its own before it has its name."""
        write_private(draft := path.with_suffix(".draft"), content)
        self.sandbox.give(draft)
        draft.replace(path)

    def _release(self, revision: Revision) -> Mount:
        return Mount(self.cache.release(revision.harness.version), "/opt/openclaw")


def config_of(revision: Revision) -> Document:
    return effective_config(revision.configuration, LOOPBACK_GATEWAY, has_model_key=revision.auth_method == "api_key")
