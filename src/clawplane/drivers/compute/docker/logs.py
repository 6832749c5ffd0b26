"""A container's output, which the engine can cut only at whole seconds."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from aiodocker.containers import DockerContainer

from clawplane.drivers.compute.docker.engine import if_found
from clawplane.drivers.compute.hosted.berth import NANOSECONDS, Span


async def read(gateway: DockerContainer, span: Span) -> Sequence[tuple[int, str]]:
    tail = span.limit if span.newest and span.before is None else "all"
    pieces = await if_found(
        gateway.log(stdout=True, stderr=True, timestamps=True, since=span.after // NANOSECONDS, tail=tail)
    )
    stamped = filter(None, map(_stamped, "".join(pieces or ()).split("\n")))
    lines = [line for line in stamped if span.after < line[0] and (span.before is None or line[0] < span.before)]
    return lines[-span.limit :] if span.newest else lines[: span.limit]


def _stamped(line: str) -> tuple[int, str] | None:
    stamp, _, text = line.partition(" ")
    with suppress(ValueError):
        digits = stamp[20:].partition("Z")[0].partition("+")[0].partition("-")[0]
        whole = datetime.fromisoformat(stamp).replace(microsecond=0)
        return int(whole.timestamp()) * NANOSECONDS + (int(digits.ljust(9, "0")) if stamp[19] == "." else 0), text
    return None
