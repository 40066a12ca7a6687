"""A backlog on a broker that is 20 ms away."""

import subprocess
from functools import partial
from pathlib import Path

from .broker import backlog, brokers, drain, kcat_command
from .measure import TOOL, Figure, Section, Target, costed, in_turn, table, words

ROUND_TRIP_MS = 20


def measure(folder: Path) -> Section:
    data = backlog(5_000_000, 1)
    with subprocess.Popen(words([TOOL, "delay", brokers(), ROUND_TRIP_MS]), stdout=subprocess.PIPE, text=True) as proxy:
        try:
            assert proxy.stdout is not None
            address = proxy.stdout.readline().strip()
            contenders = {
                "geosluice": partial(drain, folder, data, "sink.type=null", f"source.brokers={address}"),
                "kcat": partial(costed, kcat_command(address, data), keeps_output=False),
            }
            runs = in_turn(contenders, 3)
        finally:
            proxy.terminate()
    seconds = {name: Figure.of(samples, lambda run: run["seconds"]) for name, samples in runs.items()}
    ratio = seconds["geosluice"].median / seconds["kcat"].median
    target = Target(f"Time through a {ROUND_TRIP_MS} ms round trip, over kcat's", ratio, 1.25, is_upper=True)
    heading = f"## 5 million messages through a {ROUND_TRIP_MS} ms round trip"
    return Section(f"{heading}\n\n{table(['', 'Seconds'], list(seconds.items()))}", [target], {})
