import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;

/** Consumes, reshapes and produces at least once, on one thread of Kafka Streams. */
final class Pipeline {
    private Pipeline() {}

    static void run(Task task) throws InterruptedException {
        var remaining = new CountDownLatch(task.records());
        var builder = new StreamsBuilder();
        builder.stream(task.input(), Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
                .mapValues(post -> {
                    remaining.countDown();
                    return Social.reshape(post);
                })
                .to(task.output(), Produced.with(Serdes.ByteArray(), Serdes.ByteArray()));
        // Closing waits for the acknowledgements, and commits.
        try (var streams = new KafkaStreams(builder.build(), settings(task))) {
            streams.setUncaughtExceptionHandler(failure -> {
                Peer.stopOn(failure);
                return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
            });
            streams.start();
            if (!remaining.await(10, TimeUnit.MINUTES)) {
                throw new IllegalStateException(remaining.getCount() + " records did not come");
            }
        }
    }

    private static Properties settings(Task task) {
        var all = new Properties();
        all.put("application.id", task.group());
        all.put("bootstrap.servers", task.brokers());
        all.put("enable.metrics.push", false);
        all.put("commit.interval.ms", 5000);
        // Fewer than a poll brings would pause and resume the partition each time.
        all.put("buffered.records.per.partition", 20_000);
        task.producerSettings().forEach((name, value) -> all.put(StreamsConfig.producerPrefix(name), value));
        task.consumerSettings().forEach((name, value) -> all.put(StreamsConfig.consumerPrefix(name), value));
        return all;
    }
}
