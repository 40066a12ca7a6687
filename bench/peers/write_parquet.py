"""Polars on one thread: write_parquet.py LAKE FILE [LEVEL].

Reads a lake's rows into memory, in the order in which they were sent. Prints the best time of three to write and sync them with
zstd, at Polars's own level unless one is given.
"""

import json
import os
import sys
import timeit
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import polars as pl

lake, path = map(Path, sys.argv[1:3])
level = int(sys.argv[3]) if sys.argv[3:] else None
frame = pl.read_parquet(lake / "*.parquet").sort("seq").rechunk()


def write() -> None:
    frame.write_parquet(path, compression="zstd", compression_level=level)
    with path.open("rb") as file:
        os.fsync(file.fileno())


seconds = min(timeit.repeat(write, setup=lambda: path.unlink(missing_ok=True), number=1, repeat=3))
print(json.dumps({"seconds": seconds, "count": len(frame), "stored": path.stat().st_size}))
