import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiFunction;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.EmitStrategy;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KGroupedStream;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.processor.StateStore;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;
import org.apache.kafka.streams.state.Stores;

/** The topology of each job. */
final class Topologies {
    static final String STORE = "state";
    private static final Serde<String> TEXT = Serdes.String();

    private final StreamsBuilder builder = new StreamsBuilder();
    private final StatePeer.Run run;
    private final CountDownLatch remaining;
    private final KStream<String, byte[]> input;

    private Topologies(StatePeer.Run run, CountDownLatch remaining) {
        this.run = run;
        this.remaining = remaining;
        this.input = builder.stream(run.input(), Consumed.with(TEXT, Serdes.ByteArray()));
    }

    static Topology build(StatePeer.Run run, CountDownLatch remaining) {
        var self = new Topologies(run, remaining);
        KStream<String, byte[]> results = switch (run.job()) {
            case "dedupe" -> self.dedupe();
            case "tumbling" -> self.tumbling();
            case "hopping" -> self.hopping();
            case "sessions" -> self.sessions();
            case "totals" -> self.totals();
            default -> throw new IllegalArgumentException("no job " + run.job());
        };
        results.to(run.output(), Produced.with(TEXT, Serdes.ByteArray()));
        return self.builder.build();
    }

    private KStream<String, byte[]> dedupe() {
        var supplier = inMemory() ? Stores.inMemoryKeyValueStore(STORE) : Stores.persistentKeyValueStore(STORE);
        builder.addStateStore(Stores.keyValueStoreBuilder(supplier, TEXT, Serdes.Long()).withCachingEnabled());
        return input.processValues(() -> new Dedupe(run.within()), STORE).peek((id, event) -> remaining.countDown());
    }

    private KStream<String, byte[]> tumbling() {
        var totals = byUser(true)
                .windowedBy(TimeWindows.ofSizeAndGrace(millis(run.size()), millis(run.grace())))
                .emitStrategy(strategy())
                .aggregate(Topologies::zero, Topologies::add, windowStore(Formats.TOTAL));
        return closed(totals, (at, total) -> new Formats.Result(at.key(), bounds(at), total.count(), total.cents()));
    }

    private KStream<String, byte[]> hopping() {
        var counts = byUser(false)
                .windowedBy(TimeWindows.ofSizeAndGrace(millis(run.size()), millis(run.grace())).advanceBy(millis(run.every())))
                .emitStrategy(strategy())
                .count(windowStore(Serdes.Long()));
        return closed(counts, (at, count) -> new Formats.Result(at.key(), bounds(at), count, null));
    }

    private KStream<String, byte[]> sessions() {
        var counts = byUser(false)
                .windowedBy(SessionWindows.ofInactivityGapAndGrace(millis(run.gap()), millis(run.grace())))
                .emitStrategy(strategy())
                .count(windowStore(Serdes.Long()));
        return closed(counts, (at, count) -> new Formats.Result(at.key(), bounds(at), count, null));
    }

    private KStream<String, byte[]> totals() {
        return input.mapValues(json -> {
                    remaining.countDown();
                    return Formats.read(json).cents();
                })
                .groupByKey(Grouped.with(TEXT, Serdes.Long()))
                .aggregate(Topologies::zero, Topologies::add, store(Formats.TOTAL))
                .toStream()
                .filter((user, total) -> total.count() > 1)
                .mapValues((user, total) -> Formats.write(new Formats.Result(user, null, total.count(), total.cents())));
    }

    /** Only the user and, if it is needed, the amount go through the repartition topic. */
    private KGroupedStream<String, Long> byUser(boolean withCents) {
        var unfinished = new AtomicInteger(run.partitions());
        return input.process(() -> new ByUser(withCents, unfinished))
                .groupByKey(Grouped.with(TEXT, Serdes.Long()));
    }

    private <V> KStream<String, byte[]> closed(
            KTable<Windowed<String>, V> table, BiFunction<Windowed<String>, V, Formats.Result> result) {
        var finals = run.suppress() ? table.suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded())) : table;
        return finals.toStream()
                .filter((at, value) -> value != null && !at.key().startsWith(ByUser.CLOSER))
                .map((at, value) -> {
                    remaining.countDown();
                    return KeyValue.pair(at.key(), Formats.write(result.apply(at, value)));
                });
    }

    private EmitStrategy strategy() {
        return run.suppress() ? EmitStrategy.onWindowUpdate() : EmitStrategy.onWindowClose();
    }

    /** By default, {@code onWindowClose} loses the windows that the closing records make expire. */
    private <V, S extends StateStore> Materialized<String, V, S> windowStore(Serde<V> values) {
        Materialized<String, V, S> store = store(values);
        return run.suppress() ? store : store.withRetention(Duration.ofHours(1));
    }

    private <V, S extends StateStore> Materialized<String, V, S> store(Serde<V> values) {
        return Materialized.<String, V, S>as(STORE)
                .withStoreType(inMemory() ? BuiltInDslStoreSuppliers.IN_MEMORY : BuiltInDslStoreSuppliers.ROCKS_DB)
                .withKeySerde(TEXT)
                .withValueSerde(values)
                .withCachingEnabled();
    }

    private boolean inMemory() {
        return run.store().equals("in-memory");
    }

    private static Formats.Total zero() {
        return new Formats.Total(0, 0);
    }

    private static Formats.Total add(String user, Long cents, Formats.Total total) {
        return new Formats.Total(total.count() + 1, total.cents() + cents);
    }

    private static Formats.Bounds bounds(Windowed<String> at) {
        return new Formats.Bounds(at.window().start(), at.window().end());
    }

    private static Duration millis(long count) {
        return Duration.ofMillis(count);
    }
}
