"""Prints pairs of shapes with their distance on the ellipsoid by pyproj, as JSON lines: fence_distances.py SEED"""

import json
import random
import sys

import numpy as np
import shapely
from pyproj import Geod, Transformer
from shapely import LineString, Point, Polygon

GEOD = Geod(ellps="WGS84")
SAMPLES = 17

# A reference, a longitude and a latitude on its map, and the longest distance that stays on it, as a power of ten.
PLACES = [
    (4326, 10, 0, 6.8),
    (4326, 20, 70, 6.5),
    (4326, 179.999, -17, 5),
    (4326, 40, 89.99, 5),
    (4326, -100, -89.9999, 4),
    (3857, 25, 75, 5),
    (3857, 179.9999, 60, 4),
    (2263, -74, 40.7, 4.5),
    (3031, 0, -89.999, 5.5),
]


def encoded(shape, reference: int) -> str:
    return shapely.to_wkb(shapely.set_srid(shape, reference), hex=True, byte_order=1, include_srid=True)


def least(measure) -> np.ndarray:
    """The minimum of `measure` from 0 to 1 along its last axis, found by zooming in."""
    low = np.zeros(1)
    high = np.ones(1)
    for _ in range(7):
        shares = low[..., None] + (high - low)[..., None] * np.linspace(0, 1, SAMPLES)
        values = measure(shares)
        best = np.take_along_axis(np.broadcast_to(shares, values.shape), values.argmin(-1)[..., None], -1)[..., 0]
        step = (high - low) / (SAMPLES - 1)
        low = np.maximum(best - step, 0)
        high = np.minimum(best + step, 1)
    return values.min(-1)


class Map:
    def __init__(self, reference: int):
        self.reference = reference
        self.transformer = Transformer.from_crs(4326, reference, always_xy=True)

    def along(self, segment, shares):
        """Longitudes and latitudes on a segment that is straight on the map."""
        (x0, y0), (x1, y1) = segment
        return self.transformer.transform(x0 + (x1 - x0) * shares, y0 + (y1 - y0) * shares, direction="INVERSE")

    def distance(self, first, second) -> float:
        def to_second(shares):
            lons, lats = self.along(first, shares.reshape(-1, 1))

            def to_places(others):
                return GEOD.inv(*np.broadcast_arrays(lons, lats, *self.along(second, others)))[2]

            return least(to_places).reshape(1, -1)

        is_point = first[0] == first[1]
        return (to_second(np.zeros(1)) if is_point else least(to_second)).item()

    def path(self, lon: float, lat: float, metres: float, count: int) -> list:
        """Random points around a place. None of the steps between them passes the edge of the map."""
        while True:
            places = [GEOD.fwd(lon, lat, random.uniform(0, 360), metres * random.random())[:2] for _ in range(count)]
            points = [self.transformer.transform(*place) for place in places]
            if np.ptp([x for x, _ in points]) < (170 if self.reference == 4326 else 4e6):
                return points


def segments(points: list) -> list:
    return list(zip(points, points[1:] or points, strict=False))


def case(chart: Map, lon: float, lat: float, metres: float) -> dict | None:
    corners = chart.path(lon, lat, metres, random.randint(1, 3))
    ends = chart.path(lon, lat, metres, random.choice([1, 1, 2]))
    fence = (Point, LineString, Polygon)[len(corners) - 1](corners)
    event = (Point, LineString)[len(ends) - 1](ends)
    if fence.intersects(event):
        return None
    border = segments(corners + corners[:1] if len(corners) == 3 else corners)

    def distance(points: list) -> float:
        return min(chart.distance(segments(points)[0], edge) for edge in border)

    apart = distance(ends)
    if not 0.1 < apart < 9e6:
        return None
    return {
        "text": f"{chart.reference}: {fence.wkt} to {event.wkt}",
        "fence": encoded(fence, chart.reference),
        "event": encoded(event, chart.reference),
        "metres": apart,
        "ends": [{"shape": encoded(Point(end), chart.reference), "metres": distance([end])} for end in ends],
    }


random.seed(int(sys.argv[1]))
for reference, lon, lat, power_max in PLACES:
    chart = Map(reference)
    for _ in range(30):
        if line := case(chart, lon, lat, 10 ** random.uniform(1, power_max)):
            print(json.dumps(line))
