import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.Locale;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.GlobalKTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.state.Stores;

/** The benchmark's topology on one stream thread, which reuses its reader, record and buffer. */
public final class Claims {
    private record Brand(String name) {}

    private final ObjectMapper json = new ObjectMapper();
    private final ByteArrayOutputStream buffer = new ByteArrayOutputStream();
    private final CountDownLatch finished = new CountDownLatch(1);
    private final GenericDatumReader<GenericRecord> reader;
    private final long total;
    private BinaryDecoder decoder;
    private GenericRecord event;
    private long done;
    private double secondsAtHalf;
    private volatile double warmRate;

    private Claims(Schema schema, long total) {
        this.reader = new GenericDatumReader<>(schema, schema, new GenericData().setFastReaderEnabled(true));
        this.total = total;
    }

    /** Takes the brokers, the registry (unused), the input, the brands, the output and the count. */
    public static void main(String[] arguments) throws IOException, InterruptedException {
        Path scratch = Path.of(System.getProperty("scratch"));
        Schema schema = new Schema.Parser().parse(Files.readString(Path.of(System.getProperty("schema"))));
        Claims claims = new Claims(schema, Long.parseLong(arguments[5]));

        StreamsBuilder builder = new StreamsBuilder();
        GlobalKTable<String, byte[]> brands = builder.globalTable(
                arguments[3],
                Consumed.with(Serdes.String(), Serdes.ByteArray()),
                Materialized.<String, byte[]>as(Stores.inMemoryKeyValueStore("brands")).withCachingDisabled());
        builder.stream(arguments[2], Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
                .mapValues(claims::unwrap)
                .leftJoin(brands, (key, claim) -> prefix(claim), claims::reshape)
                .to(arguments[4], Produced.with(Serdes.ByteArray(), Serdes.ByteArray()));

        Properties properties = new Properties();
        properties.put("bootstrap.servers", arguments[0]);
        properties.put("application.id", arguments[4]);
        properties.put("state.dir", scratch.toString());
        properties.put("max.poll.records", 10_000);
        properties.put("batch.size", 1_000_000);
        properties.put("linger.ms", 5);
        try (KafkaStreams streams = new KafkaStreams(builder.build(), properties)) {
            streams.setUncaughtExceptionHandler(failure -> {
                failure.printStackTrace();
                Runtime.getRuntime().halt(1);
                return null;
            });
            streams.start();
            claims.finished.await();
        }
        Files.writeString(scratch.resolve("warm"), Double.toString(claims.warmRate));
    }

    private GenericRecord unwrap(byte[] framed) {
        try {
            decoder = DecoderFactory.get().binaryDecoder(framed, 5, framed.length - 5, decoder);
            event = reader.read(event, decoder);
            return (GenericRecord) event.get("after");
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private static String prefix(GenericRecord claim) {
        return claim.get("number").toString().substring(0, 3).toUpperCase(Locale.ROOT);
    }

    private byte[] reshape(GenericRecord claim, byte[] brand) {
        ByteBuffer amount = (ByteBuffer) claim.get("amount");
        buffer.reset();
        try (JsonGenerator out = json.getFactory().createGenerator(buffer)) {
            out.writeStartObject();
            out.writeStringField("number", claim.get("number").toString());
            out.writeNumberField("policy", (Long) claim.get("policy_id"));
            out.writeStringField("status", claim.get("status").toString());
            out.writeNumberField("amount", new BigDecimal(new BigInteger(amount.array(), 0, amount.limit()), 2));
            out.writeStringField("lodged", LocalDate.ofEpochDay((Integer) claim.get("lodged_on")).toString());
            out.writeStringField("brand", brand == null ? null : json.readValue(brand, Brand.class).name());
            out.writeObjectFieldStart("place");
            out.writeStringField("state", claim.get("state").toString());
            out.writeNumberField("latitude", (Double) claim.get("latitude"));
            out.writeNumberField("longitude", (Double) claim.get("longitude"));
            out.writeEndObject();
            out.writeEndObject();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        count();
        return buffer.toByteArray();
    }

    private void count() {
        done++;
        if (done == total / 2) {
            secondsAtHalf = cpuSeconds();
        } else if (done == total) {
            warmRate = (total - total / 2) / (cpuSeconds() - secondsAtHalf);
            finished.countDown();
        }
    }

    private static double cpuSeconds() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos() / 1e9;
    }
}
