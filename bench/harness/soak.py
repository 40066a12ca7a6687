"""Runs a feed at half its top rate, and rewrites perf/soak.md. Fails if memory, threads or files grow."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from .broker import brokers, run_command
from .measure import ROOT, TOOL, costed, output, table, words

TOPIC, TRIAL_MESSAGES, ROWS = "soak", 5_000_000, 10


def holdings(pid: int) -> list[int]:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return [int(status["VmRSS"].split()[0]) // 1024, int(status["Threads"]), len(os.listdir(f"/proc/{pid}/fd"))]


def events(page: str) -> int:
    """Asks for all that an open page and Prometheus ask for."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    answers = [opener.open(page + path).read() for path in ("status", "tracks/0", "metrics")]
    return int(json.loads(answers[0])["feeds"][0]["events"])


def await_events(page: str, count: int) -> None:
    deadline = time.monotonic() + 60
    while events(page) != count:
        if time.monotonic() > deadline:
            raise SystemExit(f"{events(page)} events, not {count}")
        time.sleep(0.1)


def watch(pid: int, page: str, seconds: int) -> list[list[int]]:
    began, rows = time.monotonic(), []
    for row in range(1, ROWS + 1):
        while time.monotonic() < began + seconds * row / ROWS:
            events(page)
            time.sleep(1)
        rows.append([seconds * row // ROWS, *holdings(pid)])
    return rows


def main(seconds: int) -> None:
    create = ["org.apache.kafka.tools.TopicCommand", "--bootstrap-server", brokers(), "--create", "--topic", TOPIC]
    output([ROOT / "scripts/kafka", "java", *create, "--config", "retention.ms=60000", "--config", "segment.bytes=134217728"])
    command = [*run_command(Path(os.environ["GEOSLUICE_SCRATCH"]), TOPIC), "--http", "0"]
    feed = subprocess.Popen(words(command), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    try:
        page = next(iter(feed.stderr or [])).split()[-1]
        top = TRIAL_MESSAGES / costed([TOOL, "stream", brokers(), TOPIC, TRIAL_MESSAGES, 1])["seconds"]
        await_events(page, TRIAL_MESSAGES)
        rate = round(top / 2)
        with subprocess.Popen(words([TOOL, "stream", brokers(), TOPIC, rate, seconds])):
            rows = watch(feed.pid, page, seconds)
        await_events(page, TRIAL_MESSAGES + rate * seconds)
    finally:
        feed.send_signal(signal.SIGTERM)
        feed.wait()
    lead = (
        "`scripts/soak` writes this page. One feed reads one record a message and writes JSON lines, while its status page and\n"
        f"metrics are read every second. The producer, the broker and the feed together reached {top:,.0f} messages a second.\n"
        f"At half of that, the feed delivered all {rate * seconds:,} records."
    )
    (ROOT / "perf/soak.md").write_text(
        f"# Soak\n\n{lead}\n\n{table(['Seconds', 'Resident MiB', 'Threads', 'Open files'], rows)}\n"
    )
    early, late = rows[: ROWS // 2], rows[ROWS // 2 :]
    if any(min(row[at] for row in late) > 1.1 * max(row[at] for row in early) for at in (1, 2, 3)):
        raise SystemExit("something grows; see perf/soak.md")


main(int(sys.argv[1]))
