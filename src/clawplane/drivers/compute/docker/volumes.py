"""An Agent's volumes: one for its state, and one for each revision, whose labels say which image it runs."""

from collections.abc import Mapping
from dataclasses import dataclass

from clawplane.contracts import DependencyUnavailableError, Revision
from clawplane.drivers.compute.docker.containers import (
    IMAGE_ID,
    IMAGE_NAME,
    OPENCLAW_IMAGE,
    REVISION,
    UID,
    Blueprint,
    Names,
)
from clawplane.drivers.compute.docker.engine import Engine, if_found, require_ours
from clawplane.drivers.compute.docker.objects import find_volumes
from clawplane.drivers.compute.docker.options import DockerOptions
from clawplane.openclaw.values import section
from clawplane.schemas.base import Document


@dataclass(frozen=True)
class Volumes:
    engine: Engine
    options: DockerOptions
    names: Names

    async def revision_ids(self) -> set[str]:
        return {volume["Labels"][REVISION] for volume in await find_volumes(self.engine, self.names.labels("bundle"))}

    async def has_state(self) -> bool:
        return await self._labels(self.names.of("state"), self.names.labels("state")) is not None

    async def lend_image(self, earlier: Revision, revision: Revision) -> None:
        recorded = await self.image_of(earlier) | self.names.labels("bundle", revision.id)
        await self._ensure(self.names.of("bundle", revision.id), recorded)

    async def image_of(self, revision: Revision) -> Document:
        """The revision's volume records it, so a moved tag or a new setting reaches the Agent only in a deploy."""
        name, labels = self.names.of("bundle", revision.id), self.names.labels("bundle", revision.id)
        if recorded := await self._labels(name, labels):
            return recorded
        image = self.options.image or f"{OPENCLAW_IMAGE}:{revision.harness.version}"
        return labels | {IMAGE_NAME: image, IMAGE_ID: await self.engine.image_id(image)}

    async def blueprint(self, revision: Revision) -> Blueprint:
        """Makes the revision's volume if need be, which settles its image."""
        recorded = await self.image_of(revision)
        await self._ensure(self.names.of("bundle", revision.id), recorded)
        return await self.blueprint_on(revision.id, recorded)

    async def blueprint_on(self, revision_id: str, recorded: Document) -> Blueprint:
        is_kept = await if_found(self.engine.docker.images.inspect(recorded[IMAGE_ID]))
        return Blueprint(
            names=self.names,
            revision_id=revision_id,
            image_id=recorded[IMAGE_ID] if is_kept else await self.engine.image_id(recorded[IMAGE_NAME]),
            image_name=recorded[IMAGE_NAME],
            options=self.options,
            is_podman=await self.engine.is_podman(),
        )

    async def make_state(self, blueprint: Blueprint) -> None:
        await self._ensure(self.names.of("state"), self.names.labels("state"))
        if left := await self.engine.container(self.names.of("claim"), self.names.labels("claim")):
            await left.delete(force=True, v=True)
        claim = await self.engine.docker.containers.create(blueprint.claim(), name=self.names.of("claim"))
        await claim.start()
        ending = await claim.wait()
        await claim.delete(force=True, v=True)
        if ending["StatusCode"]:
            raise DependencyUnavailableError(f"The Agent's volume could not be given to the user {UID}.")

    async def _ensure(self, name: str, labels: Mapping[str, str]) -> None:
        if await self._labels(name, labels) is None:
            # Podman gives a volume with no owner to the first container's user, who could then replace its files.
            owner = {"DriverOpts": {"o": "uid=0"}} if await self.engine.is_podman() else {}
            await self.engine.docker.volumes.create({"Name": name, "Labels": dict(labels), **owner})

    async def _labels(self, name: str, ours: Mapping[str, str]) -> Document | None:
        if (volume := await if_found(self.engine.docker.volumes.get(name))) is None:
            return None
        require_ours("volume", name, found := section(await volume.show(), "Labels"), ours)
        return found
