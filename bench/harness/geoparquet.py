"""Writing GeoParquet on one core, beside Polars writing the same rows with zstd."""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .measure import GEOSLUICE, ONE_CORE, PEERS, TOOL, Figure, Sample, Section, Target, costed, in_turn, output, sample, table

RECORDS = 3_000_000


def measure(folder: Path) -> Section:
    lake = folder / "written"
    feed = folder / "written.toml"
    (folder / "data").write_text(output([TOOL, "generate", "plain", RECORDS]))
    feed.write_text("name = 'written'\n[source]\ntype = 'file'\npaths = 'data'\n" + output([TOOL, "feed", "plain"]))

    def load(*keys: str) -> Sample:
        shutil.rmtree(lake, ignore_errors=True)
        (folder / "written.state.json").unlink(missing_ok=True)
        return costed([*ONE_CORE, GEOSLUICE, "run", feed, *(f"--set={key}" for key in keys)])

    def write() -> Sample:
        """The best of three loads, less the best of three that drop their events."""
        reading = min(load("sink.type=null")["seconds"] for _ in range(3))
        runs = [load("sink.type=geoparquet", f"sink.path={lake}") for _ in range(3)]
        seconds = min(run["seconds"] for run in runs) - reading
        return {
            "seconds": seconds,
            "count": runs[-1]["count"],
            "stored": sum(file.stat().st_size for file in lake.glob("*.parquet")),
        }

    polars = [*ONE_CORE, sys.executable, PEERS / "write_parquet.py", lake, folder / "polars.parquet"]
    contenders: dict[str, Callable[[], Sample]] = {
        "geosluice, at level 1": write,
        "Polars, at its default level": partial(sample, polars),
        "Polars, at level 1": partial(sample, [*polars, 1]),
    }
    runs = in_turn(contenders, 3)
    rates = {name: Figure.of(samples, lambda run: RECORDS / run["seconds"] / 1e6) for name, samples in runs.items()}
    rows = [[name, rates[name], Figure.of(samples, lambda run: run["stored"] / RECORDS)] for name, samples in runs.items()]
    ours, at_default, at_level_1 = (rate.median for rate in rates.values())
    targets = [
        Target("Rate of writing GeoParquet, over Polars's with zstd at its default level", ours / at_default, 1),
        Target("The same, with both at level 1", ours / at_level_1, 1),
    ]
    text = "## Writing Parquet with zstd on one core\n\n" + table(["", "Million rows/s", "Bytes a row"], rows)
    return Section(text, targets, {})
