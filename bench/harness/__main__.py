"""Parses the workload beside arrow-csv, and rewrites perf/results.md."""

import tempfile
from functools import partial
from pathlib import Path

from .measure import ROOT, TOOL, Figure, in_turn, output, sample, table

RECORDS = 1_000_000


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for dialect in ("plain", "quoted"):
            file = Path(folder, dialect)
            size = file.write_bytes(output([TOOL, "generate", dialect, RECORDS]).encode())
            pinned = ["taskset", "-c", "0", str(TOOL), "parse"]
            runs = in_turn({name: partial(sample, [*pinned, name, dialect, file]) for name in ("geosluice", "arrow")}, 5)
            ours, theirs = (Figure.of(samples, lambda run: size / run["seconds"] / 1e6) for samples in runs.values())
            rows.append([dialect, ours, theirs, f"{ours.median / theirs.median:.1f}"])
    text = table(["Dialect", "geosluice, MB/s", "arrow-csv, MB/s", "Ratio"], rows)
    (ROOT / "perf/results.md").write_text(f"# Results\n\n{text}\n")


main()
