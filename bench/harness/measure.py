"""Runs contenders in turn, and checks that they agree."""

import json
import statistics
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
GEOSLUICE = ROOT / "target/release/geosluice"
TOOL = ROOT / "target/release/geosluice-bench"

Sample = dict[str, Any]
Command = Sequence[str | Path | int]


def output(command: Command) -> str:
    return subprocess.run([str(part) for part in command], check=True, stdout=subprocess.PIPE, text=True).stdout


def sample(command: Command) -> Sample:
    result: Sample = json.loads(output(command).splitlines()[-1])
    return result


def in_turn(contenders: Mapping[str, Callable[[], Sample]], rounds: int) -> dict[str, list[Sample]]:
    """Interleaves the runs, so that a slow minute of the machine hits all contenders alike."""
    samples: dict[str, list[Sample]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            samples[name].append(run())
            print(name, samples[name][-1], flush=True)
    for key in ("count", "checksum"):
        seen = {name: {run[key] for run in runs if key in run} for name, runs in samples.items()}
        if len(set().union(*seen.values())) > 1:
            raise SystemExit(f"the contenders disagree on the {key}: {seen}")
    return samples


@dataclass(frozen=True)
class Figure:
    median: float
    low: float
    high: float

    @classmethod
    def of(cls, samples: Sequence[Sample], value: Callable[[Sample], float]) -> "Figure":
        values = [value(run) for run in samples]
        return cls(statistics.median(values), min(values), max(values))

    def __str__(self) -> str:
        digits = 0 if self.median >= 100 else 1 if self.median >= 10 else 2
        return f"{self.median:,.{digits}f} ({self.low:,.{digits}f}–{self.high:,.{digits}f})"


def table(head: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(str(cell) for cell in line) + " |" for line in lines)
