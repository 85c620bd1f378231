//! Which topics an input reads.

use regex_lite::Regex;

use crate::client::internal::RawConsumer;
use crate::client::{Error, ErrorKind, TopicPartition};

#[derive(Clone)]
pub(crate) enum Topics {
    Names(Vec<String>),
    /// `regex` matches whole names.
    Pattern {
        regex: Regex,
        written: String,
    },
}

/// What the cluster has of them now.
#[derive(Default)]
pub(crate) struct Found {
    /// The partitions of each topic, in order.
    pub(crate) topics: Vec<Vec<TopicPartition>>,
    /// Names a topic that does not exist, or says that the pattern matches none.
    pub(crate) problem: Option<String>,
}

impl Topics {
    pub(crate) fn contains(&self, topic: &str) -> bool {
        match self {
            Self::Names(names) => names.iter().any(|name| name == topic),
            Self::Pattern { regex, .. } => regex.is_match(topic),
        }
    }

    /// Two patterns are only known to overlap if they are the same.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Names(names), other) | (other, Self::Names(names)) => {
                names.iter().any(|name| other.contains(name))
            }
            (Self::Pattern { written, .. }, Self::Pattern { written: other, .. }) => {
                written == other
            }
        }
    }

    pub(super) fn is_pattern(&self) -> bool {
        matches!(self, Self::Pattern { .. })
    }

    pub(super) fn subscribe(&self, consumer: &RawConsumer) -> Result<(), Error> {
        match self {
            Self::Names(names) => consumer.subscribe(names),
            Self::Pattern { regex, .. } => consumer.subscribe_pattern(regex.as_str()),
        }
    }

    /// Cancel-safe.
    pub(super) async fn find(&self, consumer: &RawConsumer) -> Result<Found, Error> {
        let mut found = Found::default();
        let names = match self {
            Self::Names(names) => names.clone(),
            Self::Pattern { .. } => consumer.topics().await?,
        };
        for name in names.iter().filter(|name| self.contains(name)) {
            match consumer.partitions(name).await {
                Ok(partitions) => found.topics.push(partitions),
                Err(error) if error.kind() != ErrorKind::UnknownTopic => return Err(error),
                Err(_) if self.is_pattern() => {}
                Err(_) => _ = found.problem.get_or_insert_with(|| missing(name)),
            }
        }
        if let (Self::Pattern { written, .. }, []) = (self, &found.topics[..]) {
            found.problem = Some(format!("the input's pattern {written} matches no topic"));
        }
        Ok(found)
    }
}

fn missing(topic: &str) -> String {
    format!("the input topic {topic} does not exist")
}
