"""Rewrites the status page's map from land-50m.json of the npm package world-atlas 2, which holds Natural Earth's land.

    land.py land-50m.json

Each ring is a list of steps in longitude and latitude, in fiftieths of a degree. Longitudes run on past 180.
"""

import gzip
import json
import sys
from itertools import accumulate, pairwise
from pathlib import Path

STEPS_A_DEGREE = 50
Point = tuple[float, float]


def steps(ring: list[Point]) -> list[int]:
    unwrapped = [ring[0]]
    for x, y in ring[1:]:
        unwrapped.append((x + 360 * round((unwrapped[-1][0] - x) / 360), y))
    if abs(unwrapped[-1][0] - ring[0][0]) > 180:
        unwrapped += [(unwrapped[-1][0], -90), (ring[0][0], -90)]
    grid = [(0, 0)] + [(round(x * STEPS_A_DEGREE), round(y * STEPS_A_DEGREE)) for x, y in unwrapped]
    return [step for a, b in pairwise(grid) if a != b for step in (b[0] - a[0], b[1] - a[1])]


def main() -> None:
    topology = json.loads(Path(sys.argv[1]).read_text())
    (width, height), (west, south) = topology["transform"]["scale"], topology["transform"]["translate"]

    def arc(number: int) -> list[Point]:
        xs, ys = (accumulate(axis) for axis in zip(*topology["arcs"][max(number, ~number)], strict=True))
        return [(west + x * width, south + y * height) for x, y in zip(xs, ys, strict=True)][:: 1 if number >= 0 else -1]

    polygons = topology["objects"]["land"]["geometries"][0]["arcs"]
    rings = [steps([point for number in ring for point in arc(number)]) for polygon in polygons for ring in polygon]
    text = json.dumps(rings, separators=(",", ":"))
    (Path(__file__).parent / "../../engine/src/observe/http/page/land.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


main()
