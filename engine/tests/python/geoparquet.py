"""Prints what GeoPandas and Arrow find in a GeoParquet file."""

import json
import sys

import geopandas
import pyarrow.parquet

frame, file = geopandas.read_parquet(sys.argv[1]), pyarrow.parquet.ParquetFile(sys.argv[1])
group = file.metadata.row_group(0)
statistics = {column.path_in_schema: column.statistics for column in map(group.column, range(group.num_columns))}
found = {
    "epsg": frame.crs.to_epsg(),
    "shapes": list(frame.geometry.to_wkt(rounding_precision=0).fillna("null")),
    "ids": [int(value) for value in frame["id"]],
    "geo": json.loads(file.metadata.metadata[b"geo"]),
    "west": round(statistics["bbox.xmin"].min),
    "compression": group.column(0).compression,
    "near": len(geopandas.read_parquet(sys.argv[1], bbox=(154_000, 462_000, 156_000, 464_000))),
}
print(json.dumps(found))
