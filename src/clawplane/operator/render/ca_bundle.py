"""Further certificate authorities."""

from clawplane.kube.pods import mount, variables
from clawplane.operator.render.feature import NOTHING, Feature
from clawplane.operator.render.inputs import Instance

_PATH = "/etc/ssl/certs/custom-ca-bundle.crt"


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
