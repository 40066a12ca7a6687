"""Values for the Avro sink, each with the bytes that fastavro writes for it.

avro_cases.py values      prints a line for each case: the column's type, its JSON, the schema and the outcome
avro_cases.py file PATH   writes a container of mixed unions and logical types, and prints each record's bytes
"""

import io
import json
import random
import struct
import sys
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal, getcontext

import fastavro
import numpy

getcontext().prec = 100
REJECT, REFUSED = object(), object()


def record(name, **fields):
    members = [{"name": key, **kind} if is_field(kind) else {"name": key, "type": kind} for key, kind in fields.items()]
    return {"type": "record", "name": name, "fields": members}


def is_field(kind):
    return isinstance(kind, dict) and ("default" in kind or "aliases" in kind)


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


def decimal(precision, scale, size=None):
    if size is None:
        return logical("bytes", "decimal", precision=precision, scale=scale)
    return {**logical("fixed", "decimal", precision=precision, scale=scale, size=size), "name": "Sum"}


def encoded(schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return out.getvalue().hex()


MILLIS, MICROS, NANOS = (logical("long", f"timestamp-{unit}") for unit in ("millis", "micros", "nanos"))
LOCAL = logical("long", "local-timestamp-millis")
ENUM = {"type": "enum", "name": "State", "symbols": ["IDLE", "BUSY"]}
UUID = {"type": "fixed", "name": "Id", "size": 16, "logicalType": "uuid"}
DURATION = {"type": "fixed", "name": "Span", "size": 12, "logicalType": "duration"}
PAIR = {"type": "fixed", "name": "Pair", "size": 2}
MOVE, HEAT = record("Move", id="long", speed=["null", "double"]), record("Heat", id="long", degrees=["null", "double"])
FLAT = "struct<id: long, speed: double, degrees: double>"
EITHER = "struct<int: integer, string: string>"
NOON, FINE = '"2024-07-05T12:00:00.123Z"', '"2024-07-05T12:00:00.123456Z"'
AT_NOON = datetime(2024, 7, 5, 12, 0, 0, 123000, UTC)

# The column's type, its value as JSON, the schema, and the value for fastavro, where a tuple names a union's branch.
CASES = [
    ("long", "16777217", ["null", "float", "long"], ("long", 16777217)),
    ("long", "16777217", ["float", "double"], ("double", 16777217)),
    ("long", "16777217", "float", REJECT),
    ("long", "16777216", "float", 16777216),
    ("long", "5", ["int", "long"], ("long", 5)),
    ("long", "5", ["double", "int"], ("int", 5)),
    ("long", "2147483648", ["int", "long"], ("long", 2**31)),
    ("long", "2147483648", ["int", "double"], ("double", 2**31)),
    ("long", "2147483648", ["null", "int"], REJECT),
    ("long", "9007199254740993", "double", REJECT),
    ("long", "9007199254740993", ["double", "string"], ("string", "9007199254740993")),
    ("long", "9223372036854775807", "double", REJECT),
    ("long", str(2**60), "double", 2**60),
    ("long", "12", decimal(4, 2), Decimal(12)),
    ("long", "123", decimal(4, 2), REJECT),
    ("long", "5", MILLIS, REFUSED),
    ("long", "5", "boolean", REFUSED),
    ("long", "null", "long", REJECT),
    ("long", "null", ["long", "null"], None),
    ("short", "-5", ["string", "float", "long", "int"], ("int", -5)),
    ("integer", "16777217", ["float", "long"], ("long", 16777217)),
    ("double", "16777217", ["float", "double"], ("double", 16777217)),
    ("double", "16777217", ["float", "long"], ("long", 16777217)),
    ("double", "16777217", "float", REJECT),
    ("double", "8.5", ["float", "double"], ("double", 8.5)),
    ("double", "8.5", "float", 8.5),
    ("double", "0.1", "float", 0.1),
    ("double", "0.10000000149011612", "float", 0.1),
    ("double", "47.123456789", "float", REJECT),
    ("double", "47.123456789", ["float", "string"], ("string", "47.123456789")),
    ("double", "1e39", "float", REJECT),
    ("double", "1e-60", "float", REJECT),
    ("double", "60.0", "int", 60),
    ("double", "60.5", "long", REJECT),
    ("double", "9223372036854775808", "long", REJECT),
    ("double", "0.1", decimal(9, 2), Decimal("0.1")),
    ("double", "0.125", decimal(9, 2), REJECT),
    ("float", "0.1", ["double", "float"], ("float", 0.1)),
    ("float", "0.1", "double", 0.1),
    ("decimal(9,2)", "-1.50", decimal(9, 1), Decimal("-1.5")),
    ("decimal(9,2)", "-1.55", decimal(9, 1), REJECT),
    ("decimal(9,2)", "-1.55", ["string", "double", decimal(9, 2)], ("bytes", Decimal("-1.55"))),
    ("decimal(9,2)", "-1.55", [decimal(9, 1), "double"], ("double", -1.55)),
    ("decimal(9,2)", "-1.28", decimal(9, 2, 4), Decimal("-1.28")),
    ("decimal(9,2)", "0", decimal(2, 2), Decimal(0)),
    ("decimal(9,2)", "3.00", "int", 3),
    ("decimal(9,2)", "1234567.89", "float", REJECT),
    ("decimal(38,20)", "0.12345678901234567891", "double", REJECT),
    ("decimal(38,0)", "9" * 38, decimal(60, 20), Decimal("9" * 38)),
    ("string", f'"-{"7" * 45}.25"', decimal(50, 2), Decimal(f"-{'7' * 45}.25")),
    ("string", '"1e5"', decimal(50, 2), REJECT),
    ("string", '"5"', "long", REFUSED),
    ("string", '"BUSY"', [ENUM, "string"], ("State", "BUSY")),
    ("string", '"BUSY"', ["string", ENUM], ("string", "BUSY")),
    ("string", '"LOST"', [ENUM, "string"], ("string", "LOST")),
    ("string", '"LOST"', ENUM, REJECT),
    ("string", '"ab"', ["bytes", PAIR, "string"], ("string", "ab")),
    ("string", f'"{uuid.UUID(int=258)}"', UUID, uuid.UUID(int=258).bytes),
    ("string", '"sixteen letters!"', UUID, REJECT),
    ("binary", '"/wA="', [PAIR, "bytes"], ("Pair", b"\xff\x00")),
    ("binary", '"/w=="', [PAIR, "bytes"], ("bytes", b"\xff")),
    ("binary", '"aGVsbG8="', "string", "hello"),
    ("binary", '"/w=="', "string", REJECT),
    ("boolean", "true", ["string", "boolean"], ("boolean", True)),
    ("date", '"1969-12-31"', ["string", logical("int", "date")], ("int", date(1969, 12, 31))),
    ("date", '"1969-12-31"', "int", REFUSED),
    ("timestamp", NOON, ["string", MILLIS], ("long", AT_NOON)),
    ("timestamp", FINE, [MILLIS, "string"], ("string", FINE.strip('"'))),
    ("timestamp", FINE, MILLIS, REJECT),
    ("timestamp", NOON, MICROS, AT_NOON),
    ("timestamp", NOON, NANOS, 1720180800123000000),
    ("timestamp", '"2263-01-01T00:00:00Z"', NANOS, REJECT),
    ("timestamp", NOON, LOCAL, 1720180800123 + 2 * 3600_000),
    ("timestamp", '"1969-12-31T12:00:00Z"', LOCAL, -11 * 3600_000),
    ("timestamp", NOON, "long", REFUSED),
    ("geometry", '"POINT(1 2)"', "bytes", struct.pack("<BIdd", 1, 1, 1, 2)),
    ("array<long>", "[1,null,4294967296]", {"type": "array", "items": ["null", "int", "double"]}, [1, None, ("double", 2**32)]),
    ("array<double>", "[8.5,47.123456789]", {"type": "array", "items": "float"}, REJECT),
    ("map<string,double>", '{"a":0.5}', {"type": "map", "values": ["float", "double"]}, {"a": ("double", 0.5)}),
    (FLAT, '{"id":1,"speed":2.5}', [HEAT, MOVE], ("Move", {"id": 1, "speed": 2.5})),
    (FLAT, '{"id":1,"degrees":2.5}', [MOVE, HEAT], ("Heat", {"id": 1, "degrees": 2.5})),
    (FLAT, '{"id":1,"speed":2.5,"degrees":2.5}', [MOVE, HEAT], REJECT),
    (FLAT, '{"id":1,"speed":2.5,"degrees":2.5}', ["null", MOVE], ("Move", {"id": 1, "speed": 2.5})),
    ("struct<x: double>", '{"x":8.5}', [record("A", x="float"), record("B", x="double")], ("B", {"x": 8.5})),
    (EITHER, '{"int":5}', ["string", "int"], ("int", 5)),
    (EITHER, '{"string":"5"}', ["int", "string"], ("string", "5")),
    (EITHER, '{"int":5}', ["string", "long"], ("long", 5)),
    (EITHER, '{"int":5}', ["string", "boolean"], REJECT),
    (EITHER, "{}", ["int", "string", "null"], None),
    (EITHER, '{"int":5,"string":"5"}', ["int", "string"], REJECT),
    ("struct<a: long>", '{"a":1}', record("R", a="long", b={"type": ["int", "string"], "default": "x"}), {"a": 1, "b": "x"}),
    ("struct<a: long>", '{"a":1}', record("R", a="long", b={"type": ["int", "long"], "default": 2**40}), {"a": 1, "b": 2**40}),
    ("struct<a: long>", '{"a":1}', record("R", a="long", b={"type": "int", "default": 2**40}), REFUSED),
    ("struct<a: long>", '{"a":1}', record("R", a="long", b="long"), REFUSED),
    ("struct<a: long>", '{"a":1}', record("R", a="long", A={"type": "long", "default": 7}), {"a": 1, "A": 7}),
    ("struct<a: long>", '{"a":1}', record("R", b={"type": "long", "default": 7, "aliases": ["a"]}), {"b": 1}),
    ("struct<a: long>", '{"a":1}', record("R", b={"type": "long", "default": 7}), REFUSED),
]  # fmt: skip


def generated():
    """Numbers of every length, judged by Python's exact comparisons and NumPy's shortest forms."""
    rng = random.Random(1)
    for _ in range(500):
        whole = rng.randint(-(2 ** rng.randint(1, 40)), 2**20) << rng.randint(0, 23)
        whole += rng.choice([0, 1])
        yield "long", str(whole), "float", whole if int(numpy.float32(whole)) == whole else REJECT
        yield "long", str(whole), "double", whole if int(float(whole)) == whole else REJECT
        double = float(f"{rng.uniform(-200, 200):.{rng.randint(0, 9)}f}")
        single = numpy.float32(double)
        yield "double", repr(double), "float", double if double in (float(single), float(str(single))) else REJECT
        amount = Decimal(rng.randint(-(10 ** rng.randint(1, 30)), 10**15) | 1).scaleb(-4)
        yield "decimal(38,4)", f"{amount:f}", decimal(60, 9), amount
        yield "decimal(38,4)", f"{amount:f}", decimal(38, 4, 20), amount


def values():
    for kind, text, schema, value in [*CASES, *generated()]:
        if value is REJECT:
            outcome = "reject"
        elif value is REFUSED:
            outcome = "refused"
        else:
            outcome = encoded(schema, value)
        print(json.dumps({"type": kind, "json": text, "schema": schema, "outcome": outcome}))


def file(path):
    branches = [
        None,
        ("int", 5),
        ("long", 5),
        ("float", 0.5),
        ("double", 16777217),
        ("string", "IDLE"),
        ("State", "IDLE"),
        ("bytes", b"ab"),
        ("Pair", b"ab"),
        ("Left", {"x": 1}),
        ("Right", {"x": 1}),
        ("array", [("string", "a"), ("boolean", True)]),
    ]
    items = {"type": "array", "items": ["boolean", "string"]}
    twins = [record("Left", x="long"), record("Right", x="long")]
    mixed = ["null", "int", "long", "float", "double", "string", ENUM, "bytes", PAIR, *twins, items]
    schema = record("All", mixed=mixed, local=LOCAL, id=UUID, span=DURATION, wide=decimal(50, 2), nothing="null")
    rest = {
        "local": 1720180800123,
        "id": uuid.UUID(int=258).bytes,
        "span": struct.pack("<III", 1, 2, 2**32 - 1),
        "wide": Decimal(f"-{'7' * 45}.25"),
        "nothing": None,
    }
    records = [{"mixed": branch, **rest} for branch in branches]
    with open(path, "wb") as out:
        fastavro.writer(out, schema, records)
    print(json.dumps({"schema": schema, "records": [encoded(schema, one) for one in records]}))


{"values": values, "file": file}[sys.argv[1]](*sys.argv[2:])
