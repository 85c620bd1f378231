//! Copies a topic in upper case, so that each record shows once whatever crashes.
//!
//! `cargo run --example exactly_once -- HOST:PORT FROM TO`

use kajaq::client::{Config, OffsetReset, Record, TransactionalSession};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, from, to] = &arguments[..] else { return Err("usage: HOST:PORT FROM TO".into()) };
    let name = format!("upper-{from}");
    let config = Config::new(brokers).group_id(&name).offset_reset(OffsetReset::Earliest);
    // Each running copy of this program needs a transactional id of its own.
    let mut session = TransactionalSession::connect(&config.transactional_id(&name)).await?;
    session.subscribe([from])?;
    let mut interrupted = std::pin::pin!(tokio::signal::ctrl_c());
    loop {
        let transaction = tokio::select! {
            transaction = session.begin() => transaction?,
            _ = &mut interrupted => break,
        };
        for message in transaction.messages() {
            let upper = message.value().map(<[u8]>::to_ascii_uppercase);
            transaction
                .send(Record::new(to).key_and_value(message.key(), upper.as_deref()))
                .await?;
        }
        transaction.commit().await?;
    }
    Ok(session.close().await?)
}
