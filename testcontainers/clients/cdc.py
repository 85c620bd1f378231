"""Avro and MongoDB through libraries that kajaq did not write.

The first argument names a function. Its arguments come as a JSON object on standard input, and
its result goes to standard output. Bytes travel as hex. Avro data travels as Python literals, so
that decimals and times reach the libraries without passing through any convention of kajaq's.
"""

import datetime
import decimal
import io
import json
import sys
import uuid
from collections.abc import Callable
from importlib import import_module
from typing import Any


def literal(text: str) -> Any:
    """Evaluates a test's own expression."""
    return eval(text, {"datetime": datetime, "Decimal": decimal.Decimal, "UUID": uuid.UUID})


def fastavro_encode(schema: str, data: list[str]) -> list[str]:
    """The bare Avro body of each datum."""
    fastavro = import_module("fastavro")
    parsed = fastavro.parse_schema(json.loads(schema))
    bodies = []
    for datum in data:
        body = io.BytesIO()
        fastavro.schemaless_writer(body, parsed, literal(datum))
        bodies.append(body.getvalue().hex())
    return bodies


def registry_client(url: str) -> Any:
    return import_module("confluent_kafka.schema_registry").SchemaRegistryClient({"url": url})


def context(topic: str, part: str, headers: list[tuple[str, bytes]]) -> Any:
    serialization = import_module("confluent_kafka.serialization")
    return serialization.SerializationContext(topic, part, headers)


def register(url: str, subject: str, schema: str, references: list[dict[str, Any]]) -> Any:
    """Registers a schema, and gives its id."""
    registry = import_module("confluent_kafka.schema_registry")
    listed = [registry.SchemaReference(**reference) for reference in references]
    return registry_client(url).register_schema(subject, registry.Schema(schema, "AVRO", listed))


def serialize(url: str, topic: str, part: str, data: list[str]) -> list[str]:
    """Frames each datum as Confluent's serializer does, with the subject's latest schema."""
    avro = import_module("confluent_kafka.schema_registry.avro")
    settings = {
        "auto.register.schemas": False,
        "use.latest.version": True,
        "subject.name.strategy.type": "TOPIC",
    }
    serializer = avro.AvroSerializer(registry_client(url), conf=settings)
    return [serializer(literal(datum), context(topic, part, [])).hex() for datum in data]


def deserialize(url: str, topic: str, part: str, messages: list[str]) -> list[str]:
    """What Confluent's deserializer makes of each message, as Python prints it."""
    avro = import_module("confluent_kafka.schema_registry.avro")
    settings = {"subject.name.strategy.type": "TOPIC"}
    deserializer = avro.AvroDeserializer(registry_client(url), conf=settings)
    return [repr(deserializer(bytes.fromhex(each), context(topic, part, []))) for each in messages]


def guid_header(guid: str) -> str:
    """The value that Confluent's serializer gives the header `__value_schema_id`."""
    registry = import_module("confluent_kafka.schema_registry")
    serde = import_module("confluent_kafka.schema_registry.common.serde")
    headers: list[tuple[str, bytes]] = []
    schema_id = serde.SchemaId("AVRO", None, guid)
    registry.header_schema_id_serializer(b"", context("topic", "value", headers), schema_id)
    return dict(headers)["__value_schema_id"].hex()


def extended_json(value: Any) -> Any:
    return json.loads(import_module("bson.json_util").dumps(value))


def documents(url: str, database: str, collection: str) -> Any:
    with import_module("pymongo").MongoClient(url) as client:
        return extended_json(list(client[database][collection].find().sort("_id")))


def command(url: str, database: str, command: str) -> Any:
    with import_module("pymongo").MongoClient(url) as client:
        return extended_json(
            client[database].command(import_module("bson.json_util").loads(command))
        )


FUNCTIONS: list[Callable[..., Any]] = [
    fastavro_encode,
    register,
    serialize,
    deserialize,
    guid_header,
    documents,
    command,
]

if __name__ == "__main__":
    function = {each.__name__: each for each in FUNCTIONS}[sys.argv[1]]
    json.dump(function(**json.load(sys.stdin)), sys.stdout)
