"""A revision's bundle: its config, the scripts that run it, and their plan.

The machine keeps it as it was first written, so a new Clawplane reaches an Agent only through a deploy.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from clawplane.contracts import Launch, Revision
from clawplane.drivers.compute.bundles import blanks, planned, scripts
from clawplane.drivers.compute.embedded import secret_variables
from clawplane.drivers.compute.hosted.berth import FOOTING, HEIR, Place
from clawplane.drivers.compute.plugins import plugin_plan
from clawplane.drivers.compute.timings import DRAIN_SECONDS, HUNG_SECONDS, START_SECONDS
from clawplane.drivers.compute.transfers import staged_plan
from clawplane.openclaw.config import LOOPBACK_GATEWAY, effective_config, is_reserved_variable, own_variables
from clawplane.openclaw.credentials import probe_for
from clawplane.openclaw.launcher import require_lasting_workspace, workspace_of
from clawplane.openclaw.models import key_variable
from clawplane.openclaw.reload import footing_of
from clawplane.openclaw.values import variables_in
from clawplane.schemas.base import Document

STOP_SECONDS = DRAIN_SECONDS + 5  # after which the machine kills the gateway

_MAX_LINE_BYTES = 16_000  # Docker cuts a line at 16 KiB, and journald at 48


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What is known of a revision's surroundings without asking the machine."""

    home: str
    state: str
    auth_mode: Literal["token", "password"] = "token"
    has_ambient_variables: bool = False
    """The machine's operator may give the gateway variables that we never see."""


def gateway_config(revision: Revision, setting: Setting) -> Document:
    """Raises `ConfigError`."""
    require_lasting_workspace(revision.configuration, setting.home, setting.state)
    gateway = LOOPBACK_GATEWAY | {"auth": LOOPBACK_GATEWAY["auth"] | {"mode": setting.auth_mode}}
    return effective_config(revision.configuration, gateway, has_model_key=revision.auth_method == "api_key")


def bundle(
    revision: Revision, launch: Launch, setting: Setting, place: Place, hook_variables: Mapping[str, str]
) -> dict[str, str]:
    """By file name. Raises `CredentialError`."""
    config, key = gateway_config(revision, setting), key_variable(revision.configuration)
    own, secrets = own_variables(config), secret_variables(revision, launch)
    if setting.has_ambient_variables:
        secrets |= {name for name in (key, *variables_in(config)) if not (name in own or is_reserved_variable(name))}
    own_plan = {
        "revision": revision.id,
        "predecessor": launch.predecessor and launch.predecessor.id,
        "restoreState": launch.restore_state,
        **staged_plan(launch),
        "probe": planned(probe_for(config, own | blanks(secrets))),
        "reportPath": f"{place.bundle}/run/report.json",
    }
    plan = place.details | {
        "openclaw": place.openclaw,
        "port": place.port,
        "authMode": setting.auth_mode,
        "workspace": workspace_of(revision.configuration, setting.home, setting.state),
        "environment": dict(hook_variables),
        "secretVariables": sorted(secrets),
        "keyVariable": key,
        "reportsOutput": True,
        "maxLineBytes": _MAX_LINE_BYTES,
        "seconds": {"start": START_SECONDS, "hung": HUNG_SECONDS},
        **plugin_plan(revision, launch),
    }
    programs = scripts(Path(__file__).with_name("scripts"))
    # What a hook gives is for one revision's workload alone.
    footing = footing_of(config, [plan, programs, place.surroundings, revision.id if hook_variables else None])
    documents = {"openclaw.json": config, "plan.json": plan | own_plan, FOOTING: asdict(footing)}
    files = {name: json.dumps(document, indent=1) for name, document in documents.items()}
    return {**files, **programs, **place.files, HEIR: ""}
