"""The Jobs that move an agent's data, and the CronJob that does so on a schedule. Nothing here calls a server."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from clawplane.kube.kinds import CRON_JOB, JOB, SECRET
from clawplane.kube.pods import from_secret, literal, mount, present, restricted, scratch, variables
from clawplane.operator.lifecycle.bucket import KEYS, SECRET_NAME, Bucket
from clawplane.operator.lifecycle.paths import TENANT_LABEL
from clawplane.operator.render.ca_bundle import ca_bundle
from clawplane.operator.render.containers import agent_user, container
from clawplane.operator.render.inputs import JOB_INSTANCE_LABEL, JOB_TYPE_LABEL, MANAGED_BY, Instance, digest
from clawplane.operator.render.pod import pull_secrets
from clawplane.operator.render.storage import volume
from clawplane.schemas.base import Document

PERIODIC = "periodic-backup"

_HOPELESS = 3  # the scripts' status for what another try cannot mend
_FOLDERS = variables(DATA="/data", STAGING="/staging", REPORT="/dev/termination-log", HOME="/tmp")
_RESOURCES = {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}


@dataclass(frozen=True)
class Replica:
    """One of an instance's volumes. Only an autoscaled instance has more than the first."""

    claim: str
    ordinal: int = 0

    def path(self, first: str) -> str:
        return f"{first.removesuffix('/')}-replica-{self.ordinal}" if self.ordinal else first.removesuffix("/")


@dataclass(frozen=True)
class Task:
    type: str
    script: str
    path: str
    replica: Replica | None = None
    settings: dict[str, str] = field(default_factory=dict)
    seconds: int = 6 * 3600
    occasion: str = ""
    """What tells it from an earlier task with the same path."""

    def name(self, instance: Instance) -> str:
        ordinal = f"-{self.replica.ordinal}" if self.replica and self.replica.ordinal else ""
        suffix, longest = ("-backup-periodic", 52) if self.type == PERIODIC else (f"-{self.type}", 63)
        room = longest - len(suffix + ordinal)
        stem = (
            instance.name if len(instance.name) <= room else f"{instance.name[: room - 7]}-{digest(instance.name)[:6]}"
        )
        return stem + suffix + ordinal


@dataclass(frozen=True)
class Workshop:
    """What every Job of an instance is made with."""

    instance: Instance
    tenant: str
    bucket: Bucket
    image: str

    def job(self, task: Task, key_secret: str) -> Document:
        return JOB.document(self._metadata(task.name(self.instance), task), spec=self._job_spec(task, key_secret))

    def cron_job(self, task: Task, *, paused: bool) -> Document:
        settings, job = self.instance.spec.backup, self._job_spec(task, self.key_secret)
        del job["ttlSecondsAfterFinished"]  # the history limits decide
        spec = {
            "schedule": settings.schedule,
            "suspend": paused,
            "concurrencyPolicy": "Forbid",
            "startingDeadlineSeconds": 600,
            "successfulJobsHistoryLimit": settings.history_limit,
            "failedJobsHistoryLimit": settings.failed_history_limit,
            "jobTemplate": {"metadata": {"labels": self._labels(task)}, "spec": job},
        }
        return CRON_JOB.document(self._metadata(task.name(self.instance), task), spec=spec)

    @property
    def key_secret(self) -> str:
        return f"{self.instance.name}-s3-credentials" if self.bucket.keys_to_copy else SECRET_NAME

    def copied_keys(self, name: str) -> Document:
        return SECRET.document(self._metadata(name, None), type="Opaque", data=dict(self.bucket.keys_to_copy))

    def _labels(self, task: Task | None) -> dict[str, str]:
        """Not the instance's own, or its Service and its NetworkPolicy would take these pods for the agent's."""
        kind = {TENANT_LABEL: self.tenant, JOB_TYPE_LABEL: task.type} if task else {}
        return MANAGED_BY | {JOB_INSTANCE_LABEL: self.instance.name} | kind

    def _metadata(self, name: str, task: Task | None) -> Document:
        instance = self.instance
        return present(
            name=name, namespace=instance.namespace, labels=self._labels(task), ownerReferences=instance.ownership
        )

    def _job_spec(self, task: Task, key_secret: str) -> Document:
        hopeless = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [_HOPELESS]}}
        return {
            "backoffLimit": 3 if task.replica else 1,
            "activeDeadlineSeconds": task.seconds,
            "ttlSecondsAfterFinished": 86400,
            "podFailurePolicy": {"rules": [hopeless]},
            "template": {"metadata": {"labels": self._labels(task)}, "spec": self._pod(task, key_secret)},
        }

    def _pod(self, task: Task, key_secret: str) -> Document:
        spec, authorities, live = self.instance.spec, ca_bundle(self.instance), task.type == PERIODIC
        data = [volume("data", task.replica.claim)] if task.replica else []
        mounts = [*(mount("data", "/data") for _ in data), mount("staging", "/staging"), mount("tmp", "/tmp")]
        mounts += authorities.mounts
        path = task.replica.path(task.path) if task.replica else task.path.removesuffix("/")
        keys = [from_secret(f"RCLONE_{key}", key_secret, key) for key in KEYS if self.bucket.has_keys]
        hardened = {"resources": _RESOURCES, "securityContext": restricted(non_root=agent_user(self.instance) != 0)}
        rclone = {
            "name": "rclone",
            "image": self.image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["sh", "-c", literal(_script("common.sh") + _script(task.script))],
            "env": _FOLDERS + variables(**self.bucket.settings, **task.settings, BACKUP_PATH=path) + keys,
            "volumeMounts": mounts,
        }
        # The agent is writing, so its databases are copied first, by a container that has no keys.
        command = ["node", "--input-type=module", "-e", literal(_script("snapshot.mjs"))]
        snapshot = container(self.instance, "snapshot", spec.image, command=command, env=_FOLDERS, volumeMounts=mounts)
        return present(
            restartPolicy="Never",  # a pod that has failed then stays, and says why
            terminationGracePeriodSeconds=2,  # the scripts may be killed at any point
            serviceAccountName=spec.backup.service_account_name,
            automountServiceAccountToken=False,
            enableServiceLinks=False,
            securityContext=self._identity(live=live),
            imagePullSecrets=pull_secrets(self.instance),
            initContainers=[snapshot | hardened] if live else [],
            containers=[rclone | hardened],
            volumes=[*data, scratch("staging"), scratch("tmp"), *authorities.volumes],
            nodeSelector=spec.availability.node_selector,
            tolerations=spec.availability.tolerations,
            affinity=self._beside_the_agent(task.replica.ordinal) if live and task.replica else None,
        )

    def _identity(self, *, live: bool) -> Document:
        """With an fsGroup, the kubelet would change the modes of the files under the running agent."""
        pod, user = self.instance.spec.security.pod_security_context, agent_user(self.instance)
        group = (
            {"supplementalGroups": [pod.fs_group]}
            if live
            else {"fsGroup": pod.fs_group, "fsGroupChangePolicy": "OnRootMismatch"}
        )
        return {"runAsUser": user, "runAsGroup": pod.run_as_group, "runAsNonRoot": user != 0} | group

    def _beside_the_agent(self, ordinal: int) -> Document:
        """SQLite's locks hold only within one node, and so does a ReadWriteOnce volume."""
        agent = self.instance.selector | {"statefulset.kubernetes.io/pod-name": f"{self.instance.name}-{ordinal}"}
        term = {"labelSelector": {"matchLabels": agent}, "topologyKey": "kubernetes.io/hostname"}
        return {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


@cache
def _script(name: str) -> str:
    """It travels in the Job, which may outlive every other object of the instance."""
    return (Path(__file__).parent / "scripts" / name).read_text(encoding="utf-8")
