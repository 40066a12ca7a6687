"""Evolves generated Avro schemas, and holds every value that geosluice reads to fastavro's.

    avro_evolution.py PROGRAM FOLDER FIRST_SEED END_SEED

Each file is read with the reader's schema, and with the definition that `infer` prints for that schema. It prints how
many values it compared, and how many records both refused.
"""

import base64
import copy
import io
import json
import random
import struct
import subprocess
import sys
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import fastavro

RECORDS = 25
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
PROMOTIONS = {
    "int": ["long", "float", "double"],
    "long": ["float", "double"],
    "float": ["double"],
    "string": ["bytes"],
    "bytes": ["string"],
}
LOGICAL = [
    {"type": "int", "logicalType": "date"},
    {"type": "long", "logicalType": "timestamp-millis"},
    {"type": "long", "logicalType": "timestamp-micros"},
    {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 3},
    {"type": "string", "logicalType": "uuid"},
]
# A union gets one type of each family, so that a Python value shows which branch it is of.
FAMILIES = {"int": "number", "long": "number", "float": "number", "double": "number"}
FAMILIES |= {"string": "text", "bytes": "text", "enum": "text", "fixed": "text"}


def kind(schema):
    if isinstance(schema, list):
        return "union"
    return schema if isinstance(schema, str) else schema["type"]


def label(schema):
    return schema["name"] if kind(schema) in ("record", "enum", "fixed") else kind(schema)


def family(schema):
    return FAMILIES.get(kind(schema), label(schema))


def filled(union):
    return [branch for branch in union if branch != "null"]


def as_float(number):
    return struct.unpack("f", struct.pack("f", number))[0]


class Generator:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.names = 0
        self.has_lost_a_symbol = False

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def record(self, depth):
        fields = [{"name": self.name("f"), "type": self.any(depth + 1)} for _ in range(self.rng.randint(1, 4))]
        return {"type": "record", "name": self.name("R"), "fields": fields}

    def any(self, depth):
        if self.rng.random() < 0.4:
            union = ["null"] if self.rng.random() < 0.6 else []
            for _ in range(self.rng.randint(1, 3)):
                self.add_branch(union, depth)
            return union
        return self.single(depth)

    def add_branch(self, union, depth):
        branch = self.single(depth)
        if family(branch) not in map(family, union):
            union.insert(self.rng.randint(0, len(union)), branch)

    def single(self, depth):
        choice = self.rng.randrange(14 if depth < 4 else 10)
        if choice < 7:
            return ["boolean", *PROMOTIONS, "double"][choice]
        if choice == 7:
            return self.rng.choice(LOGICAL)
        if choice == 8:
            return {"type": "enum", "name": self.name("E"), "symbols": ["A", "B", "C"]}
        if choice == 9:
            return {"type": "fixed", "name": self.name("X"), "size": 3}
        if choice == 10:
            return {"type": "array", "items": self.any(depth + 1)}
        if choice == 11:
            return {"type": "map", "values": self.any(depth + 1)}
        return self.record(depth)

    def value(self, schema):
        rng = self.rng
        match schema.get("logicalType", kind(schema)) if isinstance(schema, dict) else kind(schema):
            case "union":
                branch = rng.choice(schema)
                return (label(branch), self.value(branch)) if kind(branch) == "record" else self.value(branch)
            case "record":
                return {field["name"]: self.value(field["type"]) for field in schema["fields"]}
            case "array":
                return [self.value(schema["items"]) for _ in range(rng.randint(0, 3))]
            case "map":
                return {f"k{at}": self.value(schema["values"]) for at in range(rng.randint(0, 3))}
            case "enum":
                return rng.choice(schema["symbols"])
            case "date":
                return date(1970, 1, 1) + timedelta(days=rng.randint(-30_000, 30_000))
            case "timestamp-millis" | "timestamp-micros":
                return EPOCH + timedelta(milliseconds=rng.randint(-(10**12), 4 * 10**12))
            case "decimal":
                return Decimal(rng.randint(-(10**11), 10**11)).scaleb(-3)
            case "uuid":
                return uuid.UUID(int=rng.getrandbits(128))
            case "fixed":
                return rng.randbytes(3)
            case name:
                text = rng.choice(["", "hello", ' é"\n', "12"])
                whole = rng.choice([0, -1, 16_777_217, rng.randint(-(2**31), 2**31 - 1)])
                values = {"null": None, "boolean": rng.random() < 0.5, "int": whole, "long": whole * (2**31 + 1)}
                values |= {"float": as_float(rng.uniform(-180, 180)), "double": rng.uniform(-1e9, 1e9)}
                return (values | {"string": text, "bytes": text.encode()})[name]

    def new_field(self):
        inner = {"type": "record", "name": self.name("R"), "fields": [{"name": self.name("f"), "type": "double"}]}
        schema, default = self.rng.choice(
            [
                ("long", 2**62 + 1),
                ("string", "it's new"),
                ("boolean", True),
                (["null", "int"], None),
                (["string", "int"], "text"),
                ({"type": "array", "items": "int"}, [1, 2]),
                ({"type": "map", "values": "string"}, {"k": "v"}),
                (inner, {inner["fields"][0]["name"]: 0.1}),
            ]
        )
        return {"name": self.name("f"), "type": schema, "default": default}

    def evolve(self, schema):
        """A reader's schema for the writer's."""
        if kind(schema) == "union":
            union = [self.evolve_single(branch) for branch in schema]
            if len(filled(union)) > 2 and self.rng.random() < 0.3:
                union.remove(self.rng.choice(filled(union)))
        elif self.rng.random() < 0.25:
            union = [self.evolve_single(schema), *(["null"] if self.rng.random() < 0.5 else [])]
        else:
            return self.evolve_single(schema)
        had = [*union, *(schema if kind(schema) == "union" else [])]
        new = self.single(3)
        if self.rng.random() < 0.5 and family(new) not in map(family, had):
            union.append(new)
        self.rng.shuffle(union)
        return union

    def evolve_single(self, schema):
        rng = self.rng
        if isinstance(schema, str):
            return rng.choice([schema, schema, *PROMOTIONS.get(schema, [])])
        schema = copy.deepcopy(schema)
        if "name" in schema:
            self.rename_at_times(schema, "N")
        for key in ("items", "values"):
            if key in schema:
                schema[key] = self.evolve(schema[key])
        if kind(schema) == "enum" and rng.random() < 0.5:
            schema["symbols"] = ["D", "C", "B", "A"]
            if rng.random() < 0.3:
                schema |= {"symbols": ["C", "A", "OTHER"], "default": "OTHER"}
                self.has_lost_a_symbol = True
        if kind(schema) == "record":
            first, *others = schema["fields"]
            fields = [first, *(field for field in others if rng.random() < 0.8)]
            for field in fields:
                field["type"] = self.evolve(field["type"])
                self.rename_at_times(field, "g")
            fields += [self.new_field() for _ in range(rng.randint(0, 1))]
            rng.shuffle(fields)
            schema["fields"] = fields
        return schema

    def rename_at_times(self, named, prefix):
        if self.rng.random() < 0.25:
            named |= {"aliases": [named["name"]], "name": self.name(prefix)}


def compare(schema, theirs, ours):
    """Returns the number of values that are the same, and raises at one that is not."""
    if theirs is None or ours is None:
        assert theirs is None and ours is None, (theirs, ours)
        return 1
    match kind(schema):
        case "union":
            return compare_union(filled(schema), theirs, ours)
        case "record":
            assert list(ours) == [field["name"] for field in schema["fields"]], ours
            return sum(compare(field["type"], theirs[field["name"]], ours[field["name"]]) for field in schema["fields"])
        case "array":
            return sum(compare(schema["items"], *pair) for pair in zip(theirs, ours, strict=True))
        case "map":
            assert list(theirs) == list(ours), (theirs, ours)
            return sum(compare(schema["values"], theirs[key], ours[key]) for key in theirs)
        case "float":
            theirs, ours = as_float(theirs), as_float(ours)
        case "double":
            theirs, ours = float(theirs), float(ours)
    match theirs:
        case datetime():
            ours = datetime.fromisoformat(ours)
        case date() | uuid.UUID():
            theirs = str(theirs)
        case bytes():
            ours = base64.b64decode(ours)
    assert theirs == ours and isinstance(theirs, bool) == isinstance(ours, bool), (theirs, ours)
    return 1


def compare_union(branches, theirs, ours):
    record_name = None
    if isinstance(theirs, tuple):
        record_name, theirs = theirs
    if len(branches) == 1:
        return compare(branches[0], theirs, ours)
    [(name, value)] = [(name, value) for name, value in ours.items() if value is not None]
    [branch] = [branch for branch in branches if label(branch) == name]
    assert record_name in (None, name, *(branch.get("aliases", []) if kind(branch) == "record" else [])), (record_name, name)
    return compare(branch, theirs, value)


def read_with_fastavro(writer, reader, record):
    """`None` where the reader's schema has no place for the record."""
    message = io.BytesIO()
    fastavro.schemaless_writer(message, writer, record)
    message.seek(0)
    try:
        return fastavro.schemaless_reader(message, writer, reader, return_record_name=True)
    except fastavro.read.SchemaResolutionError:
        return None


def run(program, *arguments):
    ran = subprocess.run([program, *arguments], capture_output=True, check=False)
    assert ran.returncode in (0, 3), ran.stderr.decode()
    return ran.stdout.decode()


def write_feeds(program, folder, reader, generator):
    by_schema = folder / "schema.toml"
    by_schema.write_text(f"[format]\ntype = 'avro'\nschema = {json.dumps(json.dumps(reader))}\n")
    # A definition does not say which symbols an enum has.
    if generator.has_lost_a_symbol:
        return [by_schema]
    with open(folder / "reader.avro", "wb") as file:
        fastavro.writer(file, reader, [generator.value(reader)])
    by_definition = folder / "definition.toml"
    printed = run(program, "infer", folder / "reader.avro")
    # A step that `infer` proposes would add fields that the schema lacks.
    without_steps = printed.partition("[[steps]]")[0]
    by_definition.write_text(without_steps.replace('unknown_fields = "reject"', ""))
    return [by_schema, by_definition]


def check(program, folder, seed):
    generator = Generator(seed)
    writer = generator.record(0)
    writer["fields"] += [{"name": generator.name("f"), "type": generator.any(1)} for _ in range(6)]
    reader = generator.evolve_single(writer)
    for schema in (writer, reader):
        schema["fields"].append({"name": "number", "type": "int"})
    records = [generator.value(writer) | {"number": number} for number in range(RECORDS)]
    with open(folder / "data.avro", "wb") as file:
        fastavro.writer(file, writer, records)
    wanted = [read_with_fastavro(writer, reader, record) for record in records]

    values = 0
    for feed in write_feeds(program, folder, reader, generator):
        printed = run(program, "parse", "--feed", feed, "--rejects", folder / "rejects", folder / "data.avro")
        events = [json.loads(line, parse_float=Decimal) for line in printed.split("\n") if line]
        readable = [record for record in wanted if record is not None]
        assert [event["number"] for event in events] == [record["number"] for record in readable], feed
        values += sum(compare(reader, *pair) for pair in zip(readable, events, strict=True))
    return values, wanted.count(None)


def main():
    program, folder, first, end = sys.argv[1:]
    counts = []
    for seed in range(int(first), int(end)):
        try:
            counts.append(check(program, Path(folder), seed))
        except Exception as error:
            raise SystemExit(f"seed {seed}: {error!r}") from error
    values, refused = map(sum, zip(*counts, strict=True))
    print(json.dumps({"values": values, "refused": refused}))


main()
