"""Prints the table of properties of the librdkafka that confluent-kafka bundles."""

import ctypes
from pathlib import Path

import confluent_kafka

bundled = Path(confluent_kafka.__file__).parent.parent / "confluent_kafka.libs"
librdkafka = ctypes.CDLL(str(next(bundled.glob("librdkafka*"))))
librdkafka.rd_kafka_conf_properties_show(ctypes.c_void_p.in_dll(ctypes.CDLL(None), "stdout"))
