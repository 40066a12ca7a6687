"""What the status page costs a feed that reads as fast as it can, with fewer tracks than the map holds and with more."""

import contextlib
import socket
import threading
import urllib.request
from functools import cache, partial
from pathlib import Path

from .broker import Backlog, brokers, drain_command, new_topic
from .measure import ONE_CORE, TOOL, Command, Figure, Sample, Section, Target, costed, in_turn, output, table

RECORDS = 10_000_000
ROUNDS = 11


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def watch(port: int, is_done: threading.Event) -> None:
    """Asks for what an open page asks for, as often."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while not is_done.wait(1):
        # The feed may have ended meanwhile.
        with contextlib.suppress(OSError):
            for path in ("status", "tracks/0"):
                opener.open(f"http://127.0.0.1:{port}/{path}").read()


def drain_watched(folder: Path, data: Backlog, sink: str) -> Sample:
    port = free_port()
    is_done = threading.Event()
    watcher = threading.Thread(target=watch, args=(port, is_done))
    watcher.start()
    try:
        return drain_on_one_core(folder, data, sink, ["--http", port])
    finally:
        is_done.set()
        watcher.join()


def drain_on_one_core(folder: Path, data: Backlog, sink: str, flags: Command = ()) -> Sample:
    return costed([*ONE_CORE, *drain_command(folder, data, f"sink.type={sink}"), *flags], keeps_output=False)


@cache
def fleet(tracks: int) -> Backlog:
    topic = new_topic()
    output([TOOL, "fill-tracks", brokers(), topic, tracks, 0, RECORDS, 1])
    return Backlog(topic, RECORDS, RECORDS, 0)


def measure(folder: Path) -> Section:
    rows: list[list[object]] = []
    targets = []
    for tracks, sink in [(20_000, "null"), (5_000, "stdout"), (5_000, "null")]:
        data = fleet(tracks)
        contenders = {"off": partial(drain_on_one_core, folder, data, sink), "open": partial(drain_watched, folder, data, sink)}
        runs = in_turn(contenders, ROUNDS)
        cpu = {name: Figure.of(own, lambda run: run["cpu"] * 1e9 / run["count"]) for name, own in runs.items()}
        rows.append([f"{tracks:,}", f"`{sink}`", cpu["off"], cpu["open"]])
        what = f"CPU with the status page open, over that without, for {tracks:,} tracks and the `{sink}` sink"
        targets.append(Target(what, cpu["open"].median / cpu["off"].median, 1.05, is_upper=True))
    head = ["Tracks", "Sink", "CPU ns a record, with no page", "With the page open"]
    return Section("## The status page\n\n" + table(head, rows), targets, {})
