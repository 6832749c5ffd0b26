"""The log of a production process: one JSON object a line, of listed fields only."""

import json
import logging
import sys
from functools import lru_cache
from typing import TextIO

import structlog
from structlog.typing import EventDict

from clawplane.control.logs import log
from clawplane.control.plane import system_clock
from clawplane.failures import cause_of
from clawplane.openclaw.logs import redact
from clawplane.schemas.base import format_time

MAX_LENGTH = 512
_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warn": logging.WARNING, "error": logging.ERROR}
_FIELDS = frozenset(
    {
        *("requestId", "method", "route", "status", "durationMs", "elapsedMs", "host", "port", "count", "left"),
        *("workId", "attempt", "operation", "outcome", "code", "cause", "logger"),
        *("installationId", "namespaceId", "agentId", "revisionId", "resourceId", "driverId"),
    }
)


def log_as_json(service: str, level: str = "info", stream: TextIO | None = None) -> None:
    structlog.configure(
        processors=[lambda _, method, event: json_line(service, method, event)],
        wrapper_class=structlog.make_filtering_bound_logger(_LEVELS[level]),
        logger_factory=structlog.WriteLoggerFactory(stream or sys.stdout),
    )
    logging.basicConfig(handlers=[_Libraries()], level=logging.WARNING, force=True)
    logging.captureWarnings(True)


def json_line(service: str, method: str, event: EventDict) -> str:
    line = {
        "severity": "WARN" if method == "warning" else method.upper(),
        "time": format_time(system_clock()),
        "service": service,
        "event": event["event"],
        **{name: value for name, value in event.items() if name in _FIELDS and _is_harmless(value)},
    }
    if "message" in event:  # our own words, without which a refusal to start would say nothing
        line["message"] = redact(event["message"])[:MAX_LENGTH]
    return json.dumps(line, separators=(",", ":"))


def _is_harmless(value: object) -> bool:
    if isinstance(value, str):
        return len(value) <= MAX_LENGTH and _holds_no_credential(value)
    return isinstance(value, int | float)


@lru_cache(maxsize=256)  # routes and methods recur
def _holds_no_credential(text: str) -> bool:
    return redact(text) == text


class _Libraries(logging.Handler):
    """A library's message may quote anything, so only where it came from is kept."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        cause = cause_of(error) if error else f"{record.filename}:{record.lineno}"
        if record.levelno >= logging.ERROR:
            log.error("library.error", logger=record.name, cause=cause)
        else:
            log.warning("library.warning", logger=record.name, cause=cause)
