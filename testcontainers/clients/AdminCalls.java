import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.ListOffsetsOptions;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.admin.ScramCredentialInfo;
import org.apache.kafka.clients.admin.ScramMechanism;
import org.apache.kafka.clients.admin.UserScramCredentialUpsertion;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.GroupState;
import org.apache.kafka.common.IsolationLevel;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.TopicPartitionInfo;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.GroupIdNotFoundException;
import org.apache.kafka.common.quota.ClientQuotaAlteration;
import org.apache.kafka.common.quota.ClientQuotaEntity;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;

/** The driver's calls to the admin client, of which there is one per cluster. */
final class AdminCalls {
    private static final Map<String, Admin> CLIENTS = new ConcurrentHashMap<>();
    private static final Map<Admin, Set<String>> TEMPORARY = new ConcurrentHashMap<>();

    private AdminCalls() {}

    static Object call(JsonNode request) throws Exception {
        String bootstrap = request.get("bootstrap").asText();
        String call = request.get("call").asText();
        if (call.equals("disconnect")) {
            Optional.ofNullable(CLIENTS.remove(bootstrap)).ifPresent(admin -> admin.close(Duration.ZERO));
            return null;
        }
        Admin admin = CLIENTS.computeIfAbsent(bootstrap, servers -> Admin.create(Map.of(
                "bootstrap.servers", servers, "retry.backoff.ms", "20", "request.timeout.ms", "15000")));
        String topic = request.path("topic").asText();
        String group = request.path("group").asText();
        String name = request.path("name").asText();
        int count = request.path("partitions").asInt();
        long offset = request.path("offset").asLong();
        var partition = new TopicPartition(topic, request.path("partition").asInt());
        var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
        return switch (call) {
            case "createTopic" -> {
                if (request.get("temporary").asBoolean()) {
                    TEMPORARY.computeIfAbsent(admin, key -> ConcurrentHashMap.newKeySet()).add(topic);
                }
                var wanted = new NewTopic(topic, count, request.get("replication").shortValue());
                yield admin.createTopics(List.of(wanted.configs(Driver.strings(request.get("configs"))))).all().get();
            }
            case "addPartitions" -> admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(count))).all().get();
            case "deleteTopic" -> admin.deleteTopics(List.of(topic)).all().get();
            case "topics" -> admin.listTopics().names().get();
            case "partitions" -> describe(admin, topic).stream().map(AdminCalls::toJson).toList();
            case "reassign" -> {
                var replicas = new ArrayList<Integer>();
                request.get("replicas").forEach(id -> replicas.add(id.asInt()));
                var target = Optional.of(new NewPartitionReassignment(replicas));
                yield admin.alterPartitionReassignments(Map.of(partition, target)).all().get();
            }
            case "elect" -> {
                // The partition's own outcome is left out: the caller repeats this until the leader is right.
                admin.electLeaders(ElectionType.PREFERRED, Set.of(partition)).partitions().get();
                yield null;
            }
            case "configs" -> {
                var values = new HashMap<String, String>();
                var config = admin.describeConfigs(List.of(resource)).all().get().get(resource);
                config.entries().forEach(entry -> values.put(entry.name(), entry.value()));
                yield values;
            }
            case "setConfig" -> {
                var entry = new ConfigEntry(name, request.get("value").asText());
                var change = new AlterConfigOp(entry, AlterConfigOp.OpType.SET);
                yield admin.incrementalAlterConfigs(Map.of(resource, List.of(change))).all().get();
            }
            case "setQuota" -> {
                var client = new ClientQuotaEntity(Map.of(ClientQuotaEntity.CLIENT_ID, request.get("client").asText()));
                var change = new ClientQuotaAlteration.Op(name, request.get("value").asDouble());
                yield admin.alterClientQuotas(List.of(new ClientQuotaAlteration(client, List.of(change)))).all().get();
            }
            case "offsets" -> offsets(admin, topic, request);
            case "deleteRecords" ->
                admin.deleteRecords(Map.of(partition, RecordsToDelete.beforeOffset(offset))).all().get();
            case "committed" -> {
                var offsets = admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get();
                yield partitions(admin, topic).stream()
                        .map(offsets::get)
                        .map(committed -> committed == null ? null : committed.offset())
                        .toList();
            }
            case "commit" ->
                admin.alterConsumerGroupOffsets(group, Map.of(partition, new OffsetAndMetadata(offset))).all().get();
            case "group" -> group(admin, group);
            case "transactionCoordinator" -> {
                String id = request.get("id").asText();
                yield admin.describeTransactions(List.of(id)).description(id).get().coordinatorId();
            }
            case "feature" -> {
                var range = admin.describeFeatures().featureMetadata().get().finalizedFeatures().get(name);
                yield range == null ? 0 : range.maxVersionLevel();
            }
            case "brokers" -> admin.describeCluster().nodes().get().stream()
                    .map(node -> Map.of("id", node.id(), "host", node.host(), "port", node.port()))
                    .toList();
            case "list" -> Listings.rows(admin, request.get("what").asText(), name);
            case "deny" -> deny(admin, request);
            case "addScramUser" -> {
                for (var mechanism : List.of(ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512)) {
                    var info = new ScramCredentialInfo(mechanism, 4096);
                    var user = new UserScramCredentialUpsertion(name, info, request.get("password").asText());
                    admin.alterUserScramCredentials(List.of(user)).all().get();
                }
                yield null;
            }
            default -> throw new IllegalArgumentException("there is no call " + call);
        };
    }

    static void deleteTemporaryTopics() {
        TEMPORARY.forEach((admin, topics) -> admin.deleteTopics(topics).all().toCompletionStage()
                .toCompletableFuture()
                .orTimeout(10, TimeUnit.SECONDS)
                .exceptionally(alreadyDeleted -> null)
                .join());
    }

    private static Object deny(Admin admin, JsonNode request) throws Exception {
        var kind = ResourceType.valueOf(request.get("kind").asText());
        var resource = new ResourcePattern(kind, request.get("name").asText(), PatternType.LITERAL);
        var operation = AclOperation.valueOf(request.get("operation").asText());
        var denial = new AccessControlEntry("User:" + request.get("user").asText(), "*", operation, AclPermissionType.DENY);
        // A resource with any rule is closed to all who are not allowed by one.
        var rest = new AccessControlEntry("User:*", "*", AclOperation.ALL, AclPermissionType.ALLOW);
        var rules = List.of(new AclBinding(resource, rest), new AclBinding(resource, denial));
        admin.createAcls(rules).all().get();
        while (admin.describeAcls(rules.get(1).toFilter()).values().get().isEmpty()) {
            Thread.sleep(10);
        }
        return null;
    }

    private static List<TopicPartitionInfo> describe(Admin admin, String topic) throws Exception {
        return admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions();
    }

    static List<TopicPartition> partitions(Admin admin, String topic) throws Exception {
        return describe(admin, topic).stream().map(info -> new TopicPartition(topic, info.partition())).toList();
    }

    private static Object toJson(TopicPartitionInfo info) {
        var json = new HashMap<String, Object>();
        json.put("leader", info.leader() == null || info.leader().id() < 0 ? null : info.leader().id());
        json.put("replicas", info.replicas().stream().map(Node::id).toList());
        json.put("in_sync", info.isr().stream().map(Node::id).toList());
        return json;
    }

    private static List<Long> offsets(Admin admin, String topic, JsonNode request) throws Exception {
        var which = request.get("which").asText().equals("start") ? OffsetSpec.earliest() : OffsetSpec.latest();
        var level = request.get("stable").asBoolean() ? IsolationLevel.READ_COMMITTED : IsolationLevel.READ_UNCOMMITTED;
        var partitions = partitions(admin, topic);
        var wanted = new HashMap<TopicPartition, OffsetSpec>();
        partitions.forEach(partition -> wanted.put(partition, which));
        var found = admin.listOffsets(wanted, new ListOffsetsOptions(level)).all().get();
        return partitions.stream().map(partition -> found.get(partition).offset()).toList();
    }

    private static Object group(Admin admin, String name) throws Exception {
        try {
            var group = admin.describeConsumerGroups(List.of(name)).all().get().get(name);
            if (group.groupState() == GroupState.DEAD) {
                return null;
            }
            var members = group.members().stream().map(member -> {
                var json = new HashMap<String, Object>();
                json.put("id", member.consumerId());
                json.put("client_id", member.clientId());
                json.put("instance_id", member.groupInstanceId().orElse(null));
                json.put("assignment", Member.toJson(member.assignment().topicPartitions()));
                return json;
            });
            return Map.of(
                    "state", group.groupState().toString(),
                    "protocol", group.type().toString(),
                    "assignor", group.partitionAssignor(),
                    "coordinator", group.coordinator().id(),
                    "members", members.toList());
        } catch (ExecutionException error) {
            if (error.getCause() instanceof GroupIdNotFoundException) {
                return null;
            }
            throw error;
        }
    }
}
