//! Creates a topic if it is missing, and shows how far each group has to go in it.
//!
//! ```sh
//! cargo run --example admin -- localhost:9092
//! ```

use kajaq::client::{Admin, Config, Error, ErrorKind, NewTopic, OffsetAt};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let brokers = std::env::args().nth(1).unwrap_or_else(|| "localhost:9092".to_owned());
    let admin = Admin::connect(&Config::new(&brokers)).await?;

    let orders = NewTopic::new("orders").partitions(4).config("retention.ms", "86400000");
    match admin.create_topic(&orders).await {
        Err(error) if error.kind() == ErrorKind::TopicExists => println!("orders exists already"),
        outcome => outcome?,
    }
    for each in admin.describe_topic("orders").await?.partitions {
        println!("{} is on brokers {:?}", each.partition, each.replicas);
    }

    for group in admin.list_groups().await? {
        let mut commits = admin.group_offsets(&group.id).await?;
        commits.retain(|commit| commit.partition().topic() == "orders");
        let partitions: Vec<_> = commits.iter().map(|commit| commit.partition().clone()).collect();
        let ends = admin.list_offsets(&partitions, OffsetAt::End).await?;
        for (commit, end) in commits.iter().zip(ends) {
            println!("{} is {} behind in {}", group.id, end - commit.offset(), commit.partition());
        }
    }
    Ok(())
}
