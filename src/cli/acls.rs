//! `kajaq acls`

use clap::ValueEnum;
use kajaq::client::{Acl, AclFilter, AclOperation, AclResource, Error};
use serde_json::json;

use super::Failure;
use super::connect::Connect;
use super::listing::{Listing, with_admin};
use super::session::notify;
use super::table::{Table, printable};

const EXAMPLES: &str = "\
Examples:
  kajaq acls list --topic orders       all that apply to it, by prefix too
  kajaq acls create --allow User:billing --operation read -t orders -G billing
  kajaq acls create --allow User:shop --operation write -t orders. --prefix
  kajaq acls delete --allow User:billing --operation read -t orders";

/// The name that Kafka gives the cluster as a resource.
const CLUSTER: &str = "kafka-cluster";

#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand, Debug)]
enum Action {
    /// List all ACLs, or those that apply to the given resources
    #[command(after_help = EXAMPLES)]
    List {
        /// Only the ACLs for this principal, such as User:billing, including wildcard ACLs
        #[arg(long, value_parser = principal)]
        principal: Option<String>,
        #[command(flatten)]
        resources: Resources,
        #[command(flatten)]
        listing: Listing,
    },
    /// Create an ACL for each combination of principal, operation and resource
    #[command(alias = "add", after_help = EXAMPLES)]
    Create(Change),
    /// Delete exactly the ACLs that the same flags would create
    #[command(alias = "remove", after_help = EXAMPLES)]
    Delete(Change),
}

#[derive(clap::Args, Debug)]
struct Resources {
    /// A topic, or * for all; may be repeated
    #[arg(short, long = "topic", value_name = "NAME")]
    topics: Vec<String>,

    /// A group, or * for all; may be repeated
    #[arg(short = 'G', long = "group", value_name = "NAME")]
    groups: Vec<String>,

    /// A transactional id, or * for all; may be repeated
    #[arg(long = "transactional-id", value_name = "NAME")]
    transactional_ids: Vec<String>,

    /// The cluster
    #[arg(long)]
    cluster: bool,
}

#[derive(clap::Args, Debug)]
#[command(group = clap::ArgGroup::new("principals").required(true).multiple(true))]
struct Change {
    /// A principal to allow, such as User:billing or User:*; may be repeated
    #[arg(long, alias = "allow-principal", value_name = "PRINCIPAL", group = "principals")]
    #[arg(value_parser = principal)]
    allow: Vec<String>,

    /// A principal to deny, which overrides any ACL that allows it; may be repeated
    #[arg(long, alias = "deny-principal", value_name = "PRINCIPAL", group = "principals")]
    #[arg(value_parser = principal)]
    deny: Vec<String>,

    /// The operation to allow or deny; may be repeated
    #[arg(long = "operation", value_name = "NAME", value_delimiter = ',', required = true)]
    #[arg(ignore_case = true)]
    operations: Vec<Operation>,

    #[command(flatten)]
    resources: Resources,

    /// Treat the resource names as prefixes
    #[arg(long, conflicts_with = "cluster")]
    prefix: bool,

    /// Only for connections from this address
    #[arg(long, value_name = "ADDRESS", default_value = "*")]
    host: String,

    #[command(flatten)]
    connect: Connect,
}

macro_rules! operations {
    ($($name:ident)*) => {
        #[derive(Clone, Copy, Debug, ValueEnum)]
        enum Operation {
            $($name,)*
        }

        impl From<Operation> for AclOperation {
            fn from(operation: Operation) -> Self {
                match operation {
                    $(Operation::$name => Self::$name,)*
                }
            }
        }
    };
}

operations!(All Read Write Create Delete Alter Describe ClusterAction DescribeConfigs AlterConfigs IdempotentWrite);

fn principal(text: &str) -> Result<String, &'static str> {
    match text.split_once(':') {
        Some((kind, name)) if !kind.is_empty() && !name.is_empty() => Ok(text.to_owned()),
        _ => Err("expected TYPE:NAME, such as User:billing"),
    }
}

impl Resources {
    fn all(&self) -> Vec<(AclResource, &str)> {
        let named = [
            (AclResource::Topic, &self.topics),
            (AclResource::Group, &self.groups),
            (AclResource::TransactionalId, &self.transactional_ids),
        ];
        let named =
            named.into_iter().flat_map(|(kind, names)| names.iter().map(move |it| (kind, &**it)));
        named.chain(self.cluster.then_some((AclResource::Cluster, CLUSTER))).collect()
    }
}

impl Change {
    fn entries(&self) -> Result<Vec<Acl>, Failure> {
        let mut entries = Vec::new();
        for (resource, name) in self.resources.all() {
            for (principals, is_allowed) in [(&self.allow, true), (&self.deny, false)] {
                for principal in principals {
                    entries.extend(self.operations.iter().map(|&operation| {
                        let mut entry = Acl::allow(principal, operation.into(), resource, name);
                        (entry.is_allowed, entry.is_prefix) = (is_allowed, self.prefix);
                        entry.from_host(&self.host)
                    }));
                }
            }
        }
        if entries.is_empty() {
            return Err(Failure::usage("give --topic, --group, --transactional-id or --cluster"));
        }
        entries.sort();
        entries.dedup();
        Ok(entries)
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    match &arguments.action {
        Action::List { principal, resources, listing } => {
            with_admin(&listing.connect, async |admin| {
                let narrow = |(kind, name)| AclFilter::default().resource(kind, name);
                let mut filters = Vec::from_iter(resources.all().into_iter().map(narrow));
                filters.extend(filters.is_empty().then(AclFilter::default));
                let mut entries = Vec::new();
                for filter in &filters {
                    entries.extend(admin.list_acls(filter).await?);
                }
                entries.retain(|entry| {
                    principal.as_ref().is_none_or(|it| covers(&entry.principal, it))
                });
                entries.sort();
                entries.dedup();
                list(&entries, listing)
            })
        }
        Action::Create(change) => {
            let entries = change.entries()?;
            with_admin(&change.connect, async |admin| {
                report("created", &entries, admin.create_acls(&entries).await)
            })
        }
        Action::Delete(change) => {
            let entries = change.entries()?;
            with_admin(&change.connect, async |admin| {
                report("deleted", &entries, admin.delete_acls(&entries).await)
            })
        }
    }
}

/// Whether an entry for `named` applies to `principal`.
fn covers(named: &str, principal: &str) -> bool {
    named == principal || named.strip_suffix(":*") == principal.split(':').next()
}

const HEADING: [&str; 7] =
    ["PRINCIPAL", "PERMISSION", "OPERATION", "RESOURCE", "PATTERN", "NAME", "HOST"];

/// In the order of [`HEADING`], and spelt as the flags are.
fn cells(entry: &Acl) -> [String; 7] {
    let word = |name: String| {
        let letters = name.char_indices().flat_map(|(index, letter)| {
            let hyphen = (index > 0 && letter.is_ascii_uppercase()).then_some('-');
            hyphen.into_iter().chain([letter.to_ascii_lowercase()])
        });
        String::from_iter(letters)
    };
    [
        entry.principal.clone(),
        if entry.is_allowed { "allow" } else { "deny" }.to_owned(),
        word(format!("{:?}", entry.operation)),
        word(format!("{:?}", entry.resource)),
        if entry.is_prefix { "prefixed" } else { "literal" }.to_owned(),
        entry.name.clone(),
        entry.host.clone(),
    ]
}

fn list(entries: &[Acl], listing: &Listing) -> Result<(), Failure> {
    let (mut table, mut objects) = (Table::new(HEADING), Vec::new());
    for row in entries.iter().map(cells) {
        table.push(&row);
        let fields = HEADING.iter().zip(row).map(|(name, cell)| (name.to_lowercase(), json!(cell)));
        objects.push(serde_json::Map::from_iter(fields));
    }
    listing.show(&objects, table)
}

/// Each entry succeeds or fails by itself, so all are told.
fn report(done: &str, entries: &[Acl], results: Vec<Result<(), Error>>) -> Result<(), Failure> {
    let mut failures = String::new();
    for (entry, result) in entries.iter().zip(results) {
        match result {
            Ok(()) => notify(format_args!("{done} {}", printable(&cells(entry).join(" ")))),
            Err(error) => failures += &format!("\n  {}", printable(&error.to_string())),
        }
    }
    if failures.is_empty() {
        return Ok(());
    }
    Err(Failure::running(format_args!("not every entry was {done}:{failures}")))
}
