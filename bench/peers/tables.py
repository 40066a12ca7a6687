"""Polars and DuckDB, on one thread: tables.py (polars | duckdb) FEED.toml FILE [STEPS].

Prints the best time of four warm passes. STEPS names a workload of bench/harness/steps.py.
"""

import json
import os
import sys
import timeit
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["POLARS_MAX_THREADS"] = "1"

import duckdb
import polars as pl

peer, feed_file, file = sys.argv[1:4]
workload = sys.argv[4] if sys.argv[4:] else "none"
feed = tomllib.loads(Path(feed_file).read_text())
kinds = {field["name"]: field["type"] for field in feed["definition"]["fields"]}
is_european = "locale" in feed["format"]
separator, pattern = (";", "%d.%m.%Y %H:%M:%S") if is_european else (",", "%Y-%m-%dT%H:%M:%S")
# Neither reads grouped digits, so that column is mended as text.
kinds["seq"] = "string" if is_european else "long"
text = Path(file).read_bytes()
has_quotes = b'"' in text[:10_000]
database = duckdb.connect(config={"threads": 1})


def with_polars() -> Any:
    types = {"double": pl.Float64, "integer": pl.Int32, "long": pl.Int64, "boolean": pl.Boolean}
    schema = {name: types.get(kind, pl.String) for name, kind in kinds.items()}
    quote = '"' if has_quotes else None
    frame = pl.read_csv(text, has_header=False, schema=schema, separator=separator, quote_char=quote, decimal_comma=is_european)
    seq = pl.col("seq").str.replace_all(".", "", literal=True).cast(pl.Int64) if is_european else pl.col("seq")
    return frame.with_columns(pl.col("time").str.to_datetime(pattern, cache=False), seq, point=pl.struct("lon", "lat"))


def with_duckdb() -> Any:
    options = f"delim = '{separator}', header = false, auto_detect = false, columns = {kinds}"
    options += f", decimal_separator = ',', timestampformat = '{pattern}'" if is_european else ""
    mend = "REPLACE (replace(seq, '.', '')::BIGINT AS seq)" if is_european else ""
    return database.sql(f"SELECT * {mend}, {{x: lon, y: lat}} AS point FROM read_csv('{file}', {options})").to_arrow_table()


def steps() -> Callable[[Any], Any]:
    """What Polars does with the parsed frame. A lookup's table is read only once."""
    if workload == "none":
        return lambda frame: frame
    if workload in kinds:
        table = pl.read_csv(Path(feed_file).with_name(f"{workload}.csv"))
        return lambda frame: frame.join(table, on=workload, how="left")
    is_kept = (pl.col("speed") > 10) & (pl.col("status") != "out_of_service")
    feet = (pl.col("alt") * 3.28084).round(mode="half_away_from_zero")
    third = pl.col("track_id") + "/" + pl.col("status") if workload == "text" else pl.col("time").dt.hour()
    return lambda frame: frame.filter(is_kept).with_columns(knots=pl.col("speed") / 1.852, feet=feet, third=third)


def added_sum(column: pl.Series) -> int:
    if column.dtype == pl.String:
        return int(column.str.len_bytes().sum())
    return int(((column * 1e3).round() if column.dtype == pl.Float64 else column).cast(pl.Int64).sum())


read: Callable[[], Any] = {"polars": with_polars, "duckdb": with_duckdb}[peer]
apply_steps = steps()


def parse() -> Any:
    return apply_steps(read())


terms = (
    pl.col("seq") + pl.col("time").dt.epoch("s") + (pl.col("lon") * 1e6).round().cast(pl.Int64) + pl.col("status").str.len_bytes()
)
result = pl.DataFrame(parse())
count, checksum = result.select(pl.len(), terms.sum()).row(0)
checksum += sum(added_sum(result[name]) for name in result.columns[result.columns.index("point") + 1 :])
print(json.dumps({"seconds": min(timeit.repeat(parse, number=1, repeat=4)), "count": count, "checksum": checksum}))
