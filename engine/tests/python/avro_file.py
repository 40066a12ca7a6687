"""Writes an Avro file of every type with fastavro: avro_file.py PATH CODEC"""

import sys
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro

LINK = {"type": "record", "name": "Link", "fields": [{"name": "next", "type": ["null", "Link"]}]}
MEMBERS = {
    "flag": ("boolean", True),
    "long": ("long", -(2**63)),
    "float": ("float", 1.1),
    "bytes": ("bytes", b"\xff\x00"),
    "text": (["null", "string"], 'é"\n'),
    "kind": ({"type": "enum", "name": "Kind", "symbols": ["A", "B"]}, "B"),
    "day": ({"type": "int", "logicalType": "date"}, date(1969, 12, 31)),
    "at": ({"type": "long", "logicalType": "timestamp-micros"}, datetime(2020, 1, 2, 3, 4, 5, 6, UTC)),
    "sum": (
        {"type": "fixed", "name": "Sum", "size": 16, "logicalType": "decimal", "precision": 38, "scale": 3},
        Decimal("-0.256"),
    ),
    "uuid": ({"type": "string", "logicalType": "uuid"}, uuid.UUID(int=1)),
    "lists": ({"type": "map", "values": {"type": "array", "items": ["null", "int", "long"]}}, {"a": [1, None], "b": []}),
    "either": (["string", "int"], 5),
    "link": (LINK, {"next": {"next": None}}),
}
schema = {"type": "record", "name": "All", "fields": [{"name": name, "type": kind} for name, (kind, _) in MEMBERS.items()]}
with open(sys.argv[1], "wb") as file:
    fastavro.writer(file, schema, [{name: value for name, (_, value) in MEMBERS.items()}] * 1000, codec=sys.argv[2])
