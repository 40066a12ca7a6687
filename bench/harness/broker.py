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
def backlog(records: int, records_each: int, codec: str = "none") -> Backlog:
    topic = new_topic()
    messages = records // records_each
    filled = sample([TOOL, "fill", brokers(), topic, messages, records_each, codec])
    return Backlog(topic, records, messages, filled["bytes"])


def feed_file(folder: Path, topic: str) -> Path:
    """A new feed with default settings."""
    name = uuid.uuid4().hex
    feed = folder / f"{name}.toml"
    feed.write_text(f"name = '{name}'\n[source]\nbrokers = '{brokers()}'\ntopics = '{topic}'\n" + output([TOOL, "feed", "plain"]))
    return feed


def run_command(folder: Path, topic: str, *keys: str, feeds: int = 1) -> Command:
    """Runs new feeds with default settings, but for `keys`."""
    files = [feed_file(folder, topic) for _ in range(feeds)]
    return [GEOSLUICE, "run", *files, *(f"--set={key}" for key in keys)]


def drain_command(folder: Path, data: Backlog, *keys: str) -> Command:
    return run_command(folder, data.topic, "source.end=latest", *keys)


def drain(folder: Path, data: Backlog, *keys: str, flags: Command = ()) -> Sample:
    return costed([*drain_command(folder, data, *keys), *flags], keeps_output=False)


def kcat_command(address: str, data: Backlog) -> Command:
    return ["kcat", "-C", "-q", "-b", address, "-t", data.topic, "-c", data.messages, "-D", "", *KCAT]
