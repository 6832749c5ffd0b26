"""The user's own containers and volumes, which pass through."""

from clawplane.kube.pods import present
from clawplane.operator.render.containers import environment
from clawplane.operator.render.feature import Feature
from clawplane.operator.render.inputs import Instance
from clawplane.schemas.base import Document


def user_containers(instance: Instance) -> Feature:
    spec = instance.spec
    return Feature(
        init_containers=[_appliable(container) for container in spec.init_containers],
        containers=[_appliable(container) for container in spec.sidecars],
        volumes=spec.sidecar_volumes + spec.extra_volumes,
        mounts=spec.extra_volume_mounts,
    )


def _appliable(container: Document) -> Document:
    return container | present(env=environment(container.get("env") or ()))
