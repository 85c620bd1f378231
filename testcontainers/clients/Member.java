import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.function.Function;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** A group member that polls on its own thread, and notes what happens to it. */
final class Member implements ConsumerRebalanceListener {
    private final List<Object> events = new ArrayList<>();
    private final List<Object> records = new ArrayList<>();
    private final CountDownLatch left = new CountDownLatch(1);
    private volatile boolean leaving;
    private volatile RuntimeException failure;

    static Member start(Map<String, String> properties, List<String> topics, boolean share) {
        var member = new Member();
        new Thread(() -> member.run(properties, topics, share)).start();
        return member;
    }

    private void run(Map<String, String> properties, List<String> topics, boolean share) {
        try {
            if (share) {
                var bytes = new ByteArrayDeserializer();
                try (var consumer = new KafkaShareConsumer<>(new HashMap<String, Object>(properties), bytes, bytes)) {
                    consumer.subscribe(topics);
                    read(consumer::poll);
                    consumer.commitSync();
                }
            } else {
                try (var consumer = Records.consumer(properties)) {
                    consumer.subscribe(topics, this);
                    read(consumer::poll);
                }
            }
        } catch (RuntimeException error) {
            failure = error;
        } finally {
            left.countDown();
        }
    }

    private void read(Function<Duration, ConsumerRecords<byte[], byte[]>> poll) {
        while (!leaving) {
            var polled = poll.apply(Duration.ofMillis(100));
            synchronized (this) {
                polled.forEach(record -> records.add(Records.toJson(record)));
            }
        }
    }

    /** What has happened since the last report. */
    synchronized Object report() {
        if (failure != null) {
            throw failure;
        }
        var report = Map.of("events", List.copyOf(events), "records", List.copyOf(records));
        events.clear();
        records.clear();
        return report;
    }

    void leave() throws InterruptedException {
        leaving = true;
        left.await();
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        note("assigned", partitions);
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        note("revoked", partitions);
    }

    @Override
    public void onPartitionsLost(Collection<TopicPartition> partitions) {
        note("lost", partitions);
    }

    private synchronized void note(String change, Collection<TopicPartition> partitions) {
        long micros = ChronoUnit.MICROS.between(Instant.EPOCH, Instant.now());
        events.add(Map.of("change", change, "partitions", toJson(partitions), "micros", micros));
    }

    static Object toJson(Collection<TopicPartition> partitions) {
        return partitions.stream().map(each -> new Object[] {each.topic(), each.partition()}).toList();
    }
}
