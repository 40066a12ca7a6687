"""What pinning, lanes, the backlog's size, more sinks and GeoParquet do to one feed, at 1 record a message."""

import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .broker import backlog, drain
from .measure import Figure, Sample, Section, Target, in_turn, table


def row(name: str, samples: list[Sample]) -> list[object]:
    cost = Figure.of(samples, lambda run: run["cpu"] * 1e9 / run["count"])
    return [name, cost, Figure.of(samples, lambda run: run["count"] / run["seconds"] / 1e6), peak(samples)]


def peak(samples: list[Sample]) -> Figure:
    return Figure.of(samples, lambda run: run["mebibytes"])


def measure(folder: Path) -> Section:
    null = partial(drain, folder, backlog(5_000_000, 1), "sink.type=null")
    variants: dict[str, Callable[[], Sample]] = {
        "Defaults": null,
        "Two lanes": partial(null, "source.consumers=2"),
        "Three `null` sinks": partial(drain, folder, backlog(5_000_000, 1), *(f"sinks.{name}.type=null" for name in "abc")),
        # Each run is a new feed, which would be refused in a folder that another has filled.
        "To GeoParquet": lambda: null("sink.type=geoparquet", f"sink.path=lake-{uuid.uuid4().hex}"),
    }
    runs = in_turn(variants, 5)
    # These two differ by less than one run does from the next.
    runs |= in_turn({"Pinned": partial(null, "source.pin=true"), "Unpinned": partial(null, "source.pin=false")}, 25)
    runs |= in_turn({"A tenth of the data": partial(drain, folder, backlog(500_000, 1), "sink.type=null")}, 5)
    seconds = {name: Figure.of(samples, lambda run: run["seconds"]).median for name, samples in runs.items()}
    cpu = {name: Figure.of(samples, lambda run: run["cpu"]).median for name, samples in runs.items()}
    targets = [
        Target("Rate pinned, over unpinned", seconds["Unpinned"] / seconds["Pinned"], 1),
        Target("CPU of three `null` sinks, over that of one", cpu["Three `null` sinks"] / cpu["Defaults"], 1.15, is_upper=True),
        Target("Peak memory at 5 million messages, MiB", peak(runs["Defaults"]).high, 256, is_upper=True),
        Target(
            "The same, over that at 0.5 million",
            peak(runs["Defaults"]).median / peak(runs["A tenth of the data"]).median,
            1.5,
            True,
        ),
    ]
    head = ["", "CPU ns a record", "Million records/s", "Peak MiB"]
    text = "## Settings, with 5 million messages of 1 record\n\n" + table(head, [row(*item) for item in runs.items()])
    return Section(text, targets, {})
