"""Confluent's Protobuf and JSON Schema serializers, each across a change of schema.

confluent_formats.py (protobuf | json) (old | new) BROKERS REGISTRY TOPIC

The new version renames `sog` in Protobuf, and adds `state`. It runs in an empty folder.
"""

import importlib
import json
import sys
from pathlib import Path

import grpc_tools
from confluent_kafka import Producer
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from grpc_tools import protoc

kind, version, brokers, url, topic = sys.argv[1:]
is_new = version == "new"
registry = SchemaRegistryClient({"url": url})
producer = Producer({"bootstrap.servers": brokers})
PLACE = {"lon": 8.5, "lat": 47.25}


def send(serializer, value):
    producer.produce(topic, serializer(value, SerializationContext(topic, MessageField.VALUE)))


def protobuf():
    members = "int64 speed = 4; string state = 5;" if is_new else "int32 sog = 4;"
    Path("place.proto").write_text('syntax = "proto3"; package geo; message Place { double lon = 1; double lat = 2; }')
    Path("fleet.proto").write_text(f"""
        syntax = "proto3";
        package fleet;
        import "google/protobuf/timestamp.proto";
        import "place.proto";
        message Ping {{ string id = 1; }}
        message Reports {{
          message Other {{ int32 n = 1; }}
          message Fix {{ string id = 1; google.protobuf.Timestamp at = 2; geo.Place place = 3; {members} }}
        }}""")
    built_in = Path(grpc_tools.__file__).parent / "_proto"
    assert protoc.main(["protoc", "-I.", f"-I{built_in}", "--python_out=.", "place.proto", "fleet.proto"]) == 0
    sys.path.insert(0, ".")
    fleet = importlib.import_module("fleet_pb2")
    own = {"speed": 9, "state": "busy"} if is_new else {"sog": 7}
    for message in [fleet.Reports.Fix(id=version, at={"seconds": 1709632800}, place=PLACE, **own), fleet.Ping(id="ping")]:
        send(ProtobufSerializer(type(message), registry), message)


def json_schema():
    number = {"type": "number"}
    place = {"type": "object", "properties": {"lon": number, "lat": number}}
    registry.register_schema("place", Schema(json.dumps(place), "JSON"))
    properties = {
        "id": {"type": "string"},
        "at": {"type": "string", "format": "date-time"},
        "place": {"$ref": "place.json"},
        "speed": {"oneOf": [{"type": "null"}, {"type": "integer"}]},
    }
    value = {"id": version, "at": "2024-03-05T10:00:00Z", "place": PLACE, "speed": 7}
    if is_new:
        properties["state"] = {"type": ["string", "null"]}
        value |= {"speed": 9, "state": "busy"}
    text = json.dumps({"title": "Fix", "type": "object", "properties": properties})
    send(JSONSerializer(Schema(text, "JSON", [SchemaReference("place.json", "place", 1)]), registry), value)


{"protobuf": protobuf, "json": json_schema}[kind]()
producer.flush()
