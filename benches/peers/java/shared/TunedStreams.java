import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;

/** Runs a topology exactly once, with the settings of the stateful benchmarks. */
final class TunedStreams {
    private TunedStreams() {}

    /** Runs until nothing remains, and fails after {@code seconds}. */
    static void run(Topology topology, Properties settings, CountDownLatch remaining, int seconds)
            throws InterruptedException {
        // Closing empties the caches, and commits.
        try (var streams = new KafkaStreams(topology, settings)) {
            streams.setUncaughtExceptionHandler(Meter::stopOn);
            streams.start();
            for (int waited = 10; !remaining.await(10, TimeUnit.SECONDS); waited += 10) {
                if (dropped(streams) > 0 || waited >= seconds) {
                    throw new IllegalStateException("%d have not come, and Streams has dropped %.0f records"
                            .formatted(remaining.getCount(), dropped(streams)));
                }
            }
        }
    }

    private static double dropped(KafkaStreams streams) {
        return streams.metrics().values().stream()
                .filter(metric -> metric.metricName().name().equals("dropped-records-total"))
                .mapToDouble(metric -> (Double) metric.metricValue())
                .sum();
    }

    static Properties settings(String brokers, String group, String directory) {
        var all = new Properties();
        all.put("application.id", group);
        all.put("bootstrap.servers", brokers);
        all.put("state.dir", directory);
        all.put("processing.guarantee", "exactly_once_v2");
        all.put("enable.metrics.push", false);
        // Ten times the default, and twice kajaq's: each commit empties the cache.
        all.put("commit.interval.ms", 1000);
        all.put("statestore.cache.max.bytes", 256 << 20);
        all.put("producer.transaction.timeout.ms", 120_000);
        all.put("producer.batch.size", 1_000_000);
        all.put("producer.buffer.memory", 128 << 20);
        all.put("producer.max.request.size", 16 << 20);
        all.put("consumer.max.poll.records", 10_000);
        // Fewer than a poll brings would pause and resume the partition each time.
        all.put("buffered.records.per.partition", 20_000);
        // The next run of the same group takes over at once.
        all.put("main.consumer.group.instance.id", "peer");
        // The kernel sizes the socket buffers, as it does for kajaq.
        all.put("send.buffer.bytes", -1);
        all.put("receive.buffer.bytes", -1);
        return all;
    }
}
