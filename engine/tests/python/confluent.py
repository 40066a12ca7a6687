"""Confluent's own serializers: confluent.py (write | read | bytes) BROKERS REGISTRY TOPIC"""

import json
import sys
from datetime import UTC, datetime
from decimal import Decimal

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

action, brokers, url, topic = sys.argv[1:]
registry = SchemaRegistryClient({"url": url})
KEY, VALUE = (SerializationContext(topic, field) for field in (MessageField.KEY, MessageField.VALUE))


def record(name, *fields):
    return json.dumps({"type": "record", "name": name, "namespace": "fleet", "fields": fields})


def write():
    registry.register_schema("place", Schema(record("Place", {"name": "x", "type": "double"}, {"name": "y", "type": "double"})))
    common = [
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
        {"name": "place", "type": "fleet.Place"},
    ]
    old = record("Report", {"name": "id", "type": "int"}, {"name": "gone", "type": "string"}, *common)
    new = record("Report", *common, {"name": "id", "type": "long"}, {"name": "state", "type": "string", "default": "idle"})
    values = {"at": datetime(2020, 1, 2, tzinfo=UTC), "price": Decimal("-1.50"), "place": {"x": 1.5, "y": 2.5}}
    producer, key = Producer({"bootstrap.servers": brokers}), AvroSerializer(registry, '"string"')
    for number, (text, own) in enumerate([(old, {"gone": "soon"}), (new, {"state": "busy"})]):
        schema = Schema(text, "AVRO", [SchemaReference("fleet.Place", "place", 1)])
        value = AvroSerializer(registry, schema)({"id": number, **values, **own}, VALUE)
        producer.produce(topic, value, key(f"k{number}", KEY))
    producer.flush()


def read():
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": topic, "enable.partition.eof": True})
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    decode = AvroDeserializer(registry)
    while not (message := consumer.poll(60)).error():
        print(json.dumps([decode(message.key(), KEY), decode(message.value(), VALUE)], default=str))


def print_bytes():
    """The message that the serializer makes of `hello`, where the schema is `bytes`."""
    print(json.dumps(list(AvroSerializer(registry, '"bytes"')(b"hello", VALUE))))


{"write": write, "read": read, "bytes": print_bytes}[action]()
