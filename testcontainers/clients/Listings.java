import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListShareGroupOffsetsSpec;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.acl.AclBindingFilter;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.quota.ClientQuotaFilter;

/** What the admin client lists, as sorted lines of words. src/clients/admin.rs gives the columns. */
final class Listings {
    private final List<String> rows = new ArrayList<>();

    private Listings() {}

    static List<String> rows(Admin admin, String what, String name) throws Exception {
        var listing = new Listings();
        listing.fill(admin, what, name);
        return listing.rows.stream().sorted().toList();
    }

    private void fill(Admin admin, String what, String name) throws Exception {
        switch (what) {
            case "Acls" -> admin.describeAcls(AclBindingFilter.ANY).values().get().forEach(acl -> row(
                    acl.pattern().resourceType(),
                    acl.pattern().patternType(),
                    acl.pattern().name(),
                    acl.entry().principal(),
                    acl.entry().host(),
                    acl.entry().operation(),
                    acl.entry().permissionType()));
            case "Quotas" -> admin.describeClientQuotas(ClientQuotaFilter.all()).entities().get()
                    .forEach((entity, values) -> row(new TreeMap<>(entity.entries()), new TreeMap<>(values)));
            case "ScramUsers" -> admin.describeUserScramCredentials().all().get().forEach((user, found) ->
                    found.credentialInfos().forEach(info -> row(user, info.mechanism(), info.iterations())));
            case "Reassignments" -> admin.listPartitionReassignments().reassignments().get()
                    .forEach((partition, move) ->
                            row(partition, move.replicas(), move.addingReplicas(), move.removingReplicas()));
            case "LogDirs" -> {
                var brokers = admin.describeCluster().nodes().get().stream().map(Node::id).toList();
                admin.describeLogDirs(brokers).allDescriptions().get().forEach((broker, directories) ->
                        directories.forEach((path, directory) -> directory.replicaInfos()
                                .forEach((partition, replica) -> row(broker, path, partition, replica.size()))));
            }
            case "Transactions" -> {
                var ids = admin.listTransactions().all().get().stream().map(each -> each.transactionalId()).toList();
                admin.describeTransactions(ids).all().get().forEach((id, found) -> row(
                        id,
                        found.state(),
                        found.producerId(),
                        found.producerEpoch(),
                        found.transactionTimeoutMs(),
                        found.topicPartitions().stream().map(Object::toString).sorted().toList()));
            }
            case "Producers" -> admin.describeProducers(AdminCalls.partitions(admin, name)).all().get()
                    .forEach((partition, found) -> found.activeProducers().forEach(producer -> row(
                            partition,
                            producer.producerId(),
                            producer.producerEpoch(),
                            producer.lastSequence(),
                            producer.currentTransactionStartOffset().orElse(-1))));
            case "GroupConfigs" -> {
                var group = new ConfigResource(ConfigResource.Type.GROUP, name);
                admin.describeConfigs(List.of(group)).all().get().get(group).entries()
                        .forEach(entry -> row(entry.name(), entry.value()));
            }
            case "ShareMembers" -> admin.describeShareGroups(List.of(name)).all().get().get(name).members()
                    .forEach(member -> row(member.clientId(), member.assignment().topicPartitions().size()));
            case "ShareOffsets" -> admin.listShareGroupOffsets(Map.of(name, new ListShareGroupOffsetsSpec()))
                    .all().get().get(name)
                    .forEach((partition, found) -> row(partition, found == null ? -1 : found.startOffset()));
            default -> throw new IllegalArgumentException("there is no listing " + what);
        }
    }

    private void row(Object... words) {
        rows.add(Arrays.stream(words).map(String::valueOf).collect(Collectors.joining(" ")));
    }
}
