"""Making, finding and removing what the engine holds, and only what bears our labels."""

import json
from collections.abc import Mapping

from aiodocker import DockerError
from aiodocker.containers import DockerContainer
from aiodocker.volumes import DockerVolume

from clawplane.contracts import NamespaceRef
from clawplane.drivers.compute.docker.containers import namespace_labels, network_name
from clawplane.drivers.compute.docker.engine import Engine, if_found, require_ours, selecting
from clawplane.openclaw.values import items, section
from clawplane.schemas.base import Document


async def ensure_network(engine: Engine, namespace: NamespaceRef) -> None:
    name, labels = network_name(namespace), namespace_labels(namespace)
    if await if_found(engine.docker.networks.get(name)) is None:
        try:
            await engine.docker.networks.create(
                {"Name": name, "Driver": "bridge", "CheckDuplicate": True, "Labels": labels}
            )
        except DockerError as error:
            if error.status != 409:  # another Agent's step has just made it
                raise
    require_ours("network", name, section(await (await engine.docker.networks.get(name)).show(), "Labels"), labels)


async def remove_network(engine: Engine, namespace: NamespaceRef) -> None:
    if network := await if_found(engine.docker.networks.get(name := network_name(namespace))):
        require_ours("network", name, section(await network.show(), "Labels"), namespace_labels(namespace))
        await if_found(network.delete())


async def find_volumes(engine: Engine, labels: Mapping[str, str]) -> list[Document]:
    found = items(await engine.docker.volumes.list(filters=selecting(labels)), "Volumes")
    # Podman lists a volume that has any one of the labels.
    return [volume for volume in found if labels.items() <= section(volume, "Labels").items()]


async def remove_container(container: DockerContainer) -> None:
    try:
        await if_found(container.delete(force=True, v=True))
    except DockerError as error:
        if error.status != 409:  # it is removing itself
            raise
        await if_found(container.wait(condition="removed"))


async def remove_labelled(engine: Engine, labels: Mapping[str, str]) -> None:
    for container in await engine.docker.containers.list(all=True, filters=json.dumps(selecting(labels))):
        if labels.items() <= container["Labels"].items():
            await remove_container(container)
    for volume in await find_volumes(engine, labels):
        await if_found(DockerVolume(engine.docker, volume["Name"]).delete())
