import java.time.Duration;
import java.util.ArrayList;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.FixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyProcessorContext;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * Passes a record unless its key was passed within a given time of it. Streams has no such operator. A
 * key-value store needs one lookup per record, where a window store would need a range scan.
 */
final class Dedupe implements FixedKeyProcessor<String, byte[], byte[]> {
    private final long within;
    private FixedKeyProcessorContext<String, byte[]> context;
    private KeyValueStore<String, Long> passed;

    Dedupe(long within) {
        this.within = within;
    }

    @Override
    public void init(FixedKeyProcessorContext<String, byte[]> context) {
        this.context = context;
        passed = context.getStateStore(Topologies.STORE);
        context.schedule(Duration.ofMillis(2 * within), PunctuationType.STREAM_TIME, this::expire);
    }

    @Override
    public void process(FixedKeyRecord<String, byte[]> record) {
        Long earlier = passed.get(record.key());
        if (earlier == null || Math.abs(record.timestamp() - earlier) > within) {
            passed.put(record.key(), record.timestamp());
            context.forward(record);
        }
    }

    /** Keeps a key for twice {@code within}, as kajaq does. */
    private void expire(long time) {
        var expired = new ArrayList<String>();
        try (var all = passed.all()) {
            all.forEachRemaining(entry -> {
                if (entry.value < time - 2 * within) {
                    expired.add(entry.key);
                }
            });
        }
        // Unlike `delete`, this does not read the old value.
        expired.forEach(key -> passed.put(key, null));
    }
}
