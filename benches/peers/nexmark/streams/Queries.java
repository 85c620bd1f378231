import java.math.BigDecimal;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.function.ToLongFunction;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.processor.StateStore;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** The topology of each query. Joins are written as state by key, so that they keep only what they need. */
final class Queries {
    private static final Serde<Long> LONG = Serdes.Long();
    private static final Duration SIZE = Duration.ofSeconds(10);
    private static final Duration HOP = Duration.ofSeconds(2);
    private static final Duration GRACE = Duration.ofSeconds(4);
    private static final BigDecimal EUROS = new BigDecimal("0.908");
    private static final Set<String> STATES = Set.of("OR", "ID", "CA");
    /** The events that only close windows have lower ids. */
    private static final long FIRST_ID = 1000;
    private static final String SELLERS = "sellers";

    private final StreamsBuilder builder = new StreamsBuilder();
    private final NexmarkPeer.Run run;
    private final CountDownLatch remaining;
    private final KStream<byte[], Rows.Event> events;

    private Queries(NexmarkPeer.Run run, CountDownLatch remaining) {
        this.run = run;
        this.remaining = remaining;
        this.events = builder.stream(run.input(), Consumed.with(Serdes.ByteArray(), Rows.json(Rows.Event.class)));
    }

    static Topology build(NexmarkPeer.Run run, CountDownLatch remaining) {
        var self = new Queries(run, remaining);
        switch (run.query()) {
            case "q0" -> self.write(self.bids(), Rows.Bid.class);
            case "q1" -> self.write(self.euros(), Rows.EuroBid.class);
            case "q2" -> self.write(self.selection(), Rows.Price.class);
            case "q3" -> self.write(self.suggestions(), Rows.Suggestion.class);
            case "q4" -> self.writeAverages();
            case "q5" -> self.write(self.hotItems(), Rows.Count.class);
            case "q7" -> self.write(self.highestBids(), Rows.Bid.class);
            case "q8" -> self.write(self.newUsers(), Rows.NewUser.class);
            case "q11" -> self.write(self.sessions(), Rows.Session.class);
            default -> throw new IllegalArgumentException("no query " + run.query());
        }
        return self.builder.build();
    }

    private <K, V> void write(KStream<K, V> results, Class<V> type) {
        results.peek((key, result) -> remaining.countDown())
                .selectKey((key, result) -> (byte[]) null)
                .to(run.output(), Produced.with(Serdes.ByteArray(), Rows.json(type)));
    }

    private KStream<byte[], Rows.Bid> bids() {
        return events.filter((key, event) -> event.bid() != null).mapValues(Rows.Event::bid);
    }

    private KStream<byte[], Rows.EuroBid> euros() {
        return bids().mapValues(bid -> new Rows.EuroBid(
                bid.auction(), bid.bidder(), EUROS.multiply(BigDecimal.valueOf(bid.price())), bid.dateTime(), bid.extra()));
    }

    private KStream<byte[], Rows.Price> selection() {
        return bids().filter((key, bid) -> bid.auction() % 123 == 0).mapValues(bid -> new Rows.Price(bid.auction(), bid.price()));
    }

    private KStream<Long, Rows.Suggestion> suggestions() {
        addStore(SELLERS, Rows.json(Rows.Seller.class));
        return events.filter((key, event) -> event.auction() != null && event.auction().category() == 10
                        || event.person() != null && STATES.contains(event.person().state()))
                .selectKey((key, event) -> event.person() != null ? event.person().id() : event.auction().seller())
                .repartition(Repartitioned.with(LONG, Rows.json(Rows.Event.class)))
                .process(Suggest::new, SELLERS);
    }

    private static final class Suggest extends ContextualProcessor<Long, Rows.Event, Long, Rows.Suggestion> {
        @Override
        public void process(Record<Long, Rows.Event> record) {
            KeyValueStore<Long, Rows.Seller> sellers = context().getStateStore(SELLERS);
            Rows.Seller known = sellers.get(record.key());
            Rows.Person person = record.value().person() != null || known == null ? record.value().person() : known.person();
            List<Long> auctions = known == null ? new ArrayList<>() : known.auctions();
            if (record.value().auction() != null) {
                auctions.add(record.value().auction().id());
            }
            if (person != null) {
                auctions.forEach(id -> context()
                        .forward(record.withValue(new Rows.Suggestion(person.name(), person.city(), person.state(), id))));
                auctions.clear();
            }
            sellers.put(record.key(), new Rows.Seller(person, auctions));
        }
    }

    private void writeAverages() {
        var latest = new HashMap<Long, Long>();
        events.filter((key, event) -> event.person() == null)
                .map((key, event) -> event.bid() != null
                        ? KeyValue.pair(event.bid().auction(), Bidding.of(event.bid()))
                        : KeyValue.pair(event.auction().id(), Bidding.of(event.auction())))
                .groupByKey(Grouped.with(LONG, Rows.LONGS))
                .aggregate(Bidding::empty, (id, event, state) -> Bidding.add(state, event), store("auctions", Rows.LONGS))
                .filter((id, state) -> Bidding.highest(state) >= 0)
                .groupBy((id, state) -> KeyValue.pair(Bidding.category(state), Bidding.highest(state)), Grouped.with(LONG, LONG))
                .aggregate(() -> new long[2],
                        (category, price, total) -> new long[] {total[0] + price, total[1] + 1},
                        (category, price, total) -> new long[] {total[0] - price, total[1] - 1},
                        store("categories", Rows.LONGS))
                .toStream()
                .filter((category, total) -> total[1] > 0)
                .mapValues((category, total) -> new Rows.Average(category, total[0] / total[1]))
                .peek((category, average) -> {
                    latest.put(category, average.price());
                    if (latest.equals(run.averages())) {
                        remaining.countDown();
                    }
                })
                .to(run.output(), Produced.with(LONG, Rows.json(Rows.Average.class)));
    }

    /** The second state is the highest count, followed by the auctions that have it. */
    private KStream<Windowed<Long>, Rows.Count> hotItems() {
        var counts = bidsBy(Rows.Bid::auction)
                .groupByKey()
                .windowedBy(TimeWindows.ofSizeAndGrace(SIZE, GRACE).advanceBy(HOP))
                .count(store("counts", LONG));
        var hottest = closed(counts)
                .process(() -> new ContextualProcessor<Windowed<Long>, Long, Long, long[]>() {
                    @Override
                    public void process(Record<Windowed<Long>, Long> count) {
                        long end = count.key().window().end();
                        context().forward(new Record<>(end, new long[] {count.value(), count.key().key()}, end - 1));
                    }
                })
                .groupByKey(Grouped.with(LONG, Rows.LONGS))
                .windowedBy(TimeWindows.ofSizeWithNoGrace(HOP))
                .reduce((most, count) -> count[0] == most[0] ? with(most, count[1]) : count[0] > most[0] ? count : most,
                        store("hottest", Rows.LONGS));
        return closed(hottest).flatMapValues(most -> Arrays.stream(most, 1, most.length)
                .filter(auction -> auction >= FIRST_ID)
                .mapToObj(auction -> new Rows.Count(auction, most[0]))
                .toList());
    }

    /** Each task passes on only the bids that lead so far, so few are repartitioned. */
    private KStream<Windowed<Long>, Rows.Bid> highestBids() {
        long size = SIZE.toMillis();
        var leaders = bids()
                .process(() -> new ContextualProcessor<byte[], Rows.Bid, Long, Rows.Bid>() {
                    // Losing these in a crash only lets more bids pass.
                    private long window;
                    private long highest;

                    @Override
                    public void process(Record<byte[], Rows.Bid> record) {
                        Rows.Bid bid = record.value();
                        long own = bid.dateTime() / size;
                        if (own != window || bid.price() >= highest) {
                            window = own;
                            highest = bid.price();
                            context().forward(new Record<>(own, bid, bid.dateTime()));
                        }
                        if (bid.dateTime() % size == 0) {
                            context().forward(new Record<>(own - 1, bid, bid.dateTime() - 1));
                        }
                    }
                })
                .groupByKey(Grouped.with(LONG, Rows.json(Rows.Bid.class)))
                .windowedBy(TimeWindows.ofSizeAndGrace(SIZE, GRACE))
                .aggregate(() -> new Rows.Leaders(-1, new ArrayList<>()), (window, bid, known) -> {
                    long price = bid.dateTime() / size == window ? Math.max(known.price(), bid.price()) : known.price();
                    known.bids().add(bid);
                    known.bids().removeIf(other -> other.price() < price);
                    return new Rows.Leaders(price, known.bids());
                }, store("leaders", Rows.json(Rows.Leaders.class)));
        return closed(leaders).flatMapValues(all ->
                all.bids().stream().filter(bid -> bid.price() == all.price() && bid.auction() >= FIRST_ID).toList());
    }

    private KStream<Windowed<Long>, Rows.NewUser> newUsers() {
        var activities = Rows.json(Rows.Activity.class);
        var people = events.filter((key, event) -> event.bid() == null)
                .map((key, event) -> event.person() != null
                        ? KeyValue.pair(event.person().id(), new Rows.Activity(event.person().name(), false))
                        : KeyValue.pair(event.auction().seller(), new Rows.Activity(null, true)))
                .groupByKey(Grouped.with(LONG, activities))
                .windowedBy(TimeWindows.ofSizeAndGrace(SIZE, GRACE))
                .reduce((one, other) -> new Rows.Activity(one.name() != null ? one.name() : other.name(), one.sells() || other.sells()),
                        store("people", activities));
        return closed(people)
                .filter((at, activity) -> activity.name() != null && activity.sells())
                .mapValues((at, activity) -> new Rows.NewUser(at.key(), activity.name(), at.window().start()));
    }

    private KStream<Long, Rows.Session> sessions() {
        addStore(Sessions.STORE, Rows.LONGS);
        return bidsBy(Rows.Bid::bidder)
                .process(() -> new Sessions(SIZE, GRACE), Sessions.STORE)
                .filter((bidder, session) -> bidder >= FIRST_ID);
    }

    /** Only the key goes through the repartition topic. */
    private KStream<Long, byte[]> bidsBy(ToLongFunction<Rows.Bid> field) {
        var nothing = new byte[0];
        return bids().map((key, bid) -> KeyValue.pair(field.applyAsLong(bid), nothing))
                .repartition(Repartitioned.with(LONG, Serdes.ByteArray()));
    }

    /** Unlike {@code onWindowClose}, this leaves the cache on, which takes up the many updates of hot keys. */
    private static <V> KStream<Windowed<Long>, V> closed(KTable<Windowed<Long>, V> windows) {
        return windows.suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded())).toStream();
    }

    private <V, S extends StateStore> Materialized<Long, V, S> store(String name, Serde<V> values) {
        return Materialized.<Long, V, S>as(name)
                .withStoreType(inMemory() ? BuiltInDslStoreSuppliers.IN_MEMORY : BuiltInDslStoreSuppliers.ROCKS_DB)
                .withKeySerde(LONG)
                .withValueSerde(values)
                .withCachingEnabled();
    }

    private void addStore(String name, Serde<?> values) {
        var supplier = inMemory() ? Stores.inMemoryKeyValueStore(name) : Stores.persistentKeyValueStore(name);
        builder.addStateStore(Stores.keyValueStoreBuilder(supplier, LONG, values).withCachingEnabled());
    }

    private boolean inMemory() {
        return run.store().equals("in-memory");
    }

    private static long[] with(long[] all, long last) {
        long[] longer = Arrays.copyOf(all, all.length + 1);
        longer[all.length] = last;
        return longer;
    }
}
