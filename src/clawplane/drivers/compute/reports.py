"""What the report of one of our scripts says of a revision. An agent can write there too, so it is not trusted."""

import json
from collections.abc import Sequence
from contextlib import suppress

from clawplane.contracts import Revision, RevisionFailedError
from clawplane.drivers.compute.failures import bad_credential, failure, invalid_config, no_key_for
from clawplane.openclaw import credentials
from clawplane.openclaw.launcher import config_issues
from clawplane.openclaw.models import primary_model
from clawplane.openclaw.values import dig, section, text
from clawplane.schemas.base import Document

_STATE_FAULTS = {
    "NO_SAVED_STATE": "No state was saved from this image. Roll back without --restore-state.",
    "INSUFFICIENT_DISK": "A new image starts on a copy of the Agent's state, and its disk has no room for one. "
    "Free some space or enlarge the disk, then deploy again.",
    "STATE_COPY_FAILED": "The Agent's state could not be copied for the new image. Check its disk, then deploy again.",
    "NO_STAGED_STATE": "The state that was to be restored is no longer on the Agent's disk. Restore it again.",
    "STATE_TOO_NEW": "A newer Clawplane wrote the Agent's disk. Upgrade Clawplane to run this Agent.",
}


def read_report(content: str | bytes) -> Document:
    with suppress(ValueError, RecursionError):
        return section(json.loads(content))
    return {}


def state_fault(code: str) -> RevisionFailedError:
    return failure("state", _STATE_FAULTS[code], code)


def refused_start(report: Document) -> RevisionFailedError | None:
    if text(report, "state") in _STATE_FAULTS:
        return state_fault(text(report, "state"))
    if provider := text(report, "unresolvedProvider"):
        return no_key_for(provider)
    return None


def failed_check(revision: Revision, report: Document, output: Sequence[str]) -> RevisionFailedError | None:
    if report.get("configValid") is False:  # that often spoils the model's check too, so it comes first
        return invalid_config(revision, config_issues(output))
    model, reply = primary_model(revision.configuration), section(report, "model")
    if not (model and reply):
        return None
    if isinstance(status := dig(reply, "status"), int):
        refusal = credentials.verdict(model, status, text(reply, "content"))
    elif revision.model_proxy_url and text(reply, "unanswered") in ("unreachable", "tls"):
        refusal = credentials.proxy_out_of_reach(revision.model_proxy_url)
    else:
        refusal = credentials.unanswered(model, text(reply, "unanswered"))
    return bad_credential(refusal) if refusal else None
