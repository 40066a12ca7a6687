"""From the intended send time to standard output, at a steady rate; and the cost of doing nothing."""

import json
import subprocess
import time
from functools import partial
from pathlib import Path

from .broker import CLIENT, brokers, new_topic, run_command
from .measure import TOOL, Command, Figure, Sample, Section, Target, in_turn, output, table, words

RATE, SECONDS, IDLE_SECONDS = 50_000, 10, 20


def cpu_seconds(pid: int) -> float:
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def lateness(folder: Path, keys: list[str] | None) -> Sample:
    topic = new_topic()
    command: Command = [TOOL, "bare", brokers(), topic, *CLIENT] if keys is None else run_command(folder, topic, *keys)
    time.sleep(0.5)
    with subprocess.Popen(words(command), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as consumer:
        meter = subprocess.Popen(words([TOOL, "lateness", RATE * SECONDS]), stdin=consumer.stdout, stdout=subprocess.PIPE)
        time.sleep(1.5)
        output([TOOL, "stream", brokers(), topic, RATE, SECONDS])
        result: Sample = json.loads(meter.communicate()[0])
        consumer.terminate()
    return result


def idle_percent(folder: Path) -> float:
    with subprocess.Popen(words(run_command(folder, new_topic()))) as feed:
        time.sleep(3)
        before = cpu_seconds(feed.pid)
        time.sleep(IDLE_SECONDS)
        used = cpu_seconds(feed.pid) - before
        feed.terminate()
    return 100 * used / IDLE_SECONDS


def measure(folder: Path) -> Section:
    variants = {
        "geosluice": [],
        "geosluice, unpinned": ["source.pin=false"],
        "geosluice, librdkafka fetching": ["source.fetcher=librdkafka"],
        "bare loop": None,
    }
    runs = in_turn({name: partial(lateness, folder, keys) for name, keys in variants.items()}, 3)
    figures = {
        name: [Figure.of(runs[name], lambda run: run["p50"]), Figure.of(runs[name], lambda run: run["p99"])] for name in runs
    }
    targets = [
        Target(
            "p99 latency, over the bare loop's", figures["geosluice"][1].median / figures["bare loop"][1].median, 2, is_upper=True
        ),
        Target("Idle CPU, % of a core", idle_percent(folder), 1, is_upper=True),
    ]
    rows = [[name, *both] for name, both in figures.items()]
    return Section(f"## Latency at {RATE:,} messages a second, ms\n\n" + table(["", "p50", "p99"], rows), targets, {})
