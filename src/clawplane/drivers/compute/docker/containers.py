"""What an Agent's containers, volumes and network are called, and how they are made. No I/O."""

import re
from dataclasses import dataclass

from clawplane.contracts import AgentRef, NamespaceRef
from clawplane.drivers.cluster import digest
from clawplane.drivers.compute.docker.options import DockerOptions
from clawplane.drivers.compute.hosted.bundle import STOP_SECONDS
from clawplane.openclaw.config import GATEWAY_ENVIRONMENT
from clawplane.openclaw.launcher import STATE_FOLDER
from clawplane.openclaw.transfer import NODE_ARGUMENTS
from clawplane.schemas.base import Document

DRIVER_ID = "compute-docker-development"
OPENCLAW_IMAGE = "ghcr.io/openclaw/openclaw"

UID = 1000
DISK = "/home"
"""Where the Agent's volume goes, so that its live state is at the home that OpenClaw's image has."""
HOME = f"{DISK}/node"
STATE = f"{HOME}/{STATE_FOLDER}"
BUNDLE = "/etc/clawplane"
PORT = 8080

_PREFIX = "org.openclaw.enterprise"
REVISION, ROLE = f"{_PREFIX}.revision-id", f"{_PREFIX}.role"
IMAGE_NAME, IMAGE_ID = "dev.clawplane.image", "dev.clawplane.image-id"

_CPU_PERIOD = 100_000


def network_name(namespace: NamespaceRef) -> str:
    slug = re.sub(r"[^a-z0-9]+", "-", namespace.id.lower()).strip("-")
    return f"oce-{slug[:46]}-{digest(namespace.id, 12)}"


def namespace_labels(namespace: NamespaceRef) -> dict[str, str]:
    return {
        f"{_PREFIX}.managed": "true",
        f"{_PREFIX}.compute-driver": DRIVER_ID,
        f"{_PREFIX}.namespace-id": namespace.id,
    }


@dataclass(frozen=True)
class Names:
    agent: AgentRef

    def of(self, role: str, revision_id: str | None = None) -> str:
        """`role` is gateway, check, claim or transfer for a container, and state or bundle for a volume."""
        name = f"oce-{digest(self.agent.namespace.id, 12)}-{role}-{digest(self.agent.id, 12)}"
        return f"{name}-rev-{digest(revision_id, 12)}" if revision_id else name

    def labels(self, role: str | None = None, revision_id: str | None = None) -> dict[str, str]:
        own = {f"{_PREFIX}.agent-id": self.agent.id, ROLE: role, REVISION: revision_id}
        return namespace_labels(self.agent.namespace) | {name: value for name, value in own.items() if value}


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    names: Names
    revision_id: str
    image_id: str
    image_name: str
    options: DockerOptions
    is_podman: bool

    def gateway(self) -> Document:
        # `exec`, so that the supervisor gets the container's signals.
        script = f"node {BUNDLE}/state.mjs gateway && exec node --disable-sigusr1 {BUNDLE}/supervisor.mjs"
        container = self._container("gateway", ["sh", "-c", script], home=HOME)
        # After a reboot, Podman starts only those that say `always`.
        container["HostConfig"] |= {"RestartPolicy": {"Name": "always" if self.is_podman else "unless-stopped"}}
        container["HostConfig"]["Mounts"].append(_mount(self.names.of("state"), DISK))
        return container | {"WorkingDir": DISK, "StopTimeout": STOP_SECONDS}

    def check(self) -> Document:
        """The gateway's settings, tried on an empty home. Afterwards it stays, as the way into the bundle."""
        return self._container("check", ["node", f"{BUNDLE}/check.mjs", "gateway"], home="/tmp")

    def claim(self) -> Document:
        """Gives a new volume, which is root's, to the Agent's user."""
        container = self._container("claim", ["chown", f"{UID}:{UID}", DISK], home="/tmp")
        own = {"Mounts": [_mount(self.names.of("state"), DISK)], "CapAdd": ["CHOWN"], "NetworkMode": "none"}
        return container | {"User": "0:0", "HostConfig": container["HostConfig"] | own}

    def transfer(self) -> Document:
        """Reads or stages the state, whether or not the gateway runs. It goes when its input is closed."""
        container = self._container("transfer", ["node", *NODE_ARGUMENTS], home="/tmp")
        own = {
            "Mounts": [_mount(self.names.of("state"), DISK)],
            "NetworkMode": "none",
            "ExtraHosts": [],
            "AutoRemove": True,
            "LogConfig": {"Type": "none"},  # its output is the state
        }
        streams = dict.fromkeys(("OpenStdin", "StdinOnce", "AttachStdin", "AttachStdout"), True)
        return container | streams | {"WorkingDir": "/", "HostConfig": container["HostConfig"] | own}

    def _container(self, role: str, command: list[str], *, home: str) -> Document:
        options = self.options
        environment = GATEWAY_ENVIRONMENT | {
            "HOME": home,
            "OPENCLAW_STATE_DIR": f"{home}/{STATE_FOLDER}",
            "OPENCLAW_CONFIG_PATH": f"{BUNDLE}/openclaw.json",
            "OPENCLAW_GATEWAY_PORT": str(PORT),
        }
        return {
            "Image": self.image_id,
            "Entrypoint": command[:1],
            "Cmd": command[1:],
            "User": f"{UID}:{UID}",
            # OpenClaw's leases name their host, and one left by another name would block the next start.
            "Hostname": f"gateway-{digest(self.names.agent.id, 12)}",
            "Env": [f"{name}={value}" for name, value in environment.items()],
            "Labels": self.names.labels(role, self.revision_id) | {IMAGE_NAME: self.image_name},
            "Healthcheck": {"Test": ["NONE"]},  # the image's own asks at another port; the supervisor watches
            "HostConfig": {
                "Init": True,
                "NetworkMode": network_name(self.names.agent.namespace),
                # Podman adds this name itself, and its older releases refuse `host-gateway`.
                "ExtraHosts": [] if self.is_podman else ["host.docker.internal:host-gateway"],
                "Mounts": [_mount(self.names.of("bundle", self.revision_id), BUNDLE)],
                "Tmpfs": {"/tmp": "rw,exec,nosuid,nodev,size=1g,mode=1777"},
                "LogConfig": self._log(),
                "ReadonlyRootfs": True,
                "CapDrop": ["ALL"],
                "SecurityOpt": ["no-new-privileges"],
                "Memory": options.memory_bytes,
                "MemorySwap": options.memory_bytes,
                "CpuPeriod": _CPU_PERIOD,
                "CpuQuota": round(options.cpus * _CPU_PERIOD),
                "PidsLimit": options.processes,
            },
        }

    def _log(self) -> Document:
        if address := self.options.logging_address:
            kept = {"cache-max-size": "2m", "cache-max-file": "2"}
            return {"Type": "fluentd", "Config": {"fluentd-address": address, "fluentd-async": "true", **kept}}
        return {"Type": "json-file", "Config": {"max-size": "2m"} | ({} if self.is_podman else {"max-file": "2"})}


def _mount(volume: str, target: str) -> Document:
    return {"Type": "volume", "Source": volume, "Target": target, "VolumeOptions": {"NoCopy": True}}
