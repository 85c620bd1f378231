import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.ObjectWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** JSON on the way in and out, through Jackson and small classes, and plain binary in between. */
final class Formats {
    @JsonIgnoreProperties(ignoreUnknown = true)
    record Event(String user, long cents) {}

    record Total(long count, long cents) {}

    record Bounds(long start, long end) {}

    @JsonInclude(JsonInclude.Include.NON_NULL)
    record Result(String key, Bounds window, long count, Long cents) {}

    static final Serde<Total> TOTAL = Serdes.serdeFrom(
            (topic, total) -> total == null
                    ? null
                    : ByteBuffer.allocate(16).putLong(total.count()).putLong(total.cents()).array(),
            (topic, bytes) -> bytes == null
                    ? null
                    : new Total(ByteBuffer.wrap(bytes).getLong(0), ByteBuffer.wrap(bytes).getLong(8)));

    private static final ObjectReader READER = new ObjectMapper().readerFor(Event.class);
    private static final ObjectWriter WRITER = new ObjectMapper().writerFor(Result.class);

    private Formats() {}

    static Event read(byte[] json) {
        try {
            return READER.readValue(json);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    static byte[] write(Result result) {
        try {
            return WRITER.writeValueAsBytes(result);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
