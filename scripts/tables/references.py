"""Rewrites parse/data/wkids.tsv.gz and definitions.tsv.gz from PROJ's database. Needs the pyproj package.

wkids: the code, its authority, the code that it is written as, its name as Esri's WKT has it, and 1 if in degrees.
definitions: the code and its PROJJSON.
"""

import gzip
import json
import re
from pathlib import Path

from pyproj import CRS
from pyproj.database import query_crs_info
from pyproj.enums import PJType
from pyproj.exceptions import CRSError

KINDS = [PJType.GEOGRAPHIC_2D_CRS, PJType.GEOGRAPHIC_3D_CRS, PJType.PROJECTED_CRS, PJType.COMPOUND_CRS]
WEB_MERCATORS = (102100, 102113, 900913, 3785)


def successor(code: int, authority: str, crs: CRS) -> int:
    """Esri retires a WKID once EPSG has a code for the same reference."""
    if code in WEB_MERCATORS:
        return 3857
    later = crs.get_non_deprecated() if authority == "ESRI" and crs.is_deprecated else []
    same = [other.to_epsg(100) for other in later if other.to_proj4() == crs.to_proj4()]
    return same[0] if len(same) == 1 and same[0] else code


def esri_name(crs: CRS) -> str:
    try:
        found = re.match(r'\w+\["([^"]*)"', crs.to_wkt("WKT1_ESRI"))
    except CRSError:
        return ""
    return found[1] if found else ""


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
            wkids[code] = f"{code}\t{authority}\t{latest}\t{esri_name(crs)}\t{int(in_degrees)}"
            definition = crs.to_json_dict()
            for prose in ("scope", "area", "bbox", "usages", "remarks"):
                definition.pop(prose, None)
            if latest == code:
                definitions.append(f"{code}\t{json.dumps(definition, separators=(',', ':'))}")
    for name, lines in (("wkids", list(wkids.values())), ("definitions", definitions)):
        path = Path(__file__).parent / f"../../parse/data/{name}.tsv.gz"
        path.write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))


if __name__ == "__main__":
    main()
