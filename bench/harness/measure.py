"""Runs contenders in turn, and checks that they agree."""

import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
GEOSLUICE = ROOT / "target/release/geosluice"
TOOL = ROOT / "target/release/geosluice-bench"

PEERS = ROOT / "bench/peers"

Sample = dict[str, Any]
Command = Sequence[str | Path | int]

ONE_CORE: Command = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]


def words(command: Command) -> list[str]:
    return [str(part) for part in command]


def output(command: Command) -> str:
    return subprocess.run(words(command), check=True, stdout=subprocess.PIPE).stdout.decode()


def kernel() -> str:
    """The name of the parser's kernel that runs on this CPU."""
    return output([TOOL, "kernel"]).strip()


def costed(command: Command, keeps_output: bool = True, exit_code: int = 0) -> Sample:
    """What the whole process took, and what it printed."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.perf_counter()
        # A child of Python would start with Python's own peak of memory.
        measured = words(["/usr/bin/time", "--format", "%M", *command])
        process = subprocess.Popen(measured, stdout=out if keeps_output else subprocess.DEVNULL, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, status
        out.seek(0)
        err.seek(0)
        if os.waitstatus_to_exitcode(status) != exit_code:
            raise SystemExit(f"{command} failed: {err.read()}")
        printed, said = json.loads((out.read() or "{}").splitlines()[-1]), err.read()
        if counts := re.findall(r"(\d+) events, 0 rejects", said):
            printed["count"] = sum(map(int, counts))
        if rate := re.search(r"(\d+) events/s", said):
            printed["rate"] = int(rate[1])
        if alerts := re.search(r"(\d+) alerts", said):
            printed["alerts"] = int(alerts[1])
        return {"seconds": seconds, "cpu": usage.ru_utime + usage.ru_stime, "mebibytes": int(said.split()[-1]) / 1024, **printed}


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
    for key in ("count", "checksum", "bytes"):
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
        if self.low == self.high:
            return f"{self.median:,.{digits}f}"
        return f"{self.median:,.{digits}f} ({self.low:,.{digits}f}–{self.high:,.{digits}f})"


def table(head: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(str(cell) for cell in line) + " |" for line in lines)


@dataclass(frozen=True)
class Target:
    what: str
    measured: float
    bound: float
    is_upper: bool = False

    def row(self) -> list[str]:
        is_met = self.measured <= self.bound if self.is_upper else self.measured >= self.bound
        return [
            self.what,
            f"{self.measured:.2f}",
            f"{'≤' if self.is_upper else '≥'} {self.bound:g}",
            "yes" if is_met else "**no**",
        ]


@dataclass(frozen=True)
class Section:
    text: str
    targets: list[Target]
    # For the chart: each panel's title, and its bars.
    panels: dict[str, dict[str, float]]
