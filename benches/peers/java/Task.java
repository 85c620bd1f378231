import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** What one run is to do, and the best settings for it. */
record Task(String job, String brokers, String input, String output, String group, String codec,
        int records, List<String> properties) {

    /** Takes the arguments of the other peers, separated by tabs. */
    static Task parse(String line) {
        List<String> words = List.of(line.split("\t"));
        return new Task(words.get(0), words.get(1), words.get(2), words.get(3), words.get(4),
                words.get(5), Integer.parseInt(words.get(6)), words.subList(7, words.size()));
    }

    Map<String, Object> producerSettings() {
        return settings(Map.of(
                "acks", "all",
                "enable.idempotence", true,
                "compression.type", codec,
                "linger.ms", 5,
                "batch.size", 1_000_000,
                // The default has room for only one full batch.
                "max.request.size", 16 << 20));
    }

    Map<String, Object> consumerSettings() {
        return settings(Map.of(
                "auto.offset.reset", "earliest",
                "enable.auto.commit", false,
                "isolation.level", "read_committed",
                "check.crcs", true,
                // Closing waits for the fetch that is under way.
                "fetch.max.wait.ms", 10,
                "max.poll.records", 10_000));
    }

    private Map<String, Object> settings(Map<String, Object> own) {
        Map<String, Object> all = new HashMap<>(own);
        all.put("bootstrap.servers", brokers);
        all.put("enable.metrics.push", false);
        // The kernel sizes the socket buffers, as it does for the other clients.
        all.put("send.buffer.bytes", -1);
        all.put("receive.buffer.bytes", -1);
        for (String property : properties) {
            String[] pair = property.split("=", 2);
            all.put(pair[0], pair[1]);
        }
        return all;
    }
}
