"""Interleaved runs, so that whatever else the machine is doing slows both sides alike."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Comparison:
    name: str
    unit: str
    measured: float
    baseline: float
    at_most: float | None = None
    at_least: float | None = None

    @property
    def ratio(self) -> float:
        return self.measured / self.baseline

    @property
    def met(self) -> bool:
        return (self.at_least or 0) <= self.ratio <= (float("inf") if self.at_most is None else self.at_most)

    def __str__(self) -> str:
        target = f"at least {self.at_least}x" if self.at_most is None else f"at most {self.at_most}x"
        figures = f"{self.measured:.5g} against {self.baseline:.5g} {self.unit}"
        return f"{self.name:<48} {self.ratio:5.2f}x  {'met' if self.met else 'MISSED':<6}  {target:<14} {figures}"


@dataclass(frozen=True)
class Figure:
    """For the sizing guide. It has no target."""

    name: str
    unit: str
    measured: float
    met = True

    def __str__(self) -> str:
        return f"{self.name:<48} {self.measured:.4g} {self.unit}"


def medians(measure: Callable[[], float], baseline: Callable[[], float], rounds: int) -> tuple[float, float]:
    """Which side goes first alternates too."""
    samples: dict[Callable[[], float], list[float]] = {measure: [], baseline: []}
    for number in range(rounds):
        for side in (measure, baseline) if number % 2 else (baseline, measure):
            samples[side].append(side())
    return statistics.median(samples[measure]), statistics.median(samples[baseline])
