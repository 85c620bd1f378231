import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;

/** Producing and consuming with Apache Kafka's own clients. */
final class Clients {
    private static final Duration PATIENCE = Duration.ofSeconds(60);

    /** The same in every run, and read in the first: Java is slow to turn lines into bytes. */
    private static byte[][] values;

    private Clients() {}

    static void produce(Task task) throws IOException {
        if (values == null) {
            values = Files.readAllLines(Path.of(task.input())).stream()
                    .map(line -> line.getBytes(StandardCharsets.UTF_8))
                    .toArray(byte[][]::new);
        }
        var bytes = new ByteArraySerializer();
        Callback acknowledged = (metadata, failure) -> Peer.stopOn(failure);
        try (var producer = new KafkaProducer<>(task.producerSettings(), bytes, bytes)) {
            for (int number = 0; number < task.records(); number++) {
                byte[] value = values[number % values.length];
                producer.send(new ProducerRecord<>(task.output(), value), acknowledged);
            }
        }
    }

    static String consume(Task task) {
        Map<String, Object> settings = task.consumerSettings();
        settings.put("group.id", task.group());
        // Unlike arrays, buffers point into the fetched bytes.
        var buffers = new ByteBufferDeserializer();
        long records = 0;
        long bytes = 0;
        try (var consumer = new KafkaConsumer<>(settings, buffers, buffers)) {
            consumer.subscribe(List.of(task.input()));
            while (records < task.records()) {
                var polled = consumer.poll(PATIENCE);
                if (polled.isEmpty()) {
                    throw new IllegalStateException("no record came");
                }
                for (var record : polled) {
                    records++;
                    bytes += record.value().remaining();
                }
            }
            consumer.commitSync();
        }
        return "{\"records\":" + records + ",\"bytes\":" + bytes + "}";
    }
}
