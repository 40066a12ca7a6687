"""Rewrites parse/data/wkids.tsv.gz and definitions.tsv.gz from PROJ's database. Needs the pyproj package.

wkids: the code, its authority, the code that it is written as, its name as Esri's WKT has it, and 1 if in degrees.
definitions: the code, its PROJJSON, its Esri WKT, and one place as longitude, latitude, x and y.
"""

import gzip
import json
from pathlib import Path

from pyproj import CRS, Transformer
from pyproj.database import query_crs_info
from pyproj.enums import PJType
from pyproj.exceptions import CRSError, ProjError

KINDS = [PJType.GEOGRAPHIC_2D_CRS, PJType.GEOGRAPHIC_3D_CRS, PJType.PROJECTED_CRS, PJType.COMPOUND_CRS]
WEB_MERCATORS = (102100, 102113, 900913, 3785)


def successor(code: int, authority: str, crs: CRS) -> int:
    """Esri retires a WKID once EPSG has a code for the same reference."""
    if code in WEB_MERCATORS:
        return 3857
    later = crs.get_non_deprecated() if authority == "ESRI" and crs.is_deprecated else []
    same = [other.to_epsg(100) for other in later if other.to_proj4() == crs.to_proj4()]
    return same[0] if len(same) == 1 and same[0] else code


def esri_wkt(crs: CRS) -> str:
    try:
        return str(crs.to_wkt("WKT1_ESRI"))
    except CRSError:
        return ""


def probe(crs: CRS) -> str:
    area = crs.area_of_use
    if not area or not crs.is_projected:
        return ""
    place = (round(area.west + (area.east - area.west) % 361 * 0.4, 2), round(area.south * 0.6 + area.north * 0.4, 2))
    try:
        x, y = Transformer.from_crs(crs.geodetic_crs, crs.to_2d(), always_xy=True).transform(*place)
    except ProjError:
        return ""
    return f"{place[0]} {place[1]} {x:.2f} {y:.2f}"


def main() -> None:
    wkids: dict[int, str] = {}
    definitions: list[str] = []
    for authority in ("EPSG", "ESRI"):
        for info in query_crs_info(authority, KINDS, allow_deprecated=True):
            code = int(info.code)
            if code in wkids:
                continue
            crs = CRS.from_authority(authority, code)
            latest, in_degrees = successor(code, authority, crs), crs.axis_info[0].unit_name.lower() == "degree"
            wkt = esri_wkt(crs)
            name = wkt.split('"')[1] if wkt else ""
            wkids[code] = f"{code}\t{authority}\t{latest}\t{name}\t{int(in_degrees)}"
            definition = crs.to_json_dict()
            for prose in ("scope", "area", "bbox", "usages", "remarks"):
                definition.pop(prose, None)
            if latest == code:
                definitions.append(f"{code}\t{json.dumps(definition, separators=(',', ':'))}\t{wkt}\t{probe(crs)}")
    for table, lines in (("wkids", list(wkids.values())), ("definitions", definitions)):
        path = Path(__file__).parent / f"../../parse/data/{table}.tsv.gz"
        path.write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))


if __name__ == "__main__":
    main()
