import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Writes and reads records. In JSON, bytes are base64. */
final class Records {
    private Records() {}

    static KafkaProducer<byte[], byte[]> producer(Map<String, String> properties) {
        var all = new HashMap<String, Object>(Map.of("retry.backoff.ms", "20", "enable.metrics.push", "false"));
        all.putAll(properties);
        return new KafkaProducer<>(all, new ByteArraySerializer(), new ByteArraySerializer());
    }

    static KafkaConsumer<byte[], byte[]> consumer(Map<String, String> properties) {
        var all = new HashMap<String, Object>(Map.of(
                "auto.offset.reset", "earliest",
                "isolation.level", "read_committed",
                "allow.auto.create.topics", "false",
                "auto.commit.interval.ms", "500",
                "fetch.max.wait.ms", "100",
                "enable.metrics.push", "false"));
        if (!"consumer".equalsIgnoreCase(properties.get("group.protocol"))) {
            all.put("heartbeat.interval.ms", "300");
        }
        all.putAll(properties);
        return new KafkaConsumer<>(all, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    }

    static List<List<Number>> send(KafkaProducer<byte[], byte[]> producer, String topic, JsonNode records)
            throws Exception {
        var pending = new ArrayList<Future<RecordMetadata>>();
        for (JsonNode json : records) {
            int partition = json.get("partition").asInt();
            long timestamp = json.get("timestamp").asLong();
            var record = new ProducerRecord<>(
                    topic,
                    partition < 0 ? null : partition,
                    timestamp < 0 ? null : timestamp,
                    json.get("key").binaryValue(),
                    json.get("value").binaryValue());
            for (JsonNode header : json.get("headers")) {
                record.headers().add(header.get(0).asText(), header.get(1).binaryValue());
            }
            pending.add(producer.send(record));
        }
        producer.flush();
        var places = new ArrayList<List<Number>>();
        for (var future : pending) {
            places.add(List.of(future.get().partition(), future.get().offset()));
        }
        return places;
    }

    static List<Object> readToEnd(Map<String, String> properties, String topic) {
        properties.putIfAbsent("fetch.max.wait.ms", "10");
        try (var consumer = consumer(properties)) {
            var partitions = consumer.partitionsFor(topic).stream()
                    .map(info -> new TopicPartition(topic, info.partition()))
                    .toList();
            if (partitions.isEmpty()) {
                throw new IllegalArgumentException("there is no topic " + topic);
            }
            consumer.assign(partitions);
            var ends = consumer.endOffsets(partitions);
            var records = new ArrayList<Object>();
            while (partitions.stream().anyMatch(partition -> consumer.position(partition) < ends.get(partition))) {
                consumer.poll(Duration.ofMillis(50)).forEach(record -> records.add(toJson(record)));
            }
            return records;
        }
    }

    static Object toJson(ConsumerRecord<byte[], byte[]> record) {
        var json = new HashMap<String, Object>();
        json.put("topic", record.topic());
        json.put("partition", record.partition());
        json.put("offset", record.offset());
        json.put("timestamp", record.timestamp());
        json.put("key", record.key());
        json.put("value", record.value());
        json.put("headers", Arrays.stream(record.headers().toArray())
                .map(header -> new Object[] {header.key(), header.value()})
                .toList());
        return json;
    }
}
