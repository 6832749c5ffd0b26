"""docs/limits.md gives the figures that the code has."""

import re
from pathlib import Path

from pydantic import TypeAdapter

from clawplane import documents
from clawplane.console import app as console
from clawplane.control import plane
from clawplane.control.agents import model_discovery
from clawplane.control.auth import logins, sessions
from clawplane.control.auth.external import flow
from clawplane.control.channels import directory
from clawplane.control.device_logins import service as device_logins
from clawplane.control.http import connection, route, screening
from clawplane.control.plugins import catalog
from clawplane.control.runtime import chat, logs
from clawplane.control.secrets import trial
from clawplane.control.snapshots import transfer
from clawplane.control.webhooks import service as webhooks
from clawplane.importing import archive as imported
from clawplane.importing import config_files
from clawplane.operator.packs import github, layout
from clawplane.operator.registry import tags
from clawplane.operator.selfconfig import decision, guards
from clawplane.proxy.native_admin import sockets
from clawplane.schemas import base, configurations, deployments, envelope, secrets, workspace
from clawplane.schemas.logs import LogQuery
from clawplane.server.api import ROUTES
from clawplane.snapshots import archive
from clawplane.streams import CHUNK_BYTES

ROOT = Path(__file__).parents[1]
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "minutes": 60, "hours": 3600}
BODIES = {each.action: each.max_body for each in ROUTES}
RATES = {
    "Failed sign-ins": sessions.FAILURES,
    "Failed sign-ins, by address": sessions.ADDRESS_FAILURES,
    "Password changes": sessions.PASSWORD_CHANGES,
    "Starts of `clawplane login`": logins.STARTS,
    "Codes entered for `clawplane login`": logins.APPROVALS,
    "Steps of an external sign-in": flow.STEPS,
    "Model lookups": model_discovery.LOOKUPS,
    "Trials of a model key": trial.TRIALS,
    "Slack directory lookups": directory.LOOKUPS,
    "Plugin lookups": catalog.LOOKUPS,
    "ChatGPT logins": device_logins.STARTS,
    "Webhook pings": webhooks._PINGS,
    "Log reads": logs.READS,
}


def bound(shape, keyword, field=None):
    schema = TypeAdapter(shape).json_schema()
    return (schema["properties"][field] if field else schema)[keyword]


def same(*figures):
    [figure] = set(figures)
    return [figure]


IN_THE_CODE = {
    "A file": [documents.MAX_BYTES],
    "Keys and values in YAML or JSON": [documents.MAX_VALUES],
    "Nesting": [documents.MAX_DEPTH],
    "What YAML's aliases and `<<` expand to": [documents.MAX_EXPANDED_SIZE],
    "JSON that has comments or other JSON5": [documents.MAX_JSON5_CHARACTERS, documents.MAX_JSON5_SEPARATORS],
    "An imported `openclaw.json`, with its includes": [
        documents.MAX_BYTES,
        config_files.MAX_INCLUDES,
        config_files.MAX_INCLUDE_DEPTH,
    ],
    "An imported folder": [imported.MAX_DEPTH],
    "The URL and headers": [connection.MAX_HEAD_BYTES],
    "A body, unless it is listed below": [route.MAX_BODY_BYTES],
    "A body with a workspace file": [BODIES["agents.workspace.files.write"]],
    "A body with a Secret, a new Agent or a provisioning job": same(
        *map(BODIES.get, ["secrets.create", "secrets.update", "agents.create", "agents.provision"])
    ),
    "A body with a Preset, or that describes an upload": same(BODIES["presets.create"], BODIES["snapshots.upload"]),
    "A chat turn": [max(BODIES.values())],
    "Nesting in a body": [screening.MAX_DEPTH],
    "Values in a body": [screening.MAX_VALUES],
    "A key in a body": [screening.MAX_KEY_LENGTH],
    "A name, or a step of a path": same(bound(base.Name, "maxLength"), route.MAX_PARAMETER_LENGTH),
    "A Secret's value": [secrets.MAX_SECRET_BYTES],
    "A workspace file": [workspace.MAX_FILE_BYTES],
    "A Configuration's Secret bindings": [bound(configurations.SecretBindings, "maxProperties")],
    "A page of a list": [
        bound(query, "maximum", "limit") for query in (envelope.PageQuery, deployments.RevisionPageQuery)
    ],
    "A chat reply that is not streamed": [chat.MAX_WHOLE_REPLY_BYTES],
    "A page of logs": [bound(LogQuery, "maximum", "tailLines"), logs.MAX_RECORDS_BYTES],
    "A form of the console": [console.MAX_FORM_BYTES, console.MAX_FORM_FIELDS],
    "A WebSocket frame of the native admin UI": [sockets.MAX_FRAME_BYTES],
    **{what: [rate.uses, rate.seconds] for what, rate in RATES.items()},
    "Log reads at once": [plane.CONCURRENT_LOG_READS],
    "An archive, unless `snapshots.maxGiB` says otherwise": [archive.MAX_BYTES],
    "Its members": [archive.MAX_MEMBERS, archive.MAX_LINKS],
    "A member's path": [archive.MAX_PATH_BYTES, archive.MAX_NAME_BYTES],
    "A member's extended headers": [archive.MAX_EXTENSIONS, archive.MAX_EXTENSION_BYTES],
    "The pace of its source": [CHUNK_BYTES, transfer.STALL_SECONDS, transfer.LONGEST_SECONDS],
    "A skill pack": [layout.MAX_PACK_BYTES, layout.MAX_FILES, layout.MAX_FILE_BYTES, github.PACK_SECONDS],
    "A variable from an agent": [guards.MAX_VALUE_BYTES],
    "A config patch from an agent": [decision._MAX_PATCH_BYTES, decision._MAX_PATCH_DEPTH],
    "All that an agent has added": [decision._MAX_PART_BYTES],
    "A registry's list of tags": [tags.MAX_TAGS, tags.MAX_PAGES, tags.MAX_MEBIBYTES << 20, tags.MAX_SECONDS],
}


def on_the_page():
    """The figures in the second cell of each row, by the words of the first."""
    page = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", (ROOT / "docs/limits.md").read_text()).replace(" a minute", " in 60 s")
    return {
        what: [int(number.replace(",", "")) * UNITS.get(unit, 1) for number, unit in figures]
        for what, limit in re.findall(r"^\| (.*?) \| (.*?) \|", page, re.MULTILINE)
        if (figures := re.findall(r"(\d+(?:,\d{3})*) ?(\w*)", limit))
    }


def test_each_figure_is_the_codes():
    assert on_the_page() == IN_THE_CODE


def test_no_rate_and_no_size_of_body_is_left_out():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))

    assert source.count("= RateLimit(") == len(RATES)
    assert set(BODIES.values()) <= {
        figures[0] for what, figures in on_the_page().items() if re.search("body|turn", what)
    }
