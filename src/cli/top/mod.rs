//! `kajaq top`

mod series;

use std::collections::BTreeMap;
use std::time::Duration;

use kajaq::client::{Admin, Error, OffsetAt, TopicDescription};
use serde::Serialize;
use tokio::time::{Instant, sleep};

use self::series::Series;
use super::cluster::Health;
use super::lag::{GroupLag, LagMeter};
use super::listing::{Listing, Notes, Report, or_dash, with_cluster};
use super::live::Refresh;
use super::offsets::{self, Offsets};
use super::table::{Table, counted};
use super::{Failure, units};

const EXAMPLES: &str = "\
Examples:
  kajaq top
  kajaq top orders --interval 5s     only names that have `orders` in them
  kajaq top --json --count 1

Rates are of the last ten seconds, and a group's is that of its commits.
BEHIND is the age of the oldest record that the group has not read.";

/// The first rates are taken over this time at most, so that the screen soon has something to show.
const FIRST_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// Show only topics and groups whose names contain this, and groups that read those topics
    text: Option<String>,

    /// Include Kafka's internal topics
    #[arg(short, long)]
    all: bool,

    #[command(flatten)]
    refresh: Refresh,

    #[command(flatten)]
    listing: Listing,
}

#[derive(Serialize)]
struct Overview {
    /// Milliseconds since 1970.
    time: i64,
    topics: Vec<Topic>,
    groups: Vec<Group>,
}

#[derive(Serialize)]
struct Topic {
    name: String,
    partitions: usize,
    records_per_second: Option<f64>,
}

#[derive(Serialize)]
struct Group {
    #[serde(flatten)]
    listed: GroupLag,
    records_per_second: Option<f64>,
}

struct Top<'a> {
    arguments: &'a Arguments,
    admin: &'a Admin,
    meter: LagMeter<'a>,
    topics: BTreeMap<String, Series>,
    groups: BTreeMap<String, Series>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { refresh, listing, .. } = arguments;
    with_cluster(&listing.connect, async |admin, config| {
        let (meter, topics, groups) =
            (LagMeter::new(admin, config), BTreeMap::new(), BTreeMap::new());
        let mut top = Top { arguments, admin, meter, topics, groups };
        top.look().await?;
        sleep(refresh.interval.min(FIRST_INTERVAL)).await;
        refresh.show(listing, async || top.look().await).await
    })
}

impl Top<'_> {
    fn is_wanted(&self, name: &str) -> bool {
        self.arguments.text.as_ref().is_none_or(|text| name.contains(text))
    }

    async fn look(&mut self) -> Result<Report<Overview>, Error> {
        let brokers = counted(self.admin.describe_cluster().await?.brokers.len(), "broker");
        let (mut listed, mut notes) = (self.admin.list_topics().await?, Notes::default());
        let title = format!("{brokers}, {}", Health::of(&listed));
        listed.retain(|it| (self.arguments.all || !it.internal) && self.is_wanted(&it.name));
        let topics = self.topic_rates(listed).await?;
        let groups = self.group_rates(&mut notes).await;
        let groups = notes.optional("groups are", groups).unwrap_or_default();
        let data = Overview { time: jiff::Timestamp::now().as_millisecond(), topics, groups };
        Ok(Report { text: format!("{title}\n\n{}", self.tables(&data)), data, notes })
    }

    /// The busiest first.
    async fn topic_rates(&mut self, listed: Vec<TopicDescription>) -> Result<Vec<Topic>, Error> {
        let (ends, now) = (offsets::of(self.admin, &listed, OffsetAt::End).await?, Instant::now());
        let (mut before, mut topics) = (std::mem::take(&mut self.topics), Vec::new());
        for TopicDescription { name, partitions, .. } in listed {
            let own = partitions.iter().filter_map(|it| ends.get_key_value(&it.partition));
            let own = Offsets::from_iter(own.map(|(name, end)| (name.clone(), *end)));
            let mut series = before.remove(&name).unwrap_or_default();
            series.push(now, own, None);
            let records_per_second = series.rate();
            self.topics.insert(name.clone(), series);
            topics.push(Topic { name, partitions: partitions.len(), records_per_second });
        }
        let rate = |topic: &Topic| topic.records_per_second.unwrap_or(0.0);
        topics.sort_by(|a, b| rate(b).total_cmp(&rate(a)));
        Ok(topics)
    }

    /// The one with the most lag first.
    async fn group_rates(&mut self, notes: &mut Notes) -> Result<Vec<Group>, Error> {
        let now = Instant::now();
        let mut all = self.meter.all_groups(notes).await?;
        all.retain(|group| {
            self.is_wanted(&group.name)
                || group.committed.keys().any(|it| self.is_wanted(it.topic()))
        });
        all.sort_by_key(|group| std::cmp::Reverse(group.lag.lag));
        let (mut before, mut groups) = (std::mem::take(&mut self.groups), Vec::new());
        for mut listed in all {
            let mut series = before.remove(&listed.name).unwrap_or_default();
            series.push(now, std::mem::take(&mut listed.committed), listed.lag.lag);
            let records_per_second = series.rate();
            self.groups.insert(listed.name.clone(), series);
            groups.push(Group { listed, records_per_second });
        }
        Ok(groups)
    }

    fn tables(&self, Overview { topics, groups, .. }: &Overview) -> String {
        let rate = |rate: &Option<f64>| or_dash(rate.map(units::rate));
        let mut of_topics = Table::new(["TOPIC", "PARTITIONS", "RECORDS/S", "RATE TREND"]);
        for Topic { name, partitions, records_per_second } in topics {
            let trend = self.topics[name].trend();
            of_topics.push([name, &partitions.to_string(), &rate(records_per_second), &trend]);
        }
        let mut of_groups =
            Table::new(["GROUP", "STATE", "RECORDS/S", "LAG", "BEHIND", "LAG TREND"]);
        for Group { listed: GroupLag { name, state, lag, .. }, records_per_second } in groups {
            let ([lag, behind], trend) = (lag.cells(), self.groups[name].trend());
            of_groups.push([name, state, &rate(records_per_second), &lag, &behind, &trend]);
        }
        format!("{of_topics}\n{of_groups}")
    }
}
