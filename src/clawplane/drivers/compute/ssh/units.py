"""The systemd units of a revision. No I/O, and no text of a tenant's: that all goes in files that our scripts read."""

import posixpath
import secrets
from collections.abc import Mapping

from clawplane.drivers.compute.hosted.bundle import STOP_SECONDS
from clawplane.drivers.compute.ssh.names import Names
from clawplane.openclaw.config import GATEWAY_ENVIRONMENT
from clawplane.openclaw.transfer import NODE_ARGUMENTS

_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_HOMES = ("/home/", "/root/", "/run/user/")
# Not RestrictSUIDSGID: it blocks openat2, without which OpenClaw cannot lock its state.
_HARDENING = (
    "NoNewPrivileges=true",
    "CapabilityBoundingSet=",
    "PrivateTmp=true",
    "PrivateDevices=true",
    "ProtectSystem=strict",
    "ProtectClock=true",
    "ProtectControlGroups=true",
    "ProtectKernelLogs=true",
    "ProtectKernelModules=true",
    "ProtectKernelTunables=true",
    "RestrictRealtime=true",
    "LockPersonality=true",
    "SystemCallArchitectures=native",
    "UMask=0077",
)


def gateway_unit(names: Names, revision_id: str, port: int) -> str:
    folder, bundle, node = names.folder, names.bundle(revision_id), names.runtime.node_path
    lines = [
        "[Unit]",
        f"Description=OpenClaw Enterprise gateway {names.agent.id}",
        names.unit_header,
        "# Clawplane undoes changes to this file. Put yours in a drop-in: systemctl edit",
        "After=network-online.target",
        "Wants=network-online.target",
        "StartLimitIntervalSec=0",
        "",
        "[Service]",
        "Type=simple",
        f"WorkingDirectory={folder}",
        *_confinement(names, revision_id, home=f"{folder}/home", state=f"{folder}/state"),
        f"Environment=OPENCLAW_GATEWAY_PORT={port}",
        f"ReadWritePaths={folder}",  # whole, since a folder that is named here cannot be moved
        f"ReadOnlyPaths={folder}/revisions",  # or it could write the verdict on its successor
        "ProtectProc=invisible",
        "RemoveIPC=true",
        f"ExecStartPre=+{node} {bundle}/state.mjs gateway",  # as root, since it may have to move `home` and `state`
        f"ExecStart={node} --disable-sigusr1 {bundle}/supervisor.mjs",
        f"SyslogIdentifier={names.log_tag(revision_id)}",
        "SyslogLevelPrefix=false",
        "Restart=always",
        "RestartSec=2",
        "OOMPolicy=continue",  # one greedy command of the agent's is no reason to stop its gateway
        "KillMode=mixed",
        "TimeoutStartSec=infinity",  # copying the state takes as long as it takes
        f"TimeoutStopSec={STOP_SECONDS}",
        "",
        "[Install]",
        "WantedBy=multi-user.target",
    ]
    return "\n".join(lines) + "\n"


def check_arguments(names: Names, revision_id: str) -> list[str]:
    """For `systemd-run`. The check runs as the Agent, on an empty home."""
    settings = [
        *_confinement(names, revision_id, home="/tmp", state="/tmp/state"),
        "RemainAfterExit=true",
    ]
    program = [names.runtime.node_path, f"{names.bundle(revision_id)}/check.mjs", "gateway"]
    return [
        "--quiet",
        f"--unit={names.check_unit(revision_id)}",
        *(f"--property={each}" for each in settings),
        *program,
    ]


def transfer_arguments(names: Names, binds: Mapping[str, str]) -> list[str]:
    """For `systemd-run`. It reads or stages the state as the Agent, with no network and no Secret."""
    settings = [
        f"User={names.user}",
        f"ReadWritePaths={names.folder}",
        *(f"BindPaths={source}:{target}" for source, target in binds.items()),
        "RestrictAddressFamilies=AF_UNIX",
        *_hardening(names),
    ]
    return [
        *("--quiet", "--pipe", "--collect"),
        f"--unit={names.check_prefix}transfer-{secrets.token_hex(4)}",  # deleting the Agent ends all with that prefix
        *(f"--property={each}" for each in settings),
        names.runtime.node_path,
        *NODE_ARGUMENTS,
    ]


def _confinement(names: Names, revision_id: str, *, home: str, state: str) -> list[str]:
    runtime, bundle = names.runtime, names.bundle(revision_id)
    environment = GATEWAY_ENVIRONMENT | {
        "HOME": home,
        "PATH": f"{posixpath.dirname(runtime.node_path)}:{_SYSTEM_PATH}",
        "OPENCLAW_STATE_DIR": state,
        "OPENCLAW_CONFIG_PATH": f"{bundle}/openclaw.json",
    }
    return [
        f"User={names.user}",
        *(f"Environment={name}={value}" for name, value in environment.items()),
        f"EnvironmentFile=-{names.folder}/env",
        f"StandardInput=file:{bundle}/secrets.json",  # systemd opens it, so it can be root's alone
        f"ReadWritePaths={bundle}/run",
        *_hardening(names),
    ]


def _hardening(names: Names) -> list[str]:
    needed = names.folder, names.runtime.node_path, names.runtime.openclaw_path
    return [f"ProtectHome={'read-only' if any(path.startswith(_HOMES) for path in needed) else 'true'}", *_HARDENING]
