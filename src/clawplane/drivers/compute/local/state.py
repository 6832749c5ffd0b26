"""An Agent's folder: the state that it runs on, the copies kept from other OpenClaw versions, and our record of them.

    record.json    which state is which; each change is one atomic write, and `_settle` then moves folders to match
    home/          the live state
    states/N/      the others
    staged/ID/     what is staged for a revision: `files/`, and a `receipt` that is empty until they are whole

What lies inside a state is the Agent's, and is only ever read in its sandbox.
"""

import json
from collections.abc import Set
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from clawplane.contracts import ResourceConflictError, Revision, RevisionFailedError
from clawplane.drivers.compute.local.process import ProcessId
from clawplane.drivers.compute.local.sandbox import Sandbox
from clawplane.drivers.compute.local.trees import copy_state, remove_tree
from clawplane.drivers.compute.reports import state_fault
from clawplane.files import make_private_directory, write_private

FORMAT = 1
KEPT_STATES = 3


@dataclass(frozen=True)
class State:
    number: int
    version: str
    """The OpenClaw release that ran on it last."""
    staged_for: str | None = None
    """The revision that it was unpacked for, if it came from an archive."""


@dataclass(frozen=True, kw_only=True)
class Record:
    format: int = FORMAT
    live: State | None = None
    saved: tuple[State, ...] = ()
    """Oldest first."""
    displaced: int = 0
    """The number of the state that was live before."""
    trial: str | None = None
    """The unconfirmed revision for whose sake the last of `saved` stopped being live."""
    served: frozenset[str] = frozenset()
    """The revisions that have come up, until they are retired."""
    ever_served: bool = False
    process: ProcessId | None = None


_RECORD = TypeAdapter(Record)


class AgentFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.home = path / "home"
        self._states = path / "states"
        self.record = _read_record(path / "record.json")

    def scratch(self, revision: Revision) -> Path:
        return self.path / "scratch" / str(revision.number)

    def staging(self, revision_id: str) -> Path:
        return self.path / "staged" / revision_id

    def has_staged(self, revision: Revision) -> bool:
        """Whether a state for it is waiting, or has been started on."""
        receipt = self.staging(revision.id) / "receipt"
        return self._has_taken_staged(revision) or (receipt.exists() and receipt.stat().st_size > 0)

    @property
    def live_folder(self) -> Path:
        """`home`, unless a crash has left the state on its way there."""
        return next((folder for folder in self._way_home() if folder.exists()), self.home)

    def note_process(self, process: ProcessId | None) -> None:
        self._save(replace(self.record, process=process))

    def note_served(self, revision: Revision) -> None:
        self._save(replace(self.record, served=self.record.served | {revision.id}, ever_served=True))

    def state_to_restore(self, revision: Revision) -> State:
        version = revision.harness.version
        for state in reversed(self.record.saved):
            if state.version == version:
                return state
        raise RevisionFailedError(
            f"No state was saved from OpenClaw {version}. Roll back without --restore-state.", code="NO_SAVED_STATE"
        )

    async def hand_over(self, revision: Revision, restore: bool, sandbox: Sandbox, *, staged: bool = False) -> None:
        """Make the live state one that this revision may change. No gateway may be running."""
        await self._settle()
        if self.record.trial not in (None, revision.id):
            if revision.id in self.record.served:  # after a crash, the old one may be asked for with no word of the new
                await self._end_trial()
            else:  # a revision that was given up is deactivated before the next, so this one was confirmed
                await self._pass_trial()
        record, version = self.record, revision.harness.version
        restore = restore and revision.id != record.trial and revision.id not in record.served
        if staged and not self._has_taken_staged(revision):
            await self._take_staged(revision)
        elif record.live is None:
            self._save(replace(record, live=State(1, version)))
        elif restore or record.live.version != version:
            source = self._folder(self.state_to_restore(revision).number) if restore else self.home
            new = State(self._next_number(), version)
            make_private_directory(self._folder(new.number))
            if record.ever_served:  # or else it holds only what a failed start left
                await copy_state(make_private_directory(source), self._folder(new.number), sandbox)
            await self._begin_trial(revision, new)

    async def take_back(self, revision: Revision) -> None:
        """Undo `hand_over`. No gateway may be running if the revision is on trial."""
        self._save(replace(self.record, served=self.record.served - {revision.id}))
        if self.record.trial == revision.id:
            await self._end_trial()

    async def confirm(self, keep: Set[str]) -> None:
        self._save(replace(self.record, served=self.record.served & frozenset(keep)))
        if self.record.trial in keep and self.record.served <= {self.record.trial}:  # its predecessor is retired
            await self._pass_trial()
        for staging in self.path.glob("staged/*"):
            if staging.name not in keep and staging / "files" != self.live_folder:
                await remove_tree(staging)

    def _has_taken_staged(self, revision: Revision) -> bool:
        states = (self.record.live, *self.record.saved)
        return revision.id in self.record.served or any(state and state.staged_for == revision.id for state in states)

    async def _take_staged(self, revision: Revision) -> None:
        if not (self.has_staged(revision) and (self.staging(revision.id) / "files").exists()):
            raise state_fault("NO_STAGED_STATE")
        version = revision.harness.version
        if self.record.live is None and not self.home.exists():  # so there is nothing to go back to
            self._save(replace(self.record, live=State(1, version, revision.id)))
            return await self._settle()
        self._save(replace(self.record, live=self.record.live or State(1, version)))
        await self._begin_trial(revision, State(self._next_number(), version, revision.id))

    def _next_number(self) -> int:
        return max(state.number for state in (self.record.live, *self.record.saved) if state) + 1

    async def _begin_trial(self, revision: Revision, new: State) -> None:
        record = self.record
        assert record.live
        saved = (*record.saved, record.live)
        self._save(replace(record, live=new, saved=saved, displaced=record.live.number, trial=revision.id))
        await self._settle()

    async def _pass_trial(self) -> None:
        self._save(replace(self.record, trial=None, saved=self.record.saved[-KEPT_STATES:]))
        await self._settle()

    async def _end_trial(self) -> None:
        await self._settle()
        record = self.record
        assert record.live
        undone = replace(record, live=record.saved[-1], saved=record.saved[:-1], displaced=record.live.number)
        self._save(replace(undone, trial=None, served=record.served - {record.trial}))
        await self._settle()

    def _save(self, record: Record) -> None:
        if record != self.record:
            write_private(make_private_directory(self.path) / "record.json", _RECORD.dump_json(record, indent=2))
            self.record = record

    def _folder(self, number: int) -> Path:
        return self._states / str(number)

    def _way_home(self) -> list[Path]:
        """Where the live state is before it is moved to `home`."""
        if not (live := self.record.live):
            return []
        return [self._folder(live.number), *([self.staging(live.staged_for) / "files"] if live.staged_for else [])]

    async def _settle(self) -> None:
        if (waiting := self.live_folder) != self.home:
            if self.home.exists():
                make_private_directory(self._states)
                _move(self.home, self._folder(self.record.displaced))
            _move(waiting, self.home)
        if self.record.live and self.record.live.staged_for:
            await remove_tree(self.staging(self.record.live.staged_for))
        for folder in set(self._states.glob("*")) - {self._folder(state.number) for state in self.record.saved}:
            await remove_tree(folder)


def _move(source: Path, target: Path) -> None:
    source.chmod(0o700)  # the Agent may have changed it, and moving a folder writes to it
    source.rename(target)


def _read_record(path: Path) -> Record:
    if not path.exists():
        return Record()
    content = path.read_bytes()
    try:
        if json.loads(content)["format"] == FORMAT:
            return _RECORD.validate_json(content)
    except (ValueError, LookupError, TypeError):
        raise ResourceConflictError(f"{path} is damaged. Restore it from a backup.") from None
    raise ResourceConflictError(f"{path} was written by a newer Clawplane. Upgrade Clawplane to run this Agent.")
