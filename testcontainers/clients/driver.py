"""Runs librdkafka for the tests. The protocol is described in src/clients/driver.rs."""

import json
import os
import sys
import threading
import time
from base64 import b64decode, b64encode
from functools import partial
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)

Json = dict[str, Any]
TIMEOUT = 100


def new_producer(properties: Json) -> Producer:
    return Producer({"partitioner": "murmur2_random", "enable.idempotence": True} | properties)


def new_consumer(properties: Json) -> Consumer:
    defaults: Json = {
        "auto.offset.reset": "earliest",
        "auto.commit.interval.ms": 500,
        "check.crcs": True,
        "fetch.wait.max.ms": 100,
        "fetch.queue.backoff.ms": 10,
    }
    if properties.get("group.protocol") != "consumer":
        defaults["heartbeat.interval.ms"] = 300
    return Consumer(defaults | properties)


def decode(text: str | None) -> bytes | None:
    return None if text is None else b64decode(text)


def encode(data: Any) -> str | None:
    return None if data is None else b64encode(data).decode()


def to_json(message: Message) -> Json:
    headers: Any = message.headers() or []
    return {
        "topic": message.topic(),
        "partition": message.partition(),
        "offset": message.offset(),
        "timestamp": message.timestamp()[1],
        "key": encode(message.key()),
        "value": encode(message.value()),
        "headers": [(name, encode(value)) for name, value in headers],
    }


def send(producer: Producer, topic: str, records: list[Json]) -> list[Any]:
    outcomes: list[Any] = [KafkaError(KafkaError._TIMED_OUT)] * len(records)

    def delivered(index: int, error: KafkaError | None, message: Message) -> None:
        outcomes[index] = error or (message.partition(), message.offset())

    # Records that are queued before the partitions are known make smaller batches.
    producer.list_topics(topic, TIMEOUT)
    for index, record in enumerate(records):
        producer.produce(
            topic,
            value=decode(record["value"]),
            key=decode(record["key"]),
            partition=record["partition"],
            timestamp=max(record["timestamp"], 0),
            headers=[(name, decode(value)) for name, value in record["headers"]],
            on_delivery=partial(delivered, index),
        )
        if len(producer) >= 50_000:
            producer.flush(TIMEOUT)
    producer.flush(TIMEOUT)
    for outcome in outcomes:
        if isinstance(outcome, KafkaError):
            raise KafkaException(outcome)
    return outcomes


def read_to_end(properties: Json, topic: str) -> list[Json]:
    unmanaged = {"group.id": "unused", "enable.auto.commit": False, "enable.partition.eof": True}
    consumer = new_consumer(unmanaged | properties)
    try:
        metadata = consumer.list_topics(topic, TIMEOUT).topics[topic]
        if metadata.error:
            raise KafkaException(metadata.error)
        unfinished = set(metadata.partitions)
        consumer.assign([TopicPartition(topic, index, OFFSET_BEGINNING) for index in unfinished])
        records = []
        while unfinished:
            for message in consumer.consume(1000, 0.05):
                error = message.error()
                if error is None:
                    records.append(to_json(message))
                elif error.code() == KafkaError._PARTITION_EOF:
                    unfinished -= {message.partition()}
                else:
                    raise KafkaException(error)
        return records
    finally:
        consumer.close()


class Member:
    """A group member that polls on its own thread, and notes what happens to it."""

    def __init__(self, properties: Json, topics: list[str]) -> None:
        self.news: dict[str, list[Json]] = {"events": [], "records": []}
        self.lock = threading.Lock()
        self.leaving = False
        self.failure: KafkaError | None = None
        self.consumer = new_consumer(properties)
        self.consumer.subscribe(
            topics,
            on_assign=partial(self.changed, "assigned"),
            on_revoke=partial(self.changed, "revoked"),
            on_lost=partial(self.changed, "lost"),
        )
        self.thread = threading.Thread(target=self.run)
        self.thread.start()

    def run(self) -> None:
        while not self.leaving:
            message = self.consumer.poll(0.1)
            if message is None:
                continue
            error = message.error()
            if error is None:
                self.note("records", to_json(message))
            elif error.fatal() or error.code() == KafkaError._FATAL:
                self.failure = error
            else:
                print(error, file=sys.stderr)
        self.consumer.close()

    def changed(self, change: str, _: Consumer, partitions: list[TopicPartition]) -> None:
        names = [(each.topic, each.partition) for each in partitions]
        self.note(
            "events", {"change": change, "partitions": names, "micros": time.time_ns() // 1000}
        )

    def note(self, kind: str, item: Json) -> None:
        with self.lock:
            self.news[kind].append(item)

    def report(self) -> Json:
        """What has happened since the last report."""
        if self.failure:
            raise KafkaException(self.failure)
        with self.lock:
            news, self.news = self.news, {"events": [], "records": []}
        return news

    def leave(self) -> None:
        self.leaving = True
        self.thread.join()


members: dict[str, Member] = {}
transactors: dict[str, Producer] = {}
in_transaction: set[str] = set()
output_lock = threading.Lock()


def begun(handle: str) -> Producer:
    if handle not in in_transaction:
        transactors[handle].begin_transaction()
        in_transaction.add(handle)
    return transactors[handle]


def call(request: Json) -> object:
    handle = request.get("handle", "")
    match request["call"]:
        case "produce":
            return send(new_producer(request["properties"]), request["topic"], request["records"])
        case "consume":
            return read_to_end(request["properties"], request["topic"])
        case "transactor":
            transactors[handle] = new_producer(request["properties"])
            transactors[handle].init_transactions(TIMEOUT)
        case "send":
            return send(begun(handle), request["topic"], request["records"])
        case "sendOffset":
            consumer = new_consumer(request["properties"])
            group = consumer.consumer_group_metadata()
            consumer.close()
            offsets = [TopicPartition(request["topic"], 0, request["offset"])]
            begun(handle).send_offsets_to_transaction(offsets, group, TIMEOUT)
        case "end":
            in_transaction.discard(handle)
            producer = transactors[handle]
            (producer.commit_transaction if request["commit"] else producer.abort_transaction)(
                TIMEOUT
            )
        case "join":
            members[handle] = Member(request["properties"], request["topics"])
        case "report":
            return members[handle].report()
        case "close" if handle in members:
            members[handle].leave()
        case "close":
            del transactors[handle]
        case unknown:
            raise ValueError(f"there is no call {unknown}")
    return None


def answer(line: bytes) -> None:
    identifier, request = line.decode().split(" ", 1)
    try:
        reply = "ok " + json.dumps(call(json.loads(request)))
    except Exception as error:  # noqa: BLE001 - the caller is told of every failure
        reply = "error " + json.dumps(repr(error))
    with output_lock:
        print(identifier, reply, flush=True)


for request_line in sys.stdin.buffer:
    threading.Thread(target=answer, args=(request_line,)).start()
os._exit(0)
