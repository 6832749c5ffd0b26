"""The agent's volume, and the claims of an instance."""

from clawplane.kube.kinds import CLAIM
from clawplane.kube.pods import mount, present, restricted, scratch
from clawplane.kube.values import quantity
from clawplane.operator.render.containers import agent_user, container, gateway_resources
from clawplane.operator.render.feature import HOME, STATE, Feature
from clawplane.operator.render.inputs import PREFIX, Instance
from clawplane.schemas.base import Document


def storage(instance: Instance) -> Feature:
    folders = [mount("data", f"{HOME}/{name}", sub_path=name) for name in (".local", ".cache", ".config")]
    return Feature(
        init_containers=[_fix_ownership(instance)] if instance.spec.storage.fix_ownership else [],
        volumes=[*([] if claim_templates(instance) else [volume("data", data_claim_name(instance))]), scratch("tmp")],
        mounts=[mount("data", STATE), *folders, mount("tmp", "/tmp")],
    )


def volume(name: str, claim: str, **scratch_settings: str) -> Document:
    return {"name": name, "persistentVolumeClaim": {"claimName": claim}} if claim else scratch(name, **scratch_settings)


def data_claim_name(instance: Instance) -> str:
    """Empty if there is none, or one for each replica."""
    persistence = instance.spec.storage.persistence
    if not persistence.enabled or instance.spec.availability.auto_scaling.enabled:
        return ""
    return persistence.existing_claim or f"{instance.name}-data"


def data_claims(instance: Instance) -> list[Document]:
    persistence, name = instance.spec.storage.persistence, data_claim_name(instance)
    if not name or persistence.existing_claim:
        return []
    claim = instance.child(CLAIM, name, annotations={PREFIX + "backup-enabled": "true"}, spec=_data_spec(instance))
    claim["metadata"].pop("ownerReferences", None)  # with no owner, no kind of deletion can take it along
    return [claim]


def claim_templates(instance: Instance) -> list[Document]:
    if not (instance.spec.storage.persistence.enabled and instance.spec.availability.auto_scaling.enabled):
        return []
    spec = _data_spec(instance) | {"volumeMode": "Filesystem"}
    return [CLAIM.document({"name": "data", "labels": instance.labels}, spec=spec)]


def claim_spec(size: str, default_size: str, storage_class: str, access_modes: list[str]) -> Document:
    return present(
        accessModes=access_modes or ["ReadWriteOnce"],
        resources={"requests": {"storage": size if quantity(size) else default_size}},
        storageClassName=storage_class,
    )


def _data_spec(instance: Instance) -> Document:
    persistence = instance.spec.storage.persistence
    return claim_spec(persistence.size, "10Gi", persistence.storage_class, persistence.access_modes)


def _fix_ownership(instance: Instance) -> Document:
    owner = f"{agent_user(instance)}:{instance.spec.security.pod_security_context.fs_group}"
    return container(
        instance,
        "init-data-owner",
        instance.spec.image,
        command=["chown", owner, "/data"],
        volumeMounts=[mount("data", "/data")],
        resources=gateway_resources(instance),
        securityContext=restricted(non_root=False, user=0) | {"capabilities": {"drop": ["ALL"], "add": ["CHOWN"]}},
    )
