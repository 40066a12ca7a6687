"""The topics and feeds of the benchmarks that use a real broker."""

import uuid
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .measure import GEOSLUICE, ROOT, TOOL, Command, Sample, costed, output, sample

# What measured best for the bare loop, and for kcat, whose older client waits a second whenever its queue is full.
CLIENT = ["-Xfetch.queue.backoff.ms=2", "-Xfetch.max.bytes=1048576", "-Xqueued.min.messages=32768"]
KCAT = ["-Xqueued.min.messages=10000000", "-Xqueued.max.messages.kbytes=2000000"]


@cache
def brokers() -> str:
    return output([ROOT / "scripts/kafka", "start"]).strip()


def new_topic() -> str:
    name = f"bench-{uuid.uuid4().hex[:8]}"
    output(["kcat", "-L", "-b", brokers(), "-t", name])
    return name


@dataclass(frozen=True)
class Backlog:
    topic: str
    records: int
    messages: int
    bytes: int


@cache
def backlog(records: int, records_each: int) -> Backlog:
    topic, messages = new_topic(), records // records_each
    return Backlog(topic, records, messages, sample([TOOL, "fill", brokers(), topic, messages, records_each])["bytes"])


def run_command(folder: Path, topic: str, *keys: str) -> Command:
    """A new feed with default settings, but for `keys`."""
    name = uuid.uuid4().hex
    feed = folder / f"{name}.toml"
    feed.write_text(f"name = '{name}'\n[source]\nbrokers = '{brokers()}'\ntopics = '{topic}'\n" + output([TOOL, "feed", "plain"]))
    return [GEOSLUICE, "run", feed, *(f"--set={key}" for key in keys)]


def drain(folder: Path, data: Backlog, *keys: str, flags: Command = ()) -> Sample:
    return costed([*run_command(folder, data.topic, "source.end=latest", *keys), *flags], keeps_output=False)
