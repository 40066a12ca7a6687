"""Compares geosluice with pyproj on every projected code of EPSG's and Esri's, or on a seeded sample of them.

    scripts/python scripts/compare_projections.py target/debug/geosluice [--sample COUNT] [--seed SEED]

It fails unless 99% of the codes that pyproj shifts agree within 5 m, and every other code is refused or explained.
Some of the codes are tried again as WKT, in each dialect.
perf/projections.md has the method.
"""

import argparse
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

# pyproj reads this as it is imported.
os.environ["PROJ_NETWORK"] = "OFF"

import pyproj
from pyproj import CRS, Geod, Transformer
from pyproj.database import query_crs_info
from pyproj.enums import PJType
from pyproj.exceptions import ProjError
from pyproj.transformer import TransformerGroup

TOLERANCE_METRES = 5.0
AGREEING_SHARE_MIN = 0.99
CODES_SHOWN_MAX = 12
WKT_DIALECTS = ("WKT1_GDAL", "WKT1_ESRI", "WKT2_2019")
# One in this many codes is tried as WKT too. A process takes 1,000 different ones.
WKT_STRIDE = 10

AGREES = "agrees"
UNEXPLAINED = "UNEXPLAINED"
# Adams' square, whose scale PROJ 9.6 has changed to match Esri's. pyproj has the PROJ before it.
CHANGED_IN_PROJ = {"ESRI:54098"}

FEED = """
[format]
field_separator = "|"
quote = ""

[definition]
fields = [
  { name = "code", type = "string" },
  { name = "reference", type = "string" },
  { name = "x", type = "double" },
  { name = "y", type = "double" },
]

[geometry]
x = "x"
y = "y"
spatial_reference = "reference"
transform_to = 4326
"""

Point = tuple[float, float]


@dataclass(frozen=True)
class Case:
    """A point in a projected system, and where pyproj puts it in WGS 84."""

    code: str
    # The code again, or its WKT.
    reference: str
    point: Point
    expected: Point
    is_ballpark: bool


def projected_codes() -> list[str]:
    infos = [*query_crs_info("EPSG", PJType.PROJECTED_CRS, allow_deprecated=True)]
    infos += query_crs_info("ESRI", PJType.PROJECTED_CRS, allow_deprecated=True)
    return sorted({f"{info.auth_name}:{info.code}" for info in infos})


def random_point(crs: CRS, chance: random.Random) -> Point:
    """A place in the inner four fifths of the system's area, in its own coordinates."""
    area = crs.area_of_use
    base = crs.geodetic_crs
    if area is None or base is None or base.prime_meridian is None:
        raise ProjError("the system has no area")
    width = area.east - area.west + (360 if area.east < area.west else 0)
    longitude = area.west + width * chance.uniform(0.1, 0.9)
    latitude = area.south + (area.north - area.south) * chance.uniform(0.1, 0.9)
    longitude -= math.degrees(base.prime_meridian.longitude * float(base.prime_meridian.unit_conversion_factor))
    unit = math.degrees(base.axis_info[0].unit_conversion_factor)
    x, y = Transformer.from_crs(base, crs, always_xy=True).transform(longitude / unit, latitude / unit, errcheck=True)
    return x, y


def make_case(code: str, seed: int, dialect: str | None = None) -> Case | None:
    """None if pyproj cannot transform the code, or cannot write it in the dialect."""
    try:
        reference = CRS(code).to_wkt(dialect) if dialect else code
        point = random_point(CRS(code), random.Random(f"{seed} {code}"))
        transformer = Transformer.from_crs(reference, "EPSG:4326", always_xy=True)
        longitude, latitude = transformer.transform(*point, errcheck=True)
        operation = transformer.get_last_used_operation()
    except ProjError:
        return None
    if not math.isfinite(longitude + latitude):
        return None
    return Case(code, reference, point, (longitude, latitude), "Ballpark" in operation.description)


def run(program: Path, cases: list[Case], folder: Path, skips_shift: bool) -> dict[str, Point | str]:
    """Each code's position in WGS 84, or the reason of its reject."""
    feed = folder / "feed.toml"
    feed.write_text(f"{FEED}skip_datum_shift = {json.dumps(skips_shift)}\n")
    rejects = folder / "rejects.jsonl"
    rejects.unlink(missing_ok=True)
    records = "".join(f"{case.code}|{case.reference}|{case.point[0]!r}|{case.point[1]!r}\n" for case in cases)
    command: list[str | Path] = [program, "parse", "--feed", feed, "--rejects", rejects]
    ran = subprocess.run(command, input=records, capture_output=True, text=True, check=False)
    if ran.returncode not in (0, 3):
        sys.exit(f"{program} exits with {ran.returncode}: {ran.stderr}")
    results: dict[str, Point | str] = {}
    for event in map(json.loads, ran.stdout.splitlines()):
        longitude, latitude = event["geometry"]["coordinates"]
        results[event["code"]] = (longitude, latitude)
    if rejects.exists():
        for reject in map(json.loads, rejects.read_text().splitlines()):
            results[reject["raw"].split("|")[0]] = reject["reason"]
    return results


def metres_between(a: Point, b: Point) -> float:
    return float(Geod(ellps="WGS84").inv(*a, *b)[2])


def is_published_result(case: Case, result: Point) -> bool:
    """Whether pyproj gives it too, when it is made to take another of the code's shifts."""
    with warnings.catch_warnings(action="ignore"):
        group = TransformerGroup(case.code, "EPSG:4326", always_xy=True, allow_ballpark=False)
    return any(metres_between(other.transform(*case.point), result) < 0.01 for other in group.transformers)


def judge(case: Case, result: Point | str) -> str:
    if isinstance(result, str):
        if "skip_datum_shift" in result:
            return "refused: needs skip_datum_shift"
        return "refused: " + result.rsplit(": ", 1)[-1].lstrip("-0123456789.,e ")
    if metres_between(case.expected, result) <= TOLERANCE_METRES:
        return AGREES
    if case.code in CHANGED_IN_PROJ:
        return "explained: its formula has changed in PROJ"
    if is_published_result(case, result):
        if case.reference != case.code:
            return "explained: takes a shift of the code that the WKT stands for"
        return "explained: takes a published shift that pyproj does not take here"
    return UNEXPLAINED


def report(title: str, cases: list[Case], results: dict[str, Point | str]) -> dict[str, list[str]]:
    """Prints the codes by verdict, and returns them."""
    verdicts = defaultdict(list)
    for case in cases:
        verdicts[judge(case, results[case.code])].append(case.code)
    print(f"{title}: {len(cases)}")
    for verdict, codes in sorted(verdicts.items()):
        shown = "" if verdict == AGREES else f" ({' '.join(codes[:CODES_SHOWN_MAX])})"
        print(f"  {len(codes):5} {verdict}{shown}")
    return verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=Path)
    parser.add_argument("--sample", type=int, metavar="COUNT")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()

    codes = projected_codes()
    if arguments.sample:
        codes = sorted(random.Random(arguments.seed).sample(codes, arguments.sample))
    with tempfile.TemporaryDirectory() as folder:
        # Neither side may find a grid. pyproj has none in its own folder.
        os.environ["PROJ_USER_WRITABLE_DIRECTORY"] = folder
        os.environ["PROJ_DATA"] = folder
        cases = [case for code in codes if (case := make_case(code, arguments.seed))]
        shifted = [case for case in cases if not case.is_ballpark]
        ballparks = [case for case in cases if case.is_ballpark]
        by_default = run(arguments.program, cases, Path(folder), skips_shift=False)
        skipping = run(arguments.program, ballparks, Path(folder), skips_shift=True)
        by_dialect = {}
        for dialect in WKT_DIALECTS:
            tried = [make_case(case.code, arguments.seed, dialect) for case in shifted[::WKT_STRIDE]]
            texts = [case for case in tried if case and not case.is_ballpark]
            by_dialect[dialect] = (texts, run(arguments.program, texts, Path(folder), skips_shift=False))

    print(f"pyproj {pyproj.__version__}, with PROJ {pyproj.proj_version_str}, transforms {len(cases)} of {len(codes)} codes")
    reports = [
        report("Shifted by pyproj", shifted, by_default),
        report("A ballpark in pyproj", ballparks, by_default),
        report("The same, with skip_datum_shift", ballparks, skipping),
        *(report(f"Shifted by pyproj as {dialect}", *tried) for dialect, tried in by_dialect.items()),
    ]
    share = len(reports[0][AGREES]) / len(shifted)
    print(f"{share:.2%} of the shifted codes agree within {TOLERANCE_METRES:g} m")
    if share < AGREEING_SHARE_MIN or any(UNEXPLAINED in verdicts for verdicts in reports):
        sys.exit(1)


if __name__ == "__main__":
    main()
