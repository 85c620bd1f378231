"""Protobuf and JSON Schema through Google's and Confluent's libraries.

The first argument names a function. Its arguments come as a JSON object on standard input, and
its result goes to standard output. Bytes travel as hex.
"""

import json
import sys
import tempfile
from collections.abc import Callable
from importlib import import_module, resources
from pathlib import Path
from typing import Any

SUBJECTS = {"subject.name.strategy.type": "TOPIC"}


def descriptor_set(directory: str, file: str) -> str:
    """What `protoc --include_imports --descriptor_set_out` writes."""
    with tempfile.TemporaryDirectory() as scratch:
        out, well_known = Path(scratch, "set"), resources.files("grpc_tools") / "_proto"
        flags = [f"-I{directory}", f"-I{well_known}", "--include_imports", f"-o{out}"]
        assert import_module("grpc_tools.protoc").main(["protoc", *flags, file]) == 0
        return out.read_bytes().hex()


def message_class(directory: str, file: str, message: str) -> Any:
    files = import_module("google.protobuf.descriptor_pb2").FileDescriptorSet
    pool = import_module("google.protobuf.descriptor_pool").Default()
    for each in files.FromString(bytes.fromhex(descriptor_set(directory, file))).file:
        if each.name.startswith("google/"):
            import_module(each.name.removesuffix(".proto").replace("/", ".") + "_pb2")
        else:
            pool.Add(each)
    factory = import_module("google.protobuf.message_factory")
    return factory.GetMessageClass(pool.FindMessageTypeByName(message))


def to_message(kind: Any, document: str) -> Any:
    return import_module("google.protobuf.json_format").Parse(document, kind())


def to_json(message: Any) -> Any:
    mapping = import_module("google.protobuf.json_format")
    return mapping.MessageToDict(message, preserving_proto_field_name=True)


def or_null(function: Callable[[str], Any], items: list[str]) -> list[Any]:
    """The result for each item, or null where the library refuses it."""
    results = []
    for item in items:
        try:
            results.append(function(item))
        except Exception:  # noqa: BLE001 - the libraries raise many kinds.
            results.append(None)
    return results


def google_encode(schema: dict[str, str], documents: list[str]) -> list[Any]:
    kind = message_class(**schema)
    return or_null(lambda it: to_message(kind, it).SerializeToString().hex(), documents)


def google_decode(schema: dict[str, str], messages: list[str]) -> list[Any]:
    kind = message_class(**schema)
    return or_null(lambda it: to_json(kind.FromString(bytes.fromhex(it))), messages)


def built_in_files(names: list[str]) -> list[str]:
    """The descriptors that Confluent's client has for imports that it does not register."""
    found = []
    for name in names:
        module = name.removesuffix(".proto").replace("/", ".") + "_pb2"
        prefix = "confluent_kafka.schema_registry." if name.startswith("confluent/") else ""
        found.append(import_module(prefix + module).DESCRIPTOR.serialized_pb.hex())
    return found


def registry_client(url: str) -> Any:
    return import_module("confluent_kafka.schema_registry").SchemaRegistryClient({"url": url})


def context(topic: str, part: str, headers: list[tuple[str, bytes]]) -> Any:
    return import_module("confluent_kafka.serialization").SerializationContext(topic, part, headers)


def register(url: str, subject: str, kind: str, schema: str, references: list[Any]) -> Any:
    """Registers a schema, and gives its id."""
    registry = import_module("confluent_kafka.schema_registry")
    listed = [registry.SchemaReference(**reference) for reference in references]
    return registry_client(url).register_schema(subject, registry.Schema(schema, kind, listed))


def protobuf_serialize(url: str, topic: str, records: list[dict[str, Any]]) -> list[str]:
    """Frames each `document` of its `schema` and `part`, which the serializer registers itself."""
    protobuf = import_module("confluent_kafka.schema_registry.protobuf")
    framed = []
    for record in records:
        kind = message_class(**record["schema"])
        serializer = protobuf.ProtobufSerializer(kind, registry_client(url), SUBJECTS)
        message = to_message(kind, record["document"])
        framed.append(serializer(message, context(topic, record["part"], [])).hex())
    return framed


def protobuf_deserialize(schema: dict[str, str], message: str) -> Any:
    """The id, the message indexes and the JSON of a framed message."""
    protobuf = import_module("confluent_kafka.schema_registry.protobuf")
    frame = import_module("confluent_kafka.schema_registry.common.serde").SchemaId("PROTOBUF")
    frame.from_bytes(import_module("io").BytesIO(bytes.fromhex(message)))
    deserializer = protobuf.ProtobufDeserializer(message_class(**schema), SUBJECTS)
    read = deserializer(bytes.fromhex(message), context("topic", "value", []))
    return [frame.id, frame.message_indexes, to_json(read)]


def json_serialize(url: str, topic: str, schema: str, document: Any) -> Any:
    serializers = import_module("confluent_kafka.schema_registry.json_schema")
    serializer = serializers.JSONSerializer(schema, registry_client(url), conf=SUBJECTS)
    return serializer(document, context(topic, "value", [])).hex()


def json_deserialize(url: str, topic: str, message: str) -> Any:
    """It validates against the schema that the message names."""
    serializers = import_module("confluent_kafka.schema_registry.json_schema")
    client = registry_client(url)
    deserializer = serializers.JSONDeserializer(None, schema_registry_client=client, conf=SUBJECTS)
    return deserializer(bytes.fromhex(message), context(topic, "value", []))


FUNCTIONS: list[Callable[..., Any]] = [
    descriptor_set,
    google_encode,
    google_decode,
    built_in_files,
    register,
    protobuf_serialize,
    protobuf_deserialize,
    json_serialize,
    json_deserialize,
]

if __name__ == "__main__":
    chosen = {each.__name__: each for each in FUNCTIONS}[sys.argv[1]]
    json.dump(chosen(**json.load(sys.stdin)), sys.stdout)
