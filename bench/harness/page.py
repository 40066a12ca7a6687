"""What the status page costs a feed that reads as fast as it can, with fewer tracks than the map holds and with more."""

import contextlib
import socket
import threading
import urllib.request
from functools import partial
from pathlib import Path

from .broker import Backlog, brokers, drain, new_topic
from .measure import TOOL, Figure, Sample, Section, Target, in_turn, output, table

RECORDS = 20_000_000
ROUNDS = 15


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


def drain_watched(folder: Path, data: Backlog) -> Sample:
    port = free_port()
    is_done = threading.Event()
    watcher = threading.Thread(target=watch, args=(port, is_done))
    watcher.start()
    try:
        return drain(folder, data, "sink.type=null", flags=["--http", port])
    finally:
        is_done.set()
        watcher.join()


def measure(folder: Path) -> Section:
    rows: list[list[object]] = []
    targets = []
    for tracks in (5_000, 100_000):
        topic = new_topic()
        output([TOOL, "fill-tracks", brokers(), topic, tracks, 0, RECORDS, 1])
        data = Backlog(topic, RECORDS, RECORDS, 0)
        contenders = {"off": partial(drain, folder, data, "sink.type=null"), "open": partial(drain_watched, folder, data)}
        runs = in_turn(contenders, ROUNDS)
        cpu = {name: Figure.of(own, lambda run: run["cpu"] * 1e9 / run["count"]) for name, own in runs.items()}
        rate = {name: Figure.of(own, lambda run: run["rate"] / 1e6) for name, own in runs.items()}
        rows += [[f"{tracks:,}", name, cpu[name], rate[name]] for name in runs]
        subject = f"with an open status page and {tracks:,} tracks, over that with none"
        targets.append(Target(f"Rate {subject}", rate["open"].median / rate["off"].median, 0.95))
        targets.append(Target(f"CPU {subject}", cpu["open"].median / cpu["off"].median, 1.05, is_upper=True))
    head = ["Tracks", "Page", "CPU ns a record", "Million records/s"]
    return Section("## The status page\n\n" + table(head, rows), targets, {})
