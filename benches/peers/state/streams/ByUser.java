import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;

/**
 * Keys each event by its user, and holds the closing records back until every partition has brought its own.
 *
 * <p>Streams keeps one time per repartitioned partition, so the first closing record would make the rest of
 * the other partitions late.
 */
final class ByUser extends ContextualProcessor<String, byte[], String, Long> {
    static final String CLOSER = "closer";
    /** Enough to reach every partition. */
    private static final int CLOSING_KEYS = 32;
    private static final Long NO_CENTS = 0L;

    private final boolean withCents;
    private final AtomicInteger unfinished;
    private long closingTime;

    ByUser(boolean withCents, AtomicInteger unfinished) {
        this.withCents = withCents;
        this.unfinished = unfinished;
    }

    @Override
    public void process(Record<String, byte[]> record) {
        Formats.Event event = Formats.read(record.value());
        if (!event.user().equals(CLOSER)) {
            Long cents = withCents ? Long.valueOf(event.cents()) : NO_CENTS;
            context().forward(new Record<>(event.user(), cents, record.timestamp()));
        } else if (unfinished.decrementAndGet() == 0) {
            closingTime = record.timestamp();
            // onWindowClose looks for closed windows once a second at most, and only when a record comes.
            context().schedule(Duration.ofMillis(250), PunctuationType.WALL_CLOCK_TIME, now -> close(closingTime++));
        }
    }

    private void close(long time) {
        for (int key = 0; key < CLOSING_KEYS; key++) {
            context().forward(new Record<>(CLOSER + key, NO_CENTS, time));
        }
    }
}
