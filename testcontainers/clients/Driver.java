import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.TopicPartition;

/** Runs Kafka's Java clients for the tests. The protocol is described in src/clients/driver.rs. */
final class Driver {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Map<String, Member> MEMBERS = new ConcurrentHashMap<>();
    private static final Map<String, KafkaProducer<byte[], byte[]>> TRANSACTORS = new ConcurrentHashMap<>();
    private static final Set<String> IN_TRANSACTION = ConcurrentHashMap.newKeySet();

    private Driver() {}

    public static void main(String[] arguments) throws IOException {
        var threads = Executors.newCachedThreadPool();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try {
            input.lines().forEach(line -> threads.execute(() -> answer(line)));
            AdminCalls.deleteTemporaryTopics();
        } finally {
            System.exit(0);
        }
    }

    private static void answer(String line) {
        String[] parts = line.split(" ", 2);
        String reply;
        try {
            reply = "ok " + JSON.writeValueAsString(call(JSON.readTree(parts[1])));
        } catch (Exception | Error error) {
            String cause = error.getCause() == null ? "" : ", caused by " + error.getCause();
            reply = "error " + JSON.getNodeFactory().textNode(error + cause);
        }
        System.out.writeBytes((parts[0] + " " + reply + "\n").getBytes(StandardCharsets.UTF_8));
        System.out.flush();
    }

    private static Object call(JsonNode request) throws Exception {
        String handle = request.path("handle").asText();
        String topic = request.path("topic").asText();
        Map<String, String> properties = strings(request.path("properties"));
        switch (request.get("call").asText()) {
            case "produce" -> {
                try (var producer = Records.producer(properties)) {
                    return Records.send(producer, topic, request.get("records"));
                }
            }
            case "consume" -> {
                return Records.readToEnd(properties, topic);
            }
            case "defaults" -> {
                return Settings.defaults();
            }
            case "connect" -> {
                return Settings.connect(request.get("file").binaryValue(), properties);
            }
            case "transactor" -> {
                TRANSACTORS.put(handle, Records.producer(properties));
                TRANSACTORS.get(handle).initTransactions();
            }
            case "send" -> {
                return Records.send(begun(handle), topic, request.get("records"));
            }
            case "sendOffset" -> {
                var offset = new OffsetAndMetadata(request.get("offset").asLong());
                try (var consumer = Records.consumer(properties)) {
                    var offsets = Map.of(new TopicPartition(topic, 0), offset);
                    begun(handle).sendOffsetsToTransaction(offsets, consumer.groupMetadata());
                }
            }
            case "end" -> {
                IN_TRANSACTION.remove(handle);
                if (request.get("commit").asBoolean()) {
                    TRANSACTORS.get(handle).commitTransaction();
                } else {
                    TRANSACTORS.get(handle).abortTransaction();
                }
            }
            case "join", "share" -> {
                var topics = List.of(JSON.treeToValue(request.get("topics"), String[].class));
                MEMBERS.put(handle, Member.start(properties, topics, request.get("call").asText().equals("share")));
            }
            case "report" -> {
                return MEMBERS.get(handle).report();
            }
            case "close" -> {
                if (MEMBERS.containsKey(handle)) {
                    MEMBERS.get(handle).leave();
                } else {
                    TRANSACTORS.remove(handle).close(Duration.ofSeconds(5));
                }
            }
            default -> {
                return AdminCalls.call(request);
            }
        }
        return null;
    }

    private static KafkaProducer<byte[], byte[]> begun(String handle) {
        if (IN_TRANSACTION.add(handle)) {
            TRANSACTORS.get(handle).beginTransaction();
        }
        return TRANSACTORS.get(handle);
    }

    static Map<String, String> strings(JsonNode object) {
        var map = new HashMap<String, String>();
        object.properties().forEach(entry -> map.put(entry.getKey(), entry.getValue().asText()));
        return map;
    }
}
