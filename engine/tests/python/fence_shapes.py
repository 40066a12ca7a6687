"""Prints generated shapes with GEOS's answers, as JSON lines: fence_shapes.py validity|scenes SEED"""

import json
import math
import random
import sys
from collections.abc import Callable, Iterator

import shapely
from shapely import LineString, MultiPoint, Point, Polygon, box

Position = tuple[float, float]


def encoded(shape, reference: int = 4326) -> str:
    return shapely.to_wkb(shapely.set_srid(shape, reference), hex=True, byte_order=1, include_srid=True)


def lattice_ring(size: int, count: int) -> list[Position]:
    """On a small lattice, rings often touch, overlap and pass through each other's vertices."""
    return [(random.randint(0, size), random.randint(0, size)) for _ in range(count)]


def small_ring(size: int) -> list[Position]:
    x = random.randint(0, size - 2)
    y = random.randint(0, size - 2)
    return [(x + dx, y + dy) for dx, dy in lattice_ring(2, random.choice([3, 3, 3, 4]))]


def doubtful_polygon() -> Polygon:
    if random.random() < 0.3:
        return Polygon(lattice_ring(4, random.randint(3, 7)))
    size = random.randint(3, 7)
    shell = box(0, 0, size, size).exterior if random.random() < 0.8 else lattice_ring(size, 4)
    holes = [ring for ring in (small_ring(size) for _ in range(random.randint(1, 5))) if Polygon(ring).is_valid]
    if random.random() < 0.1:
        holes.insert(0, box(1, 1, size - 1, size - 1).exterior.coords)
    return Polygon(shell, holes)


def validity() -> Iterator[dict]:
    for _ in range(6000):
        # Tenths are not exact, so points that were in line are then a hair to either side.
        scale = random.choice([1, 1, 0.1])
        polygon = shapely.transform(doubtful_polygon(), lambda points, scale=scale: points * scale + 1)
        yield {"shape": encoded(polygon), "text": polygon.wkt, "is_valid": polygon.is_valid}


def valid(make: Callable[[], Polygon]) -> Polygon:
    while not (polygon := make()).is_valid:
        pass
    return polygon


def star(x: float, y: float, radius: float, count: int) -> Polygon:
    def ring(scale: float) -> list[Position]:
        angles = (math.tau * index / count for index in range(count))
        rays = ((angle, radius * scale * random.uniform(0.5, 1)) for angle in angles)
        return [(x + length * math.cos(angle), y + length * math.sin(angle)) for angle, length in rays]

    return valid(lambda: Polygon(ring(1), [ring(0.3)] if random.random() < 0.5 else []))


def on_lattice() -> list[Polygon]:
    return [shapely.transform(valid(doubtful_polygon), lambda points: points + random.randint(1, 6)) for _ in range(25)]


def of_all_sizes() -> list[Polygon]:
    sizes = (10 ** random.uniform(-9, 1) for _ in range(60))
    stars = [star(random.gauss(5, size), random.gauss(-50, size), size, random.randint(3, 60)) for size in sizes]
    sliver = Polygon([(-70, -60), (80, 1), (80, 1 + 1e-13)])
    return [*stars, box(-180, -90, 180, 90), sliver, star(100, 40, 20, 3000)]


def tiling() -> list[Polygon]:
    sites = MultiPoint([(random.uniform(-9, -1), random.uniform(30, 38)) for _ in range(150)])
    return [cell.intersection(box(-9, 30, -1, 38)) for cell in shapely.voronoi_polygons(sites).geoms]


def nested_and_equal() -> list[Polygon]:
    return [star(20, 20, 1 + index / 20, 5) for index in range(30)] + [box(19, 19, 21, 22)] * 40


def fan() -> list[Polygon]:
    rim = [(3 + math.cos(math.tau * index / 200), 4 + math.sin(math.tau * index / 200)) for index in range(201)]
    return [Polygon([(3, 4), rim[index], rim[index + 1]]) for index in range(200)]


def in_metres() -> list[Polygon]:
    return [star(random.uniform(1e5, 2e5), random.uniform(4e5, 5e5), 10 ** random.uniform(1, 4.5), 20) for _ in range(60)]


def on_border(polygon: Polygon) -> Position:
    ring = random.choice([polygon.exterior, *polygon.interiors]).coords
    index = random.randrange(len(ring) - 1)
    (x0, y0), (x1, y1) = ring[index], ring[index + 1]
    share = random.choice([0, 0.5, random.random()])
    return x0 + (x1 - x0) * share, y0 + (y1 - y0) * share


def position(polygon: Polygon) -> Position:
    """On the border, one unit in the last place beside it, or anywhere close."""
    if random.random() < 0.3:
        west, south, east, north = polygon.bounds
        return random.uniform(west, east), random.uniform(south, north)
    # Beside zero, GEOS's own products underflow.
    x, y = (math.nextafter(value, random.choice([0, value, 2 * value])) for value in on_border(polygon))
    is_world = polygon.bounds[2] == 180
    return (min(max(x, -180), 180), min(max(y, -90), 90)) if is_world else (x, y)


def event(polygons: list[Polygon]):
    polygon = random.choice(polygons)
    kind = random.random()
    if kind < 0.75:
        return Point(position(polygon))
    if kind < 0.85:
        return LineString([position(polygon) for _ in range(random.randint(2, 4))])
    if kind < 0.88:
        return MultiPoint([position(random.choice(polygons)) for _ in range(3)])
    if kind < 0.94:
        return valid(lambda: Polygon([position(polygon) for _ in range(3)]))
    west, south, east, north = polygon.bounds
    around = star(*polygon.centroid.coords[0], min(east - west + north - south, 9) * random.uniform(0.1, 4), 8)
    return around if polygon.bounds[2] != 180 else Point(1, 1)


def scene(polygons: list[Polygon], reference: int) -> dict:
    # Some features share an id, and then overlap or not.
    ids = [f"fence {random.randrange(2 * len(polygons))}" for _ in polygons]
    shapely.prepare(polygons)

    def holding(shape) -> set[str]:
        return {name for name, holds in zip(ids, shapely.intersects(polygons, shape), strict=True) if holds}

    events = [shape for shape in (event(polygons) for _ in range(1500)) if shape.is_valid]
    ways = []
    for _ in range(300):
        start, end = (Point(position(random.choice(polygons))) for _ in range(2))
        if start != end and (reference != 4326 or abs(start.x - end.x) <= 180):
            crossed = holding(LineString([start, end])) - holding(start) - holding(end)
            ways.append({"from": encoded(start, reference), "to": encoded(end, reference), "fences": sorted(crossed)})
    return {
        "features": [[name, encoded(polygon, reference)] for name, polygon in zip(ids, polygons, strict=True)],
        "events": [{"shape": encoded(shape, reference), "text": shape.wkt, "fences": sorted(holding(shape))} for shape in events],
        "ways": ways,
    }


def scenes() -> Iterator[dict]:
    for make in (on_lattice, of_all_sizes, tiling, nested_and_equal, fan):
        yield scene(make(), 4326)
    yield scene(in_metres(), 28992)


random.seed(int(sys.argv[2]))
for line in {"validity": validity, "scenes": scenes}[sys.argv[1]]():
    print(json.dumps(line))
