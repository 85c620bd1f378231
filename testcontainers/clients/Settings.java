import java.io.ByteArrayInputStream;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.producer.ProducerConfig;

/** What Java's client makes of properties. */
final class Settings {
    private Settings() {}

    /** Every client property, with its default as text, or null if it has none. */
    static Map<String, String> defaults() {
        var defaults = new TreeMap<String, String>();
        for (var definition :
                List.of(AdminClientConfig.configDef(), ProducerConfig.configDef(), ConsumerConfig.configDef())) {
            definition.configKeys().forEach((name, key) ->
                    defaults.put(name, key.hasDefault() && key.defaultValue != null ? text(key.defaultValue) : null));
        }
        return defaults;
    }

    private static String text(Object value) {
        if (value instanceof Collection<?> items) {
            return items.stream().map(Settings::text).collect(Collectors.joining(","));
        }
        return value instanceof Class<?> type ? type.getName() : value.toString();
    }

    /** Connects with the bytes of a properties file, and gives the cluster's id. */
    static String connect(byte[] file, Map<String, String> systemProperties) throws Exception {
        systemProperties.forEach(System::setProperty);
        var properties = new Properties();
        properties.load(new ByteArrayInputStream(file));
        Admin admin = Admin.create(properties);
        try {
            return admin.describeCluster().clusterId().get();
        } finally {
            admin.close(Duration.ZERO);
        }
    }
}
