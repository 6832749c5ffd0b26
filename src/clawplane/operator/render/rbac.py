"""The pod's identity, and its rights in the cluster."""

from clawplane.kube.kinds import ROLE, ROLE_BINDING, SERVICE_ACCOUNT
from clawplane.kube.pods import present, variables
from clawplane.operator.crd.instance import INSTANCE
from clawplane.operator.crd.selfconfig import SELF_CONFIG
from clawplane.operator.render.feature import NOTHING, Feature
from clawplane.operator.render.inputs import Instance
from clawplane.operator.render.secrets import token_secret_name
from clawplane.operator.render.tailscale import key_secret_name
from clawplane.schemas.base import Document


def account_name(instance: Instance) -> str:
    return instance.spec.security.rbac.service_account_name or instance.name


def self_configuration(instance: Instance) -> Feature:
    if not instance.spec.self_configure.enabled:
        return NOTHING
    from_environment = {source.get("secretRef", {}).get("name", "") for source in instance.spec.env_from}
    secrets = sorted({token_secret_name(instance), key_secret_name(instance), *from_environment} - {""})
    return Feature(
        environment=variables(OPENCLAW_INSTANCE_NAME=instance.name, OPENCLAW_NAMESPACE=instance.namespace),
        rules=[
            _rule("openclaw.rocks", INSTANCE.plural, ["get"], [instance.name]),
            _rule("openclaw.rocks", SELF_CONFIG.plural, ["create", "get", "list"]),
            _rule("", "secrets", ["get"], secrets),
        ],
    )


def rbac_objects(instance: Instance, features: Feature) -> list[Document]:
    settings, account = instance.spec.security.rbac, account_name(instance)
    if not settings.create_service_account:
        return []
    rules = [
        _rule("", "configmaps", ["get", "watch"], [instance.config_map_name("config")]),
        *features.rules,
        *(rule.model_dump(include=set(type(rule).model_fields)) for rule in settings.additional_rules),
    ]
    return [
        instance.child(
            SERVICE_ACCOUNT,
            account,
            annotations=settings.service_account_annotations,
            automountServiceAccountToken=bool(features.rules),
        ),
        instance.child(ROLE, rules=rules),
        instance.child(
            ROLE_BINDING,
            roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": ROLE.name, "name": instance.name},
            subjects=[{"kind": SERVICE_ACCOUNT.name, "name": account, "namespace": instance.namespace}],
        ),
    ]


def _rule(group: str, resource: str, verbs: list[str], names: list[str] | None = None) -> Document:
    return present(apiGroups=[group], resources=[resource], resourceNames=names, verbs=verbs)
