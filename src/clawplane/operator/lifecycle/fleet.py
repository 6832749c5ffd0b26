"""What keeps one bad release from taking down every agent."""

from collections.abc import Iterator
from contextlib import contextmanager

from clawplane.kube.cache import Cache
from clawplane.kube.kinds import Key
from clawplane.openclaw.values import dig, text
from clawplane.operator.crd.images import AgentImage
from clawplane.operator.lifecycle.policy import Policy
from clawplane.schemas.base import Document

WAITING = "It waits for other instances to finish their updates."


class Fleet:
    """It judges from the instances' own status, so a new process knows as much as the last."""

    def __init__(self, instances: Cache[Document], policy: Policy) -> None:
        self._instances, self._policy = instances, policy
        self._starting: set[Key] = set()

    def objection(self, instance: Document, version: str) -> str:
        """Why the instance must not begin an update to that version now; empty if it may."""
        failed, busy = 0, set(self._starting)
        for key in self._instances:
            other = self._instances.get(key) or {}
            if dig(other, "status", "autoUpdate", "failedVersion") == version:
                failed += _repository(other) == _repository(instance)
            if _is_updating(other):
                busy.add(key)
        if failed >= self._policy.halt_updates_after:
            return f"It has failed on {failed} instances, so it is halted."
        # Once it has failed anywhere, those under way may be all that it takes.
        if len(busy) >= self._policy.max_concurrent_updates or (
            failed and failed + len(busy) >= self._policy.halt_updates_after
        ):
            return WAITING
        return ""

    @contextmanager
    def holding_a_place(self, instance: Key) -> Iterator[None]:
        """Until its status says that it is updating."""
        self._starting.add(instance)
        try:
            yield
        finally:
            self._starting.discard(instance)


def _is_updating(instance: Document) -> bool:
    """One that is rolling back counts as failed already, and may be stuck for long."""
    paused = dig(instance, "spec", "suspended") or dig(instance, "metadata", "deletionTimestamp")
    return not paused and text(instance, "status", "autoUpdate", "updatePhase") not in ("", "RollingBack")


def _repository(instance: Document) -> str:
    return text(instance, "spec", "image", "repository") or AgentImage().repository
