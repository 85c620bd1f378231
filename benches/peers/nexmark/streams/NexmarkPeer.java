import com.fasterxml.jackson.databind.ObjectMapper;
import java.util.Map;
import java.util.concurrent.CountDownLatch;

/** Runs Kafka Streams once for each {@link Run} on standard input. */
final class NexmarkPeer {
    /**
     * Streams cannot stop at the end of its input. A run ends after {@code count} results or, for q4, once the
     * categories have their {@code averages}.
     */
    record Run(String query, String store, String brokers, String group, String input, String output,
            String directory, int timeout, int count, Map<Long, Long> averages) {}

    private NexmarkPeer() {}

    public static void main(String[] arguments) {
        Meter.serve(line -> {
            Run run = new ObjectMapper().readValue(line, Run.class);
            var remaining = new CountDownLatch(run.averages().isEmpty() ? run.count() : 1);
            var settings = TunedStreams.settings(run.brokers(), run.group(), run.directory());
            var topology = Queries.build(run, remaining);
            return () -> TunedStreams.run(topology, settings, remaining, run.timeout());
        });
    }
}
