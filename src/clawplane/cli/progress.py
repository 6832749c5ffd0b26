"""What a wait is waiting for: a spinner in a terminal, and a line for each step anywhere else."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from clawplane.cli.terminal import note, one_line
from clawplane.client import AgentClient
from clawplane.schemas.deployments import AgentRevision, Deployment

Report = Callable[[str, str], None]
"""Takes a subject, such as an Agent's name, and its present step."""


@contextmanager
def progress_board() -> Iterator[Report]:
    if not sys.stderr.isatty():
        yield lambda subject, step: note(f"{subject}: {step}")
        return

    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    rows: dict[str, TaskID] = {}
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as board:

        def report(subject: str, step: str) -> None:
            if subject not in rows:
                rows[subject] = board.add_task("")
            board.update(rows[subject], description=one_line(f"{subject}: {step}"))

        yield report


@contextmanager
def waiting(subject: str, step: str) -> Iterator[Callable[[str], None]]:
    """A board with one row."""
    with progress_board() as report:
        report(subject, step)
        yield lambda step: report(subject, step)


async def watch_deployment(name: str, handle: AgentClient, revision: AgentRevision) -> Deployment:
    with waiting(name, f"Deploying revision {revision.revision}") as progress:
        return await handle.wait_until_deployed(revision.id, progress)
