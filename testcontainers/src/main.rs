//! Keeps a cluster up for manual use.

use std::process::ExitCode;

use kajaq_testcontainers::{Builder, Kafka, Listener, PASSWORD, USER};

const USAGE: &str = "\
Starts Apache Kafka on free loopback ports, prints its addresses, and runs until interrupted.

usage: kajaq-testcontainers [--brokers N] [--version 4.4.0] [--full-speed] [--secure] [PROPERTY=VALUE...]";

fn main() -> ExitCode {
    let Some(builder) = parse(std::env::args().skip(1)) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let kafka = builder.start();
    println!("{}", kafka.bootstrap());
    if std::env::args().any(|argument| argument == "--secure") {
        for listener in Listener::ALL {
            eprintln!("{listener:?}: {}", kafka.bootstrap_for(listener));
        }
        eprintln!(
            "certificates: {}\nuser: {USER}\npassword: {PASSWORD}",
            kafka.certificates().path("")
        );
    }
    eprintln!("Kafka is up. Ctrl-C ends it and removes its data.");
    loop {
        std::thread::park();
    }
}

fn parse(mut arguments: impl Iterator<Item = String>) -> Option<Builder> {
    let mut builder = Kafka::builder();
    while let Some(argument) = arguments.next() {
        builder = match argument.as_str() {
            "--brokers" => builder.brokers(arguments.next()?.parse().ok().filter(|&n| n > 0)?),
            "--version" => builder.version(&arguments.next()?),
            "--full-speed" => builder.full_speed(),
            "--secure" => builder.secure(),
            flag if flag.starts_with('-') => return None,
            property => {
                let (name, value) = property.split_once('=')?;
                builder.property(name, value)
            }
        };
    }
    Some(builder)
}
