import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;

/**
 * Runs Kafka Streams once for each {@link Run} on standard input, and answers with its CPU time. The
 * process lives on, so that later runs find their code compiled.
 */
final class StatePeer {
    /** {@code USER_HZ}, which is part of Linux's interface. */
    private static final double TICKS_PER_SECOND = 100;

    /** A run ends after {@code count} results or, for the job {@code totals}, records. Times are milliseconds. */
    record Run(String job, String store, boolean suppress, String brokers, String group, String input, String output,
            String directory, int partitions, int count, long size, long every, long gap, long grace, long within) {}

    private StatePeer() {}

    public static void main(String[] arguments) throws IOException, InterruptedException {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> stopOn(failure));
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            Run run = new ObjectMapper().readValue(line, Run.class);
            System.gc();
            double before = cpuSeconds();
            run(run);
            System.out.println("{\"cpu_seconds\":" + (cpuSeconds() - before) + "}");
        }
    }

    private static void run(Run run) throws InterruptedException {
        var remaining = new CountDownLatch(run.count());
        // Closing empties the caches, and commits.
        try (var streams = new KafkaStreams(Topologies.build(run, remaining), settings(run))) {
            streams.setUncaughtExceptionHandler(StatePeer::stopOn);
            streams.start();
            for (int waits = 1; !remaining.await(10, TimeUnit.SECONDS); waits++) {
                if (dropped(streams) > 0 || waits == 30) {
                    throw new IllegalStateException("%d of %d have not come, and Streams has dropped %.0f records"
                            .formatted(remaining.getCount(), run.count(), dropped(streams)));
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

    private static Properties settings(Run run) {
        var all = new Properties();
        all.put("application.id", run.group());
        all.put("bootstrap.servers", run.brokers());
        all.put("state.dir", run.directory());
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

    /** The time of the whole process, less that of the JIT compiler's threads. */
    private static double cpuSeconds() throws IOException {
        double seconds = seconds(Files.readString(Path.of("/proc/self/stat")));
        try (var threads = Files.newDirectoryStream(Path.of("/proc/self/task"))) {
            for (Path thread : threads) {
                try {
                    String stat = Files.readString(thread.resolve("stat"));
                    seconds -= stat.contains(" CompilerThre") ? seconds(stat) : 0;
                } catch (IOException ended) {
                    // Compiler threads do not end, given -XX:-UseDynamicNumberOfCompilerThreads.
                }
            }
        }
        return seconds;
    }

    private static double seconds(String stat) {
        String[] afterName = stat.substring(stat.lastIndexOf(") ") + 2).split(" ");
        return (Long.parseLong(afterName[11]) + Long.parseLong(afterName[12])) / TICKS_PER_SECOND;
    }

    private static StreamThreadExceptionResponse stopOn(Throwable failure) {
        failure.printStackTrace();
        Runtime.getRuntime().halt(1);
        return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
    }
}
