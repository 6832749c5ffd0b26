"""Further certificate authorities."""

from pathlib import PurePosixPath

from clawplane.kube.pods import mount, present, variables
from clawplane.operator.render.containers import environment
from clawplane.operator.render.feature import NOTHING, Feature
from clawplane.operator.render.inputs import Instance
from clawplane.schemas.base import Document

_PATH = "/etc/ssl/certs/custom-ca-bundle.crt"  # a Go program, such as Ollama or rclone, trusts every file there


def ca_bundle(instance: Instance, variable: str = "NODE_EXTRA_CA_CERTS") -> Feature:
    bundle = instance.spec.security.ca_bundle
    if bundle is None or not (bundle.config_map_name or bundle.secret_name):
        return NOTHING
    source = (
        {"configMap": {"name": bundle.config_map_name}}
        if bundle.config_map_name
        else {"secret": {"secretName": bundle.secret_name}}
    )
    return Feature(
        volumes=[{"name": "ca-bundle", **source}],
        mounts=[mount("ca-bundle", _PATH, sub_path=bundle.key or "ca-bundle.crt", read_only=True)],
        environment=variables(**{variable: _PATH}),
    )


def with_authorities(instance: Instance, container: Document) -> Document:
    """A container that has a mount of its own there is left alone, as ours could keep it from starting."""
    bundle, mounts = ca_bundle(instance), container.get("volumeMounts") or []
    taken = any(PurePosixPath(_PATH).is_relative_to(each.get("mountPath", "")) for each in mounts)
    if bundle is NOTHING or taken or instance.edition < 2:
        return container
    named = [] if container.get("envFrom") else bundle.environment  # it would hide one that comes from there
    return container | present(volumeMounts=mounts + bundle.mounts, env=environment(named, container.get("env") or ()))
