"""The control plane's own log."""

import structlog

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()
