"""A berth is one Agent's place on a machine: its state, a folder for each revision, and at most one workload.

A revision's folder holds its bundle, its Secrets, its stage, and `run/`, where our scripts report.
"""

from collections.abc import AsyncGenerator, AsyncIterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from pydantic import BaseModel, Field, ValidationError

from clawplane.contracts import Revision
from clawplane.openclaw.pipes import Pipe
from clawplane.schemas.base import Document

MAX_REPORT_BYTES = 256 * 1024
NANOSECONDS = 10**9
# Beside the reports, but the Agent can only read them.
FOOTING, HEIR = "run/footing.json", "run/heir.json"

Stage = Literal["new", "trial", "settled", "resumed"]
"""A revision is on trial from when it passes its checks until it has served. Only then can it fail.

One that has settled is seen as resumed if the machine has something to note when it serves again.
"""


@dataclass(frozen=True, kw_only=True)
class Place:
    """Where a revision's scripts find things, as they see the machine."""

    bundle: str
    openclaw: str
    port: int
    details: Document
    """Further entries of the plan."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Further files of the bundle."""
    surroundings: Document
    """What else a start takes from the machine, such as its image. It is the same for two revisions on the same."""


class Heir(BaseModel, frozen=True, cache_strings="keys"):
    """A revision whose config has taken the place of another's, in that one's folder. See `heirs.py`."""

    format: Literal[1] = 1
    revision: str
    former: str | None
    """The revision that it replaces, until the gateway has confirmed the change."""
    since: float
    config: str
    """Its digest."""
    variables: dict[str, str] = Field(repr=False)
    """The supervisor passes these on to the gateway."""


def read_heir(content: str | bytes) -> Heir | None:
    with suppress(ValidationError):
        return Heir.model_validate_json(content)
    return None


@dataclass(frozen=True, kw_only=True)
class Run:
    state: Literal["running", "stopping", "down"]
    restarts: int = 0


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """One revision, as the machine has it now."""

    stage: Stage = "new"
    furnished: bool = False
    """Whether its bundle is there, whole."""
    check: Literal["running", "ended"] | None = None
    run: Run | None = None
    """None unless the Agent's workload is this revision's."""
    status: Document = field(default_factory=dict, repr=False)
    report: Document = field(default_factory=dict)
    footing: Document = field(default_factory=dict)
    heir: Heir | None = None


class Seat(NamedTuple):
    """The folder from which a revision runs, or would, and what is seen there."""

    folder: Revision
    """The revision, under the ID of the one that started its gateway."""
    seen: Sighting


@dataclass(frozen=True, kw_only=True)
class Survey:
    revisions: Set[str] = frozenset()
    running: str | None = None
    """The revision from whose folder the workload runs."""
    heir: Heir | None = None

    @property
    def owner(self) -> str | None:
        """The revision whose workload it is."""
        return self.heir.revision if self.heir else self.running


@dataclass(frozen=True, kw_only=True)
class Span:
    """A part of a log. Times are the machine's, in nanoseconds."""

    after: int
    before: int | None
    limit: int
    newest: bool
    """Which end to keep, if there are more lines than `limit`."""


class Berth(Protocol):
    """Each method can be repeated, and none waits for a gateway."""

    async def look(self, revision: Revision) -> Sighting: ...

    async def survey(self) -> Survey: ...

    async def settle(self, revision: Revision) -> Place:
        """Make all that the revision needs but its bundle."""

    async def furnish(self, revision: Revision, bundle: Mapping[str, str], delivery: Document) -> None: ...

    async def amend(self, revision: Revision, files: Mapping[str, str]) -> None:
        """Replace files of its bundle, in this order."""

    async def deliver(self, revision: Revision, delivery: Document) -> None:
        """Replace the Secrets that the revision's next start reads."""

    async def set_stage(self, revision: Revision, stage: Stage) -> None:
        """A trial begins with no report."""

    async def start_check(self, revision: Revision) -> None: ...

    async def check_output(self, revision: Revision) -> Sequence[str]: ...

    async def run(self, revision: Revision) -> None:
        """Have this revision be the workload, once any other has drained, and undo what was changed by hand."""

    async def stop(self) -> bool:
        """Begin to drain the workload, and return whether it is gone."""

    async def retire(self, revision_ids: Set[str]) -> None: ...

    async def remove(self) -> None: ...

    def read_state(self, revision: Revision) -> AsyncGenerator[bytes, None]:
        """This and the next raise `TransferError`."""

    async def stage_state(self, revision: Revision, archive: AsyncIterable[bytes]) -> None: ...

    async def output(self, revision: Revision, span: Span) -> Sequence[tuple[int, str]]:
        """Oldest first, each line with its time."""

    async def open_relay(self, revision: Revision) -> Pipe:
        """Start the revision's relay.mjs."""
