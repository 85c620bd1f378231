import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.TopologyTestDriver;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KGroupedStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.state.SessionStore;

/**
 * Says which records Kafka Streams puts in which window, for each case in the array on standard input.
 *
 * <p>A case has {@code records}, each with a {@code key}, a time {@code at} and a number {@code id}, and
 * a {@code window} with {@code grace} and either {@code gap} or {@code size} and {@code every}, in
 * milliseconds. Its answer has {@code windows}, and Streams' own count of what it {@code dropped}.
 *
 * <p>A window's result is its last update, because {@code onWindowClose} loses windows when time jumps.
 */
final class StreamsWindows {
    private static final Serde<String> TEXT = Serdes.String();

    private record Window(String key, long start, long end, long timestamp, List<Long> ids) {}

    private record Answer(List<Window> windows, long dropped) {}

    private StreamsWindows() {}

    /** Takes a directory for state. */
    public static void main(String[] arguments) throws IOException {
        var json = new ObjectMapper();
        var properties = new Properties();
        properties.put("state.dir", arguments[0]);
        properties.put("statestore.cache.max.bytes", 0);
        var answers = new ArrayList<Answer>();
        for (JsonNode each : json.readTree(System.in)) {
            try (var driver = new TopologyTestDriver(topology(each.get("window")), properties)) {
                answers.add(run(driver, each.get("records")));
            }
        }
        json.writeValue(System.out, answers);
    }

    /** Each window collects the ids of its records, with a space after each. */
    private static Topology topology(JsonNode window) {
        var builder = new StreamsBuilder();
        KGroupedStream<String, String> groups = builder.stream("in", Consumed.with(TEXT, TEXT)).groupByKey();
        Duration grace = millis(window, "grace");
        KTable<Windowed<String>, String> table = window.has("gap")
                ? groups.windowedBy(SessionWindows.ofInactivityGapAndGrace(millis(window, "gap"), grace))
                        .reduce(String::concat, sessions(millis(window, "gap").plus(grace)))
                : groups.windowedBy(TimeWindows.ofSizeAndGrace(millis(window, "size"), grace)
                                .advanceBy(millis(window, "every")))
                        .reduce(String::concat, Materialized.as(Materialized.StoreType.IN_MEMORY));
        table.toStream()
                .map((at, ids) -> KeyValue.pair(at.key() + " " + at.window().start() + " " + at.window().end(), ids))
                .to("out", Produced.with(TEXT, TEXT));
        return builder.build();
    }

    /**
     * With the default retention, the store forgets a session in the last millisecond for which it is open.
     * With a gap of 4 and a grace of 14, records at 17 and 21 then stay apart if one at 35 comes between them.
     */
    private static Materialized<String, String, SessionStore<Bytes, byte[]>> sessions(Duration open) {
        return Materialized.<String, String, SessionStore<Bytes, byte[]>>as(Materialized.StoreType.IN_MEMORY)
                .withRetention(open.plusMillis(1));
    }

    private static Duration millis(JsonNode window, String name) {
        return Duration.ofMillis(window.get(name).asLong());
    }

    private static Answer run(TopologyTestDriver driver, JsonNode records) {
        var input = driver.createInputTopic("in", TEXT.serializer(), TEXT.serializer());
        for (JsonNode record : records) {
            input.pipeInput(record.get("key").asText(), record.get("id") + " ", record.get("at").asLong());
        }
        Map<String, Window> windows = new LinkedHashMap<>();
        var output = driver.createOutputTopic("out", TEXT.deserializer(), TEXT.deserializer());
        for (var update : output.readRecordsToList()) {
            // A session that has merged into another gets a tombstone.
            if (update.value() == null) {
                windows.remove(update.key());
                continue;
            }
            String[] place = update.key().split(" ");
            var ids = Arrays.stream(update.value().split(" ")).map(Long::valueOf).toList();
            long start = Long.parseLong(place[1]);
            windows.put(update.key(), new Window(place[0], start, Long.parseLong(place[2]), update.timestamp(), ids));
        }
        double dropped = driver.metrics().values().stream()
                .filter(metric -> metric.metricName().name().equals("dropped-records-total"))
                .mapToDouble(metric -> (Double) metric.metricValue())
                .sum();
        return new Answer(List.copyOf(windows.values()), (long) dropped);
    }
}
