"""Finds the polygons that hold each point: fences.py shapely|ClickHouse FENCES POINTS"""

import json
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from chdb import session

peer, fences, points = sys.argv[1:]
FEATURES = json.loads(Path(fences).read_text())["features"]
WEIGHTS = [int(feature["properties"]["id"]) + 1 for feature in FEATURES]
# ClickHouse may put this share of the points into another fence than GEOS does.
DIFFERING_SHARE_MAX = 1e-4

# For each pair of a point and a fence that holds it: the point's line number, and the fence's id plus one.
Pairs = tuple[Any, Any]


def best_seconds(run: Callable[[], object]) -> float:
    """The best of four passes, after one to warm up."""
    run()
    return min(timeit.repeat(run, number=1, repeat=4))


def prepare_shapely() -> Callable[[], Pairs]:
    """The tree finds the boxes. `query` with a predicate would prepare the points, and not the polygons."""
    polygons = np.array([shapely.geometry.shape(feature["geometry"]) for feature in FEATURES])
    weights = np.array(WEIGHTS)
    shapely.prepare(polygons)
    tree = shapely.STRtree(polygons)
    places = shapely.points(np.loadtxt(points, delimiter=","))

    def run() -> Pairs:
        rows, candidates = tree.query(places)
        holds = shapely.intersects(polygons[candidates], places[rows])
        return rows[holds] + 1, weights[candidates[holds]]

    return run


def with_shapely() -> dict[str, float]:
    run = prepare_shapely()
    lines, weights = run()
    return {"seconds": best_seconds(run), "count": len(lines), "checksum": int((lines * weights).sum())}


def row(feature: dict[str, Any], weight: int) -> str:
    geometry = feature["geometry"]
    polygons = [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]
    return json.dumps([polygons, weight])


def prepare_clickhouse() -> session.Session:
    database = session.Session()
    columns = "shape Array(Array(Array(Tuple(Float64, Float64)))), weight UInt64"
    rows = Path(fences).with_suffix(".rows")
    rows.write_text("\n".join(map(row, FEATURES, WEIGHTS)))
    database.query("SET max_threads = 1, precise_float_parsing = 1")
    database.query(f"CREATE TABLE shapes ENGINE = Memory AS FROM file('{rows}', JSONCompactEachRow, '{columns}') SELECT *")
    layout = "SOURCE(CLICKHOUSE(TABLE shapes)) LAYOUT(POLYGON) LIFETIME(0)"
    database.query(f"CREATE DICTIONARY fences ({columns}) PRIMARY KEY shape {layout}")
    source = f"file('{points}', CSV, 'x Float64, y Float64')"
    database.query(f"CREATE TABLE places ENGINE = Memory AS SELECT rowNumberInAllBlocks() + 1 AS line, x, y FROM {source}")
    return database


def with_clickhouse() -> dict[str, float]:
    """Its answers are not exact, so it counts the points where they differ from GEOS's, in place of a checksum."""
    database = prepare_clickhouse()
    weight = "dictGet(fences, 'weight', (x, y))"
    seconds = best_seconds(lambda: database.query(f"SELECT sum({weight}) FROM places"))
    found = np.array(str(database.query(f"SELECT {weight} FROM places ORDER BY line", "CSV")).split(), dtype=int)
    lines, weights = prepare_shapely()()
    expected = np.zeros_like(found)
    expected[lines - 1] = weights
    differing = int((found != expected).sum())
    if differing > DIFFERING_SHARE_MAX * len(found):
        sys.exit(f"ClickHouse and GEOS differ on {differing} points")
    return {"seconds": seconds, "differing": differing}


print(json.dumps({"shapely": with_shapely, "ClickHouse": with_clickhouse}[peer]()))
