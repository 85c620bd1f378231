import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** The events, the results and what lies between. Whatever is made for every bid is binary, and the rest JSON. */
final class Rows {
    record Event(Person person, Auction auction, Bid bid) {}

    record Person(long id, String name, String city, String state) {}

    record Auction(long id, long seller, long category, long dateTime, long expires) {}

    record Bid(long auction, long bidder, long price, long dateTime, String extra) {}

    record EuroBid(long auction, long bidder, BigDecimal price, long dateTime, String extra) {}

    record Price(long auction, long price) {}

    record Suggestion(String name, String city, String state, long id) {}

    /** A person, if one has come, and the auctions that are not yet reported. */
    record Seller(Person person, List<Long> auctions) {}

    record Average(long id, @JsonProperty("final") long price) {}

    record Count(long auction, long num) {}

    /** The highest price of a window so far, and the bids that have it or were made as it ended. */
    record Leaders(long price, List<Bid> bids) {}

    record Activity(String name, boolean sells) {}

    record NewUser(long id, String name, long stime) {}

    record Session(long bidder, @JsonProperty("bid_count") long bids, long starttime, long endtime) {}

    static final Serde<long[]> LONGS = Serdes.serdeFrom((topic, longs) -> pack(longs), (topic, bytes) -> unpack(bytes));

    private static final ObjectMapper JSON = new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

    private Rows() {}

    static <T> Serde<T> json(Class<T> type) {
        var reader = JSON.readerFor(type);
        var writer = JSON.writerFor(type);
        return Serdes.serdeFrom(
                (topic, row) -> {
                    try {
                        return row == null ? null : writer.writeValueAsBytes(row);
                    } catch (IOException failure) {
                        throw new UncheckedIOException(failure);
                    }
                },
                (topic, bytes) -> {
                    try {
                        return bytes == null ? null : reader.<T>readValue(bytes);
                    } catch (IOException failure) {
                        throw new UncheckedIOException(failure);
                    }
                });
    }

    private static byte[] pack(long[] longs) {
        if (longs == null) {
            return null;
        }
        var bytes = ByteBuffer.allocate(Long.BYTES * longs.length);
        bytes.asLongBuffer().put(longs);
        return bytes.array();
    }

    private static long[] unpack(byte[] bytes) {
        if (bytes == null) {
            return null;
        }
        var longs = new long[bytes.length / Long.BYTES];
        ByteBuffer.wrap(bytes).asLongBuffer().get(longs);
        return longs;
    }
}
