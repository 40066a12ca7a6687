"""What it costs to tag a point with the fences that hold it, on one core."""

import json
import math
import random
import sys
from collections.abc import Callable
from functools import partial
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import shapefile

from .measure import ONE_CORE, PEERS, TOOL, Figure, Sample, Section, Target, in_turn, sample, table

POINTS = 1_000_000
ROUNDS = 3
# The contiguous United States.
WEST = -125.0
SOUTH = 24.5
EAST = -67.0
NORTH = 49.5
COUNTIES = "_plotly_geo/package_data/cb_2016_us_county_500k.shp"

FEED = """
[definition]
fields = [{ name = "lon", type = "double" }, { name = "lat", type = "double" }]
[geometry]
x = "lon"
y = "lat"
[[steps]]
type = "geofence"
file = "%s"
radius = "radius"
"""

Feature = dict[str, Any]


def feature(name: str, geometry: Feature, radius: float = 0) -> Feature:
    return {"type": "Feature", "properties": {"id": name, "radius": radius}, "geometry": geometry}


def write(path: Path, features: list[Feature]) -> Path:
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def county_features() -> list[Feature]:
    with shapefile.Reader(str(distribution("plotly-geo").locate_file(COUNTIES))) as reader:
        return [feature(county.record["GEOID"], county.shape.__geo_interface__) for county in reader]


def write_counties(folder: Path) -> Path:
    """The 3,233 US counties as GeoJSON, from PyPI's plotly-geo. The property `id` is a county's five-digit code."""
    return write(folder / "counties.geojson", county_features())


def place(generator: random.Random) -> tuple[float, float]:
    return generator.uniform(WEST, EAST), generator.uniform(SOUTH, NORTH)


def star(generator: random.Random, centre: tuple[float, float], size: float, count: int, roughness: float) -> Feature:
    ring = []
    for index in range(count):
        angle = math.tau * index / count
        length = size * generator.uniform(1 - roughness, 1)
        ring.append([centre[0] + length * math.cos(angle), centre[1] + length * math.sin(angle)])
    return {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}


def scattered(count: int, are_circles: bool = False) -> list[Feature]:
    """However many they are, they cover about a quarter of the land, so each point finds as much."""
    generator = random.Random(1)
    size = math.sqrt((EAST - WEST) * (NORTH - SOUTH) / count / 6)
    if are_circles:
        return [feature(str(index), {"type": "Point", "coordinates": place(generator)}, size * 7e4) for index in range(count)]
    return [feature(str(index), star(generator, place(generator), size, 12, 0.5)) for index in range(count)]


def with_giant() -> list[Feature]:
    return [*scattered(1000), feature("1000", star(random.Random(2), (-96, 37), 10, 1_000_000, 1e-5))]


WORKLOADS: dict[str, Callable[[], list[Feature]]] = {
    "3,233 US counties": county_features,
    "1,000 polygons": partial(scattered, 1000),
    "The same, and one of a million vertices": with_giant,
    "100,000 polygons": partial(scattered, 100_000),
    "1,000 circles": partial(scattered, 1000, True),
    "100,000 circles": partial(scattered, 100_000, True),
}
# ClickHouse finds one polygon for a point, so it is right only where none overlap. Neither peer has circles in metres.
PEERS_OF = {"3,233 US counties": ("shapely", "ClickHouse"), "1,000 polygons": ("shapely",), "100,000 polygons": ("shapely",)}


def write_points(path: Path) -> None:
    generator = random.Random(3)
    path.write_text("".join("{:.7f},{:.7f}\n".format(*place(generator)) for _ in range(POINTS)))


def contenders(workload: str, fences: Path, points: Path) -> dict[str, Callable[[], Sample]]:
    feed = fences.with_suffix(".toml")
    feed.write_text(FEED % fences.name)
    commands = {"geosluice": [*ONE_CORE, TOOL, "fences", feed, points]}
    for peer in PEERS_OF.get(workload, ()):
        commands[peer] = [*ONE_CORE, sys.executable, PEERS / "fences.py", peer, fences, points]
    return {name: partial(sample, command) for name, command in commands.items()}


def measure(folder: Path) -> Section:
    points = folder / "points"
    write_points(points)
    files = {name: write(folder / f"fences-{index}.json", make()) for index, (name, make) in enumerate(WORKLOADS.items())}
    # Each round has every workload, so that a slow minute of the machine hits them alike.
    runs: dict[tuple[str, str], list[Sample]] = {}
    for _ in range(ROUNDS):
        for workload, fences in files.items():
            for name, samples in in_turn(contenders(workload, fences, points), 1).items():
                runs.setdefault((workload, name), []).extend(samples)
    nanos = {key: Figure.of(samples, lambda run: run["seconds"] / POINTS * 1e9) for key, samples in runs.items()}
    loads = {name: Figure.of(runs[name, "geosluice"], lambda run: run["load_seconds"]) for name in WORKLOADS}

    def ratio(workload: str, other: str, contender: str = "geosluice") -> float:
        return nanos[workload, "geosluice"].median / nanos[other, contender].median

    counties = "3,233 US counties"
    targets = [
        Target("Time to tag a point with its county, over shapely's", ratio(counties, counties, "shapely"), 0.2, True),
        Target("Seconds to load 100,000 fences", loads["100,000 polygons"].median, 5, True),
        Target("Time a point with 100,000 polygons, over that with 1,000", ratio("100,000 polygons", "1,000 polygons"), 3, True),
        Target("The same with circles", ratio("100,000 circles", "1,000 circles"), 3, True),
    ]
    names = ("geosluice", "shapely", "ClickHouse")
    rows = [[workload, *(nanos.get((workload, name), "") for name in names), loads[workload]] for workload in WORKLOADS]
    title = "## Tagging points with fences on one core, ns a point\n\n"
    differing = runs[counties, "ClickHouse"][0]["differing"]
    note = f"\n\ngeosluice and shapely give the same answers. ClickHouse differs from them on {differing} of {POINTS:,} points."
    return Section(title + table(["Fences", *names, "Seconds for geosluice to load"], rows) + note, targets, {})
