"""Polars and DuckDB, on one thread: tables.py (polars | duckdb) FEED.toml FILE. Prints the best time of four warm passes."""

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

peer, feed_file, file = sys.argv[1:]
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


parse: Callable[[], Any] = {"polars": with_polars, "duckdb": with_duckdb}[peer]
terms = (
    pl.col("seq") + pl.col("time").dt.epoch("s") + (pl.col("lon") * 1e6).round().cast(pl.Int64) + pl.col("status").str.len_bytes()
)
count, checksum = pl.DataFrame(parse()).select(pl.len(), terms.sum()).row(0)
print(json.dumps({"seconds": min(timeit.repeat(parse, number=1, repeat=4)), "count": count, "checksum": checksum}))
