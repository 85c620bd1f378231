import java.time.Duration;
import java.util.Arrays;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * Counts by session. A key's state is the first time, the last time and the count of each open session.
 *
 * <p>The DSL's session stores delete and add an entry for each record, and then search past those, which is several
 * times slower on hot keys.
 */
final class Sessions extends ContextualProcessor<Long, byte[], Long, Rows.Session> {
    static final String STORE = "sessions";
    private static final int FIELDS = 3;

    private final long gap;
    private final long grace;
    private KeyValueStore<Long, long[]> store;

    Sessions(Duration gap, Duration grace) {
        this.gap = gap.toMillis();
        this.grace = grace.toMillis();
    }

    @Override
    public void init(ProcessorContext<Long, Rows.Session> context) {
        super.init(context);
        store = context.getStateStore(STORE);
        context.schedule(Duration.ofSeconds(1), PunctuationType.STREAM_TIME, this::closeBefore);
    }

    @Override
    public void process(Record<Long, byte[]> record) {
        long time = record.timestamp();
        long[] open = store.get(record.key());
        long[] next = Arrays.copyOf(new long[] {time, time, 1}, FIELDS + (open == null ? 0 : open.length));
        int length = FIELDS;
        for (int at = 0; open != null && at < open.length; at += FIELDS) {
            if (open[at] - gap <= time && time <= open[at + 1] + gap) {
                next[0] = Math.min(next[0], open[at]);
                next[1] = Math.max(next[1], open[at + 1]);
                next[2] += open[at + 2];
            } else {
                System.arraycopy(open, at, next, length, FIELDS);
                length += FIELDS;
            }
        }
        store.put(record.key(), Arrays.copyOf(next, length));
    }

    private void closeBefore(long now) {
        try (var all = store.all()) {
            all.forEachRemaining(entry -> {
                long[] open = entry.value;
                int length = 0;
                for (int at = 0; at < open.length; at += FIELDS) {
                    if (open[at + 1] + gap + grace < now) {
                        var session = new Rows.Session(entry.key, open[at + 2], open[at], open[at + 1] + gap);
                        context().forward(new Record<>(entry.key, session, open[at + 1]));
                    } else {
                        System.arraycopy(open, at, open, length, FIELDS);
                        length += FIELDS;
                    }
                }
                if (length < open.length) {
                    store.put(entry.key, length == 0 ? null : Arrays.copyOf(open, length));
                }
            });
        }
    }
}
