"""An Agent's berth on a container engine: a volume for its state, one for each revision, and its gateway."""

import asyncio
import json
import secrets
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Mapping, Sequence, Set
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Literal, get_args

from aiodocker import DockerError
from aiodocker.containers import DockerContainer

from clawplane.contracts import DependencyUnavailableError, Revision
from clawplane.drivers.compute.docker import tenants
from clawplane.drivers.compute.docker.containers import (
    BUNDLE,
    DISK,
    IMAGE_ID,
    IMAGE_NAME,
    OPENCLAW_IMAGE,
    PORT,
    REVISION,
    STATE,
    UID,
    Blueprint,
    Names,
)
from clawplane.drivers.compute.docker.engine import Attachment, Engine, File, archive, if_found, require_ours
from clawplane.drivers.compute.docker.options import DockerOptions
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
from clawplane.openclaw.values import section
from clawplane.schemas.base import Document

# Root owns a revision's files. The Agent's group may read the bundle, and write the reports but not read them.
_READABLE = 0o640
_EMPTY_REPORT = File("", 0o620)
_STAGE = "progress"  # it sorts before the reports, so it is read even if an agent has made those huge
_STAGING = "staging"  # in the bundle of a revision for which a state is, or was being, staged
_LIVE = "node"
_TIDY_SECONDS = 5
_INTERRUPTED = (137, 143, 255)  # a container's exit codes when its engine stops, or its machine
_NANOSECONDS = 10**9


@dataclass(frozen=True)
class DockerBerth:
    engine: Engine
    options: DockerOptions
    names: Names

    async def look(self, revision: Revision) -> Sighting:
        gateway, check = await self.gateway_of(revision), await self._check_of(revision.id)
        holder = gateway or check
        if holder is None:
            return Sighting()
        read = partial(self.engine.read, holder, f"{BUNDLE}/run", MAX_REPORT_BYTES)
        files = await read() or await read()  # Podman finds nothing if the container ends while it reads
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
        volumes, gateway = await tenants.volumes(self.engine, self.names.labels("bundle")), await self._gateway()
        running = gateway["Config"]["Labels"].get(REVISION) if gateway else None
        files = await self.engine.read(gateway, f"{BUNDLE}/{HEIR}", MAX_REPORT_BYTES) if gateway else {}
        heir = read_heir(files.get("heir.json", b""))
        return Survey(revisions={volume["Labels"][REVISION] for volume in volumes}, running=running, heir=heir)

    async def settle(self, revision: Revision) -> Place:
        await self._ensure_check(revision)
        return Place(
            bundle=BUNDLE,
            openclaw=IMAGE_ENTRY_POINT,
            port=PORT,
            details={"delivery": f"{BUNDLE}/secrets.json", "live": [_LIVE]},
            surroundings=replace(await self._blueprint(revision), revision_id="").gateway(),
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
        blueprint = await self._blueprint(revision)
        if await self._gateway() is None:
            await self._make_state_volume(blueprint)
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
            await tenants.remove_labelled(self.engine, self.names.labels(revision_id=revision_id))

    async def remove(self) -> None:
        await tenants.remove_labelled(self.engine, self.names.labels())

    async def read_state(self, revision: Revision) -> AsyncGenerator[bytes, None]:
        if await self._volume_labels(self.names.of("state"), self.names.labels("state")) is None:
            yield EMPTY_TAR
            return
        blueprint = await self._blueprint_on(revision.id, await self._image_of(revision))
        async with self._transfer(blueprint) as pipe, aclosing(read_home(pipe, _LIVE, disk=DISK)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def stage_state(self, revision: Revision, archive: AsyncIterable[bytes]) -> None:
        if (staging := await self._staging_of(await self._holder(revision))) == b"whole":
            return
        blueprint = await self._blueprint(revision)
        if staging is None:
            if await self._gateway() is None:
                await self._make_state_volume(blueprint)
            await self._write(revision, {_STAGING: File("begun", _READABLE)})
        async with self._transfer(blueprint) as pipe:
            await stage_home(pipe, archive, staging_folder(DISK, revision.id), destination=STATE)
        await self._write(revision, {_STAGING: File("whole", _READABLE)})

    async def output(self, revision: Revision, span: Span) -> Sequence[tuple[int, str]]:
        if (gateway := await self.gateway_of(revision)) is None:
            return []
        tail = span.limit if span.newest and span.before is None else "all"
        pieces = await if_found(
            gateway.log(stdout=True, stderr=True, timestamps=True, since=span.after // _NANOSECONDS, tail=tail)
        )
        stamped = filter(None, map(_stamped, "".join(pieces or ()).split("\n")))
        lines = [line for line in stamped if span.after < line[0] and (span.before is None or line[0] < span.before)]
        return lines[-span.limit :] if span.newest else lines[: span.limit]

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
        await tenants.ensure_network(self.engine, self.names.agent.namespace)
        if await self._check_of(revision.id) is None:
            check = (await self._blueprint(revision)).check()
            await self.engine.docker.containers.create(check, name=self.names.of("check", revision.id))

    async def _holder(self, revision: Revision) -> DockerContainer:
        """The engine reads and writes a volume only by way of a container that has it."""
        if holder := await self._check_of(revision.id) or await self.gateway_of(revision):
            return holder
        raise DependencyUnavailableError("The revision's containers have just been removed.")

    async def _write(self, revision: Revision, files: Mapping[str, File | None]) -> None:
        await (await self._holder(revision)).put_archive(BUNDLE, archive(files, uid=0, gid=UID))

    async def _staging_of(self, holder: DockerContainer) -> bytes | None:
        return (await self.engine.read(holder, f"{BUNDLE}/{_STAGING}", MAX_REPORT_BYTES)).get(_STAGING)

    async def _discard_staged(self, revision_id: str) -> None:
        check = await self._check_of(revision_id)
        if check and await self._staging_of(check):
            image = {IMAGE_NAME: check["Config"]["Labels"][IMAGE_NAME], IMAGE_ID: check["Image"]}
            async with self._transfer(await self._blueprint_on(revision_id, image)) as pipe:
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
                await tenants.remove_container(container)

    async def lend_image(self, earlier: Revision, revision: Revision) -> None:
        recorded = await self._image_of(earlier) | self.names.labels("bundle", revision.id)
        await self._ensure_volume(self.names.of("bundle", revision.id), recorded)

    async def _image_of(self, revision: Revision) -> Document:
        """The revision's volume records it, so a moved tag or a new setting reaches the Agent only in a deploy."""
        name, labels = self.names.of("bundle", revision.id), self.names.labels("bundle", revision.id)
        if recorded := await self._volume_labels(name, labels):
            return recorded
        image = self.options.image or f"{OPENCLAW_IMAGE}:{revision.harness.version}"
        return labels | {IMAGE_NAME: image, IMAGE_ID: await self.engine.image_id(image)}

    async def _blueprint(self, revision: Revision) -> Blueprint:
        recorded = await self._image_of(revision)
        await self._ensure_volume(self.names.of("bundle", revision.id), recorded)
        return await self._blueprint_on(revision.id, recorded)

    async def _blueprint_on(self, revision_id: str, recorded: Document) -> Blueprint:
        is_kept = await if_found(self.engine.docker.images.inspect(recorded[IMAGE_ID]))
        return Blueprint(
            names=self.names,
            revision_id=revision_id,
            image_id=recorded[IMAGE_ID] if is_kept else await self.engine.image_id(recorded[IMAGE_NAME]),
            image_name=recorded[IMAGE_NAME],
            options=self.options,
            is_podman=await self.engine.is_podman(),
        )

    async def _make_state_volume(self, blueprint: Blueprint) -> None:
        await self._ensure_volume(self.names.of("state"), self.names.labels("state"))
        if left := await self.engine.container(self.names.of("claim"), self.names.labels("claim")):
            await left.delete(force=True, v=True)
        claim = await self.engine.docker.containers.create(blueprint.claim(), name=self.names.of("claim"))
        await claim.start()
        ending = await claim.wait()
        await claim.delete(force=True, v=True)
        if ending["StatusCode"]:
            raise DependencyUnavailableError(f"The Agent's volume could not be given to the user {UID}.")

    async def _ensure_volume(self, name: str, labels: Mapping[str, str]) -> None:
        if await self._volume_labels(name, labels) is None:
            # Podman gives a volume with no owner to the first container's user, who could then replace its files.
            owner = {"DriverOpts": {"o": "uid=0"}} if await self.engine.is_podman() else {}
            await self.engine.docker.volumes.create({"Name": name, "Labels": dict(labels), **owner})

    async def _volume_labels(self, name: str, ours: Mapping[str, str]) -> Document | None:
        if (volume := await if_found(self.engine.docker.volumes.get(name))) is None:
            return None
        require_ours("volume", name, found := section(await volume.show(), "Labels"), ours)
        return found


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


def _stamped(line: str) -> tuple[int, str] | None:
    stamp, _, text = line.partition(" ")
    with suppress(ValueError):
        digits = stamp[20:].partition("Z")[0].partition("+")[0].partition("-")[0]
        whole = datetime.fromisoformat(stamp).replace(microsecond=0)
        return int(whole.timestamp()) * _NANOSECONDS + (int(digits.ljust(9, "0")) if stamp[19] == "." else 0), text
    return None
