"""Peak memory under the default `--memory`, where it is hardest to keep to."""

from functools import partial
from pathlib import Path

from .broker import backlog, brokers, new_topic, run_command
from .measure import TOOL, Figure, Sample, Section, Target, costed, in_turn, output, table

COMPRESSIBLE_MESSAGES = 1000
MEBIBYTES_MAX = 384


def peak(folder: Path, topic: str, records: int, feeds: int) -> Figure:
    def run_once() -> Sample:
        run = costed(run_command(folder, topic, "source.end=latest", "sink.type=null", feeds=feeds))
        if run["count"] != feeds * records:
            raise SystemExit("records are missing")
        return run

    return Figure.of(in_turn({"memory": run_once}, 3)["memory"], lambda run: run["mebibytes"])


def measure(folder: Path) -> Section:
    compressible = new_topic()
    output([TOOL, "fill-compressible", brokers(), compressible, COMPRESSIBLE_MESSAGES])
    data = backlog(500_000, 1)
    of_feeds = partial(peak, folder, data.topic, data.records)
    peaks = {
        "1,000 zstd messages of 0.9 MB": peak(folder, compressible, COMPRESSIBLE_MESSAGES, 1),
        "20 feeds": of_feeds(20),
        "50 feeds": of_feeds(50),
    }
    with_targets = list(peaks)[:2]
    targets = [Target(f"Peak memory with {name}, MiB", peaks[name].high, MEBIBYTES_MAX, is_upper=True) for name in with_targets]
    return Section("## Memory\n\n" + table(["", "Peak MiB"], list(peaks.items())), targets, {})
