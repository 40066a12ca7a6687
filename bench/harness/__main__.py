"""Runs the benchmarks and rewrites perf/results.md and perf/chart.svg. Named sections are only printed."""

import argparse
import os
import re
from importlib.metadata import version
from pathlib import Path

from . import consuming, distance, fences, geoparquet, latency, memory, page, parsing, postgis, settings, steps, tracks
from .chart import chart
from .measure import ROOT, kernel, output, table

MODULES = (parsing, steps, fences, consuming, tracks, distance, settings, page, memory, latency, geoparquet, postgis)
SECTIONS = {module.__name__.split(".")[-1]: module.measure for module in MODULES}


def first(pattern: str, text: str) -> str:
    return str(re.findall(pattern, text)[0])


def setting() -> str:
    number = r"\d+\.\d+[.\d]*"
    cpu = first(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = {
        name: first(number, output([name, flag]))
        for name, flag in (("rustc", "-V"), ("java", "--version"), ("kcat", "-V"), ("psql", "-V"))
    }
    versions |= {name: version(name) for name in ("polars", "duckdb", "chdb", "shapely")}
    versions["arrow"] = first(r'"arrow-csv"\nversion = "(.*)"', (ROOT / "Cargo.lock").read_text())
    versions["Kafka"] = first(number, (ROOT / "scripts/kafka-files/pom.xml").read_text().split("kafka.version")[1])
    listed = ", ".join(f"{name} {text}" for name, text in versions.items())
    return f"{os.cpu_count()} cores of {cpu}, shared with the broker and the database. The `{kernel()}` kernel ran.\n{listed}."


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    chosen = parser.parse_args().sections
    sections = [SECTIONS[name](Path(os.environ["GEOSLUICE_SCRATCH"])) for name in chosen or SECTIONS]
    targets = table(
        ["Ratio or figure", "Measured", "Target", "Met"], [target.row() for each in sections for target in each.targets]
    )
    lead = f"`bench/run` writes this page, by the [method](README.md). Figures are medians, with their range.\n\n{setting()}"
    text = "\n\n".join(
        ["# Results", lead, "![The main figures](chart.svg)", "## Targets", targets, *(each.text for each in sections)]
    )
    print(text)
    if not chosen:
        (ROOT / "perf/results.md").write_text(text + "\n")
        (ROOT / "perf/chart.svg").write_text(chart({title: bars for each in sections for title, bars in each.panels.items()}))


main()
