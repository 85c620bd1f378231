import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.functions.ScalarFunction;

/**
 * Runs one SQL file for each line of standard input, on a cluster inside this process. Starting the cluster
 * and planning the query are not measured.
 */
public final class FlinkPeer {
    private static final String LOOPBACK = "127.0.0.1";

    /** The bound of a window as milliseconds since 1970, for which Flink has no function. */
    public static final class Millis extends ScalarFunction {
        private static final long serialVersionUID = 1;

        public Millis() {}

        public Long eval(@DataTypeHint("TIMESTAMP(3)") LocalDateTime time) {
            return time.toInstant(ZoneOffset.UTC).toEpochMilli();
        }
    }

    private FlinkPeer() {}

    public static void main(String[] arguments) throws Exception {
        var cluster = new MiniCluster(new MiniClusterConfiguration.Builder()
                .setConfiguration(clusterSettings())
                .setCommonBindAddress(LOOPBACK)
                .setNumTaskManagers(1)
                .setNumSlotsPerTaskManager(1)
                .build());
        cluster.start();
        Meter.serve(line -> {
            JsonNode run = new ObjectMapper().readTree(line);
            JobGraph job = plan(run);
            return () -> {
                cluster.submitJob(job).get();
                cluster.requestJobResult(job.getJobID())
                        .get(run.get("timeout").asInt(), TimeUnit.SECONDS)
                        .toJobExecutionResult(FlinkPeer.class.getClassLoader());
            };
        });
    }

    private static JobGraph plan(JsonNode run) throws Exception {
        var environment = StreamExecutionEnvironment.getExecutionEnvironment(jobSettings(run));
        var tables = StreamTableEnvironment.create(environment);
        tables.createTemporarySystemFunction("millis", Millis.class);
        String[] statements = Files.readString(Path.of(run.get("sql").asText()))
                .replace(":source", source(run))
                .replace(":sink", sink(run))
                .strip()
                .split(";");
        for (int index = 0; index < statements.length - 1; index++) {
            tables.executeSql(statements[index]);
        }
        tables.createStatementSet().addInsertSql(statements[statements.length - 1]).attachAsDataStream();
        return environment.getStreamGraph().getJobGraph();
    }

    private static Configuration clusterSettings() {
        var all = new HashMap<String, String>();
        for (String key : new String[] {"rest.address", "rest.bind-address", "jobmanager.bind-host",
                "jobmanager.rpc.address", "taskmanager.bind-host", "taskmanager.host"}) {
            all.put(key, LOOPBACK);
        }
        all.put("rest.bind-port", "0");
        // Network buffers are resident from the start, and one slot needs few.
        all.put("taskmanager.memory.network.min", "16mb");
        all.put("taskmanager.memory.network.max", "16mb");
        // For RocksDB and the buffers of windows. It is allocated when it is used.
        all.put("taskmanager.memory.managed.size", "256mb");
        return Configuration.fromMap(all);
    }

    private static Configuration jobSettings(JsonNode run) {
        boolean inMemory = run.get("store").asText().equals("in-memory");
        return Configuration.fromMap(Map.ofEntries(
                Map.entry("parallelism.default", "1"),
                Map.entry("restart-strategy.type", "none"),
                Map.entry("pipeline.object-reuse", "true"),
                Map.entry("state.backend.type", inMemory ? "hashmap" : "rocksdb"),
                Map.entry("execution.checkpointing.mode", "EXACTLY_ONCE"),
                // Each commits the results. It is 20 times kajaq's period, since a checkpoint copies the heap's state.
                Map.entry("execution.checkpointing.interval", "10s"),
                Map.entry("execution.checkpointing.incremental", "true"),
                Map.entry("execution.checkpointing.dir", "file://" + run.get("directory").asText()),
                // Nexmark's own settings.
                Map.entry("table.exec.mini-batch.enabled", "true"),
                Map.entry("table.exec.mini-batch.allow-latency", "2s"),
                Map.entry("table.exec.mini-batch.size", "50000"),
                Map.entry("table.local-time-zone", "UTC")));
    }

    private static String source(JsonNode run) {
        return connection(run, "input") + """
                'properties.group.id' = '%s',
                'scan.startup.mode' = 'earliest-offset',
                'scan.bounded.mode' = 'latest-offset',
                'properties.isolation.level' = 'read_committed',
                'properties.max.poll.records' = '10000'
                """.formatted(run.get("group").asText());
    }

    private static String sink(JsonNode run) {
        return connection(run, "output") + """
                'sink.delivery-guarantee' = 'exactly-once',
                'sink.transactional-id-prefix' = '%s',
                'properties.transaction.timeout.ms' = '300000',
                'properties.batch.size' = '1000000',
                'properties.linger.ms' = '100'
                """.formatted(run.get("group").asText());
    }

    /** The kernel sizes the socket buffers, as it does for kajaq. */
    private static String connection(JsonNode run, String topic) {
        return """
                'topic' = '%s',
                'value.format' = 'json',
                'properties.bootstrap.servers' = '%s',
                'properties.enable.metrics.push' = 'false',
                'properties.send.buffer.bytes' = '-1',
                'properties.receive.buffer.bytes' = '-1',
                """.formatted(run.get(topic).asText(), run.get("brokers").asText());
    }
}
