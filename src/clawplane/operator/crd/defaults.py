"""OpenClawClusterDefaults, and how it fills in an instance."""

from typing import Annotated

from clawplane.kube.kinds import Kind
from clawplane.operator.crd.base import Int64, Section, extension
from clawplane.operator.crd.content import RuntimeDeps
from clawplane.operator.crd.images import AgentImage
from clawplane.operator.crd.instance import InstanceSpec
from clawplane.operator.crd.kubernetes import Environment
from clawplane.operator.crd.status import Condition

CLUSTER_DEFAULTS = Kind("openclaw.rocks/v1alpha1", "OpenClawClusterDefaults", "openclawclusterdefaults", optional=True)
SINGLETON = "cluster"


class DefaultsSpec(Section):
    """What every instance gets where its own spec is silent. Only the object named `cluster` counts."""

    registry: str = ""
    """For instances that name none."""
    image: AgentImage = AgentImage()
    """Field by field, for instances that leave it at its default."""
    env: Environment = []
    """Variables for every instance. Its own of the same name beat them."""
    runtime_deps: RuntimeDeps = RuntimeDeps()
    """Tools for every instance, besides its own."""


class DefaultsStatus(Section):
    conditions: Annotated[list[Condition], extension(list_type="map", list_map_keys=["type"])] = []
    """Whether these defaults are in force."""
    observed_generation: Int64 | None = None
    """The generation that this status describes."""


def with_cluster_defaults(spec: InstanceSpec, defaults: DefaultsSpec) -> InstanceSpec:
    own, shared = spec.runtime_deps, defaults.runtime_deps
    tools = {name: getattr(own, name) or getattr(shared, name) for name in RuntimeDeps.model_fields}
    filled = {
        "registry": spec.registry or defaults.registry,
        "image": _image(spec.image, defaults.image),
        "env": list({variable["name"]: variable for variable in (*defaults.env, *spec.env)}.values()),
        "runtime_deps": own.model_copy(update=tools),
    }
    return spec.model_copy(update=filled)


def _image(own: AgentImage, shared: AgentImage) -> AgentImage:
    """The API server writes schema defaults into a stored spec, so a value that equals one counts as unset."""
    fields = AgentImage.model_fields
    unset = {name for name, field in fields.items() if getattr(own, name) in (field.default, "")}
    if not {"tag", "digest"} <= unset:
        unset -= {"tag", "digest"}
    return own.model_copy(update={name: getattr(shared, name) for name in unset})
