import com.fasterxml.jackson.databind.ObjectMapper;
import java.util.concurrent.CountDownLatch;

/** Runs Kafka Streams once for each {@link Run} on standard input. */
final class StatePeer {
    private static final int TIMEOUT_SECONDS = 300;

    /** A run ends after {@code count} results or, for the job {@code totals}, records. Times are milliseconds. */
    record Run(String job, String store, boolean suppress, String brokers, String group, String input, String output,
            String directory, int partitions, int count, long size, long every, long gap, long grace, long within) {}

    private StatePeer() {}

    public static void main(String[] arguments) {
        Meter.serve(line -> {
            Run run = new ObjectMapper().readValue(line, Run.class);
            var remaining = new CountDownLatch(run.count());
            var settings = TunedStreams.settings(run.brokers(), run.group(), run.directory());
            return () -> TunedStreams.run(Topologies.build(run, remaining), settings, remaining, TIMEOUT_SECONDS);
        });
    }
}
