"""The operator as a program: its log, its signals and the ways in which it ends."""

import asyncio
import gc
import logging
import signal
import sys

import structlog
import uvloop

from clawplane.kube.api import CredentialsError
from clawplane.kube.lease import LeaseLostError
from clawplane.kube.values import is_object_name
from clawplane.operator.process import Settings, run
from clawplane.operator.telemetry.serving import AddressError

_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warn": logging.WARNING, "error": logging.ERROR}


class StartError(Exception):
    """One line for the person who started the operator."""


def main(settings: Settings, level: str, *, json_lines: bool) -> None:
    if not all(map(is_object_name, settings.namespaces)):
        raise StartError("--watch-namespaces must be names of namespaces, with commas between them.")
    _configure_log(level.lower(), json_lines)
    gc.freeze()
    gc.set_threshold(20_000)  # replies are trees, which need no collector, and one alone would set it off
    try:
        uvloop.run(_until_signalled(settings))
    except* (AddressError, CredentialsError, LeaseLostError) as errors:
        raise StartError(errors.exceptions[0]) from None


async def _until_signalled(settings: Settings) -> None:
    operator = asyncio.create_task(run(settings))
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, operator.cancel)
    await asyncio.wait([operator])
    if not operator.cancelled():
        operator.result()


def _configure_log(level: str, json_lines: bool) -> None:
    threshold = logging.DEBUG if level.isdecimal() else (_LEVELS | {"panic": logging.CRITICAL}).get(level)
    if threshold is None:
        raise StartError(f"--zap-log-level must be a number, or one of {', '.join(_LEVELS)}.")
    logging.getLogger("kubernetes_asyncio").setLevel(logging.CRITICAL)  # it may quote a credential plugin's output
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso"),
            structlog.processors.JSONRenderer() if json_lines else structlog.dev.ConsoleRenderer(colors=False),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(threshold),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
