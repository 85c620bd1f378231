//! Each released signature that has since been widened still accepts all that it did.

use kajaq::client::{Consumer, Error};

fn subscribe(
    consumer: &Consumer,
    topics: impl IntoIterator<Item = impl Into<String>>,
) -> Result<(), Error> {
    consumer.subscribe(topics)
}

fn main() {}
