"""An Agent's berth on a container engine: its gateway, and a container that checks and holds each revision."""

import asyncio
import json
import secrets
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Mapping, Sequence, Set
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, get_args

from aiodocker import DockerError
from aiodocker.containers import DockerContainer

from clawplane.contracts import DependencyUnavailableError, Revision
from clawplane.drivers.compute.docker import logs, objects
from clawplane.drivers.compute.docker.containers import (
    BUNDLE,
    DISK,
    IMAGE_ID,
    IMAGE_NAME,
    PORT,
    REVISION,
    STATE,
    UID,
    Blueprint,
    Names,
)
from clawplane.drivers.compute.docker.engine import Attachment, Engine, File, archive, if_found
from clawplane.drivers.compute.docker.options import DockerOptions
from clawplane.drivers.compute.docker.volumes import Volumes
from clawplane.drivers.compute.failures import failure
from clawplane.drivers.compute.hosted.berth import (
    HEIR,
    MAX_REPORT_BYTES,
    Place,
    Run,
    Sighting,
    Span,
    Stage,
    Survey,
    read_heir,
)
from clawplane.drivers.compute.hosted.bundle import STOP_SECONDS
from clawplane.drivers.compute.progress import not_serving
from clawplane.drivers.compute.reports import read_report
from clawplane.drivers.compute.transfers import EMPTY_TAR, staging_folder
from clawplane.openclaw.launcher import IMAGE_ENTRY_POINT
from clawplane.openclaw.transfer import discard_staged, read_home, stage_home
from clawplane.schemas.base import Document

# Root owns a revision's files. The Agent's group may read the bundle, and write the reports but not read them.
_READABLE = 0o640
_EMPTY_REPORT = File("", 0o620)
_STAGE = "progress"  # it sorts before the reports, so it is read even if an agent has made those huge
_STAGING = "staging"  # in the bundle of a revision for which a state is, or was being, staged
_LIVE = "node"
_TIDY_SECONDS = 5
_INTERRUPTED = (137, 143, 255)  # a container's exit codes when its engine stops, or its machine


@dataclass(frozen=True)
class DockerBerth:
    engine: Engine
    options: DockerOptions
    names: Names

    @property
    def volumes(self) -> Volumes:
        return Volumes(self.engine, self.options, self.names)

    async def look(self, revision: Revision) -> Sighting:
        gateway, check = await self.gateway_of(revision), await self._check_of(revision.id)
        holder = gateway or check
        if holder is None:
            return Sighting()
        files = await self._read(holder, "run")
        stage = next((each for each in get_args(Stage) if each.encode() == files.get(_STAGE)), None)
        return Sighting(
            stage=stage or "new",
            furnished=stage is not None,
            check=_check(check["State"]) if check else None,
            run=_run(gateway) if gateway else None,
            status=read_report(files.get("status.json", b"")),
            report=read_report(files.get("report.json", b"")),
            footing=read_report(files.get("footing.json", b"")),
            heir=read_heir(files.get("heir.json", b"")),
        )

    async def survey(self) -> Survey:
        revisions, gateway = await self.volumes.revision_ids(), await self._gateway()
        running = gateway["Config"]["Labels"].get(REVISION) if gateway else None
        files = await self._read(gateway, HEIR) if gateway else {}
        heir = read_heir(files.get("heir.json", b""))
        return Survey(revisions=revisions, running=running, heir=heir)

    async def settle(self, revision: Revision) -> Place:
        await self._ensure_check(revision)
        return Place(
            bundle=BUNDLE,
            openclaw=IMAGE_ENTRY_POINT,
            port=PORT,
            details={"delivery": f"{BUNDLE}/secrets.json", "live": [_LIVE]},
            surroundings=replace(await self.volumes.blueprint(revision), revision_id="").gateway(),
        )

    async def furnish(self, revision: Revision, bundle: Mapping[str, str], delivery: Document) -> None:
        files = {"run": None} | _readable(bundle)
        reports = {"run/report.json": _EMPTY_REPORT, "run/status.json": _EMPTY_REPORT}
        last = {f"run/{_STAGE}": File("new", _READABLE)}  # it says that the rest is there
        await self._write(revision, {**files, "secrets.json": File(json.dumps(delivery), _READABLE), **reports, **last})

    async def amend(self, revision: Revision, files: Mapping[str, str]) -> None:
        await self._write(revision, _readable(files))

    async def deliver(self, revision: Revision, delivery: Document) -> None:
        content = json.dumps(delivery)
        present = await self.engine.read(await self._holder(revision), f"{BUNDLE}/secrets.json", len(content))
        if present.get("secrets.json") != content.encode():  # a write is not atomic
            await self._write(revision, {"secrets.json": File(content, _READABLE)})

    async def set_stage(self, revision: Revision, stage: Stage) -> None:
        report = {"run/report.json": _EMPTY_REPORT} if stage == "trial" else {}
        await self._write(revision, {f"run/{_STAGE}": File(stage, _READABLE), **report})

    async def start_check(self, revision: Revision) -> None:
        try:
            await (await self._holder(revision)).start()
        except DockerError as error:
            if error.status != 400:
                raise
            raise failure("startup", "The image does not run. It needs sh, and Node 24 on its PATH.") from None

    async def check_output(self, revision: Revision) -> Sequence[str]:
        check = await self._holder(revision)
        if check["State"].get("OOMKilled"):
            return ["it ran out of memory. Raise OCC_DOCKER_MEMORY_LIMIT"]
        return "".join(await check.log(stdout=True, stderr=True, tail=40)).splitlines()

    async def run(self, revision: Revision) -> None:
        await self._ensure_check(revision)
        if (gateway := await self.gateway_of(revision)) and _is_up(gateway):
            return
        # What can fail is done while the old one serves. One of this revision's that is down is made afresh.
        blueprint = await self.volumes.blueprint(revision)
        if await self._gateway() is None:
            await self.volumes.make_state(blueprint)
        if await self.stop():
            gateway = await self.engine.docker.containers.create(blueprint.gateway(), name=self.names.of("gateway"))
            await gateway.start()

    async def stop(self) -> bool:
        if gateway := await self._gateway():
            if not await self.engine.errand(f"stop {gateway.id}", lambda: if_found(gateway.stop(t=STOP_SECONDS))):
                return False
            await if_found(gateway.delete(force=True, v=True))
        return True

    async def retire(self, revision_ids: Set[str]) -> None:
        for revision_id in revision_ids:
            await self._discard_staged(revision_id)
            await objects.remove_labelled(self.engine, self.names.labels(revision_id=revision_id))

    async def remove(self) -> None:
        await objects.remove_labelled(self.engine, self.names.labels())

    async def read_state(self, revision: Revision) -> AsyncGenerator[bytes, None]:
        if not await self.volumes.has_state():
            yield EMPTY_TAR
            return
        blueprint = await self.volumes.blueprint_on(revision.id, await self.volumes.image_of(revision))
        async with self._transfer(blueprint) as pipe, aclosing(read_home(pipe, _LIVE, disk=DISK)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def stage_state(self, revision: Revision, archive: AsyncIterable[bytes]) -> None:
        if (staging := await self._staging_of(await self._holder(revision))) == b"whole":
            return
        blueprint = await self.volumes.blueprint(revision)
        if staging is None:
            if await self._gateway() is None:
                await self.volumes.make_state(blueprint)
            await self._write(revision, {_STAGING: File("begun", _READABLE)})
        async with self._transfer(blueprint) as pipe:
            await stage_home(pipe, archive, staging_folder(DISK, revision.id), destination=STATE)
        await self._write(revision, {_STAGING: File("whole", _READABLE)})

    async def output(self, revision: Revision, span: Span) -> Sequence[tuple[int, str]]:
        gateway = await self.gateway_of(revision)
        return await logs.read(gateway, span) if gateway else []

    async def open_relay(self, revision: Revision) -> Attachment:
        if (gateway := await self.gateway_of(revision)) is None:
            raise not_serving()
        try:
            relay = await gateway.exec(["node", f"{BUNDLE}/relay.mjs"], stdin=True, user=f"{UID}:{UID}", workdir="/")
            return Attachment(await relay.start().__aenter__())
        except DockerError:  # the container has just ended
            raise not_serving() from None

    async def gateway_of(self, revision: Revision) -> DockerContainer | None:
        gateway = await self._gateway()
        return gateway if gateway and gateway["Config"]["Labels"].get(REVISION) == revision.id else None

    async def _gateway(self) -> DockerContainer | None:
        return await self.engine.container(self.names.of("gateway"), self.names.labels("gateway"))

    async def _check_of(self, revision_id: str) -> DockerContainer | None:
        return await self.engine.container(self.names.of("check", revision_id), self.names.labels("check", revision_id))

    async def _ensure_check(self, revision: Revision) -> None:
        await objects.ensure_network(self.engine, self.names.agent.namespace)
        if await self._check_of(revision.id) is None:
            check = (await self.volumes.blueprint(revision)).check()
            await self.engine.docker.containers.create(check, name=self.names.of("check", revision.id))

    async def _holder(self, revision: Revision) -> DockerContainer:
        """The engine reads and writes a volume only by way of a container that has it."""
        if holder := await self._check_of(revision.id) or await self.gateway_of(revision):
            return holder
        raise DependencyUnavailableError("The revision's containers have just been removed.")

    async def _read(self, holder: DockerContainer, path: str) -> dict[str, bytes]:
        read = partial(self.engine.read, holder, f"{BUNDLE}/{path}", MAX_REPORT_BYTES)
        return await read() or await read()  # Podman finds nothing if the container ends while it reads

    async def _write(self, revision: Revision, files: Mapping[str, File | None]) -> None:
        await (await self._holder(revision)).put_archive(BUNDLE, archive(files, uid=0, gid=UID))

    async def _staging_of(self, holder: DockerContainer) -> bytes | None:
        return (await self.engine.read(holder, f"{BUNDLE}/{_STAGING}", MAX_REPORT_BYTES)).get(_STAGING)

    async def _discard_staged(self, revision_id: str) -> None:
        check = await self._check_of(revision_id)
        if check and await self._staging_of(check):
            image = {IMAGE_NAME: check["Config"]["Labels"][IMAGE_NAME], IMAGE_ID: check["Image"]}
            async with self._transfer(await self.volumes.blueprint_on(revision_id, image)) as pipe:
                await discard_staged(pipe, staging_folder(DISK, revision_id))

    @asynccontextmanager
    async def _transfer(self, blueprint: Blueprint) -> AsyncIterator[Attachment]:
        name = f"{self.names.of('transfer')}-{secrets.token_hex(4)}"
        container = await self.engine.docker.containers.create(blueprint.transfer(), name=name)
        attachment = Attachment(container.attach(stdin=True, stdout=True))
        try:
            await attachment.stream.__aenter__()
            await container.start()
            yield attachment
        finally:
            await attachment.close()
            try:
                await asyncio.wait_for(if_found(container.wait(condition="removed")), _TIDY_SECONDS)
            except TimeoutError:
                await objects.remove_container(container)


def _readable(files: Mapping[str, str]) -> dict[str, File]:
    return {name: File(content, _READABLE) for name, content in files.items()}


def _is_up(gateway: DockerContainer) -> bool:
    return gateway["State"]["Status"] in ("running", "restarting")


def _run(gateway: DockerContainer) -> Run:
    is_running = gateway["State"]["Status"] == "running"
    return Run(state="running" if is_running else "down", restarts=gateway["RestartCount"])


def _check(state: Document) -> Literal["running", "ended"] | None:
    if state["Status"] == "running":
        return "running"
    interrupted = state["ExitCode"] in _INTERRUPTED and not state.get("OOMKilled")
    return "ended" if state["Status"] in ("exited", "stopped") and not interrupted else None
