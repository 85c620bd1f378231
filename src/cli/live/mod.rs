//! Showing a result again and again: in place on a terminal, and otherwise one after another.

mod screen;

use std::io;
use std::pin::pin;
use std::time::Duration;

use kajaq::client::Error;
use serde::Serialize;
use tokio::time::{Instant, sleep, sleep_until};

use self::screen::Screen;
use super::listing::{Listing, Report};
use super::session::deliver;
use super::signals::Signals;
use super::{Failure, colour, units};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args, Debug)]
pub(crate) struct Refresh {
    /// The time between two updates
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = interval)]
    pub(crate) interval: Duration,

    /// Print this many updates one after another, and exit
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    Some(units::interval(text)?).filter(|it| *it >= SHORTEST_INTERVAL).ok_or("it is 100ms at least")
}

/// For a command that shows its result once, unless it is told to watch.
#[derive(clap::Args, Debug)]
#[command(mut_arg("interval", |it| it.requires("watch")), mut_arg("count", |it| it.requires("watch")))]
pub(crate) struct Watch {
    /// Refresh the output until you press q or Ctrl-C
    #[arg(short, long)]
    watch: bool,

    #[command(flatten)]
    refresh: Refresh,
}

impl Watch {
    pub(crate) async fn show<T: Serialize>(
        &self,
        listing: &Listing,
        mut look: impl AsyncFnMut() -> Result<Report<T>, Error>,
    ) -> Result<(), Failure> {
        if self.watch {
            return self.refresh.show(listing, look).await;
        }
        listing.report(&look().await?).map(drop)
    }
}

impl Refresh {
    /// Only a failure of the first look ends it: an outage is what one may be watching.
    pub(crate) async fn show<T: Serialize>(
        &self,
        listing: &Listing,
        mut look: impl AsyncFnMut() -> Result<Report<T>, Error>,
    ) -> Result<(), Failure> {
        let first = look().await?;
        let mut signals = Signals::listen().map_err(Failure::running)?;
        let is_in_place = colour::is_screen(&io::stdout()) && !listing.json && self.count.is_none();
        let showing = async {
            match is_in_place {
                true => self.draw(first, look).await.map_err(|error| {
                    Failure::running(format_args!("cannot use the terminal: {error}"))
                }),
                false => self.print(listing, first, look).await,
            }
        };
        tokio::select! {
            outcome = showing => outcome,
            () = signals.next() => Ok(()),
        }
    }

    async fn print<T: Serialize>(
        &self,
        listing: &Listing,
        first: Report<T>,
        mut look: impl AsyncFnMut() -> Result<Report<T>, Error>,
    ) -> Result<(), Failure> {
        let (mut latest, mut left) = (Ok(first), self.count.unwrap_or(u64::MAX));
        loop {
            left -= 1;
            match latest {
                Ok(report) => {
                    if !listing.json {
                        deliver(format!("--- {:.0}\n", jiff::Timestamp::now()).as_bytes())?;
                    }
                    if !listing.report(&report)? || left == 0 {
                        return Ok(());
                    }
                }
                Err(error) if left == 0 => return Err(Failure::from(error)),
                Err(error) => tracing::warn!("an update failed: {error}"),
            }
            sleep(self.interval).await;
            latest = look().await;
        }
    }

    async fn draw<T>(
        &self,
        mut report: Report<T>,
        mut look: impl AsyncFnMut() -> Result<Report<T>, Error>,
    ) -> io::Result<()> {
        let (mut screen, mut updated, mut failure) = (Screen::open()?, Instant::now(), None);
        loop {
            let due = Instant::now() + self.interval;
            let mut next = pin!(async {
                sleep_until(due).await;
                look().await
            });
            let outcome = loop {
                let age = units::span(updated.elapsed().as_millis() as i64);
                let status = format!("updated {age} ago   q: quit   ↑ ↓ PgUp PgDn: scroll");
                let notes = report.notes.0.iter().chain(&failure).chain([&status]);
                screen.draw(&report.text, &Vec::from_iter(notes.map(String::as_str)))?;
                tokio::select! {
                    outcome = &mut next => break outcome,
                    stays = screen.handle_event() => if !stays { return Ok(()) },
                    () = sleep(Duration::from_secs(1)) => {}
                }
            };
            match outcome {
                Ok(new) => (report, updated, failure) = (new, Instant::now(), None),
                Err(error) => failure = Some(format!("error: {error}")),
            }
        }
    }
}
