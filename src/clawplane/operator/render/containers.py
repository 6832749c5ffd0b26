"""What the generated containers have in common."""

from collections.abc import Iterable, Sequence

from clawplane.kube.pods import mount, present, restricted, variables
from clawplane.kube.values import quantity
from clawplane.operator.crd.images import Image, Resources
from clawplane.operator.render.feature import SCRIPTS
from clawplane.operator.render.images import image_of
from clawplane.operator.render.inputs import Instance
from clawplane.schemas.base import Document

Range = tuple[str, str]
"""A request and a limit."""

SCRATCH_HOME = variables(HOME="/tmp")

_MAX_VARIABLE_LENGTH = 4096


def container(instance: Instance, name: str, image: Image, **fields: object) -> Document:
    on_agent_image = image is instance.spec.image
    return present(
        name=name,
        image=image_of(instance, image),
        imagePullPolicy=instance.spec.image.pull_policy if on_agent_image else "IfNotPresent",
        terminationMessagePolicy="FallbackToLogsOnError",  # so that a condition can say why it failed
        **fields,
    )


def setup_step(
    instance: Instance,
    name: str,
    image: Image,
    command: Sequence[str],
    *,
    writable_root: bool = False,
    **fields: object,
) -> Document:
    """An init container that writes the agent's files. It runs alone, so the gateway's resources cost nothing more."""
    security = as_agent(instance, writable_root=writable_root)
    return container(
        instance,
        name,
        image,
        command=[*command],
        resources=gateway_resources(instance),
        securityContext=security,
        **fields,
    )


def as_agent(instance: Instance, *, writable_root: bool = False) -> Document:
    pod, own = instance.spec.security.pod_security_context, instance.spec.security.container_security_context
    non_root = pod.run_as_non_root if own.run_as_non_root is None else own.run_as_non_root
    return restricted(writable_root=writable_root, non_root=non_root, user=own.run_as_user)


def agent_user(instance: Instance) -> int:
    pod, own = instance.spec.security.pod_security_context, instance.spec.security.container_security_context
    return pod.run_as_user if own.run_as_user is None else own.run_as_user


def as_pod_user(instance: Instance) -> Document:
    return restricted(non_root=instance.spec.security.pod_security_context.run_as_non_root)


def gateway_resources(instance: Instance) -> Document:
    return resources(instance.spec.resources, cpu=("500m", "2000m"), memory=("1Gi", "4Gi"))


def resources(chosen: Resources, *, cpu: Range, memory: Range) -> Document:
    cpu = _range(chosen.requests.cpu, chosen.limits.cpu, cpu)
    memory = _range(chosen.requests.memory, chosen.limits.memory, memory)
    return {"requests": {"cpu": cpu[0], "memory": memory[0]}, "limits": {"cpu": cpu[1], "memory": memory[1]}}


def _range(request: str, limit: str, default: Range) -> Range:
    """Each end falls back by itself, and a default gives way where it would put the request above the limit."""
    low, high = amount(request, default[0]), amount(limit, default[1])
    if (quantity(low) or 0) <= (quantity(high) or 0):
        return low, high
    return (high, high) if high == limit else (low, low)


def amount(chosen: str, default: str) -> str:
    return default if quantity(chosen) is None else chosen


def script(name: str) -> Document:
    """Mounts one script, for a container that has no business with the config beside it."""
    return mount("config", f"{SCRIPTS}/{name}", sub_path=name, read_only=True)


def environment(generated: Iterable[Document], chosen: Iterable[Document] = ()) -> list[Document]:
    """One entry for each name, as an apply demands. The last wins, and may build on the one before: `$(PATH):/x`."""
    by_name: dict[str, Document] = {}
    for variable in (*generated, *chosen):
        name = variable["name"]
        earlier, value = by_name.get(name, {}).get("value"), variable.get("value", "")
        if earlier is not None and len(earlier) * value.count(f"$({name})") < _MAX_VARIABLE_LENGTH and value:
            variable = variable | {"value": value.replace(f"$({name})", earlier)}
        if "$(" in value:  # it can refer only to those before it
            by_name.pop(name, None)
        by_name[name] = variable
    return list(by_name.values())


def after_the_gateway(shell: str, while_it_listens: str) -> Document:
    """Keeps a sidecar up while the gateway finishes the turns that need it."""
    return {"preStop": {"exec": {"command": [shell, "-c", f"while {while_it_listens} 2>/dev/null; do sleep 1; done"]}}}
