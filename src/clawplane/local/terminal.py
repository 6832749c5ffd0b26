"""What `up` tells the person who is watching it."""

import logging
import sys

import structlog
from rich.console import Console
from rich.markup import escape


def say(markup: str) -> None:
    Console(soft_wrap=True, highlight=False).print(markup)


def warn(text: str) -> None:
    Console(stderr=True, soft_wrap=True, highlight=False).print(f"[yellow]Warning:[/] {escape(text)}")


def log_problems_only() -> None:
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("%H:%M:%S", utc=False),
            structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty()),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
