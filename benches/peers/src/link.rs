//! A TCP relay that adds a round trip, and leaves the bandwidth as it is.
//!
//! Bytes are read as they come and written half a round trip later, so any number of requests can
//! be under way. The test proxy's `Action::Delay` would not do: it sleeps for each frame in turn.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

pub const ROUND_TRIP: Duration = Duration::from_millis(20);
const CHUNK_BYTES: usize = 256 << 10;
/// The most reads that are under way in one direction of a connection.
const MAX_CHUNKS: usize = 1024;

/// A loopback port, which leads nowhere until it is given a server.
pub struct Link(TcpListener);

impl Link {
    pub fn bind() -> Self {
        Self(listen())
    }

    pub fn port(&self) -> u16 {
        self.0.local_addr().expect("it is bound").port()
    }

    /// Relays every connection for as long as the process lives, and gives the address to connect to.
    pub fn lead_to(self, server: &str) -> String {
        let (address, server) = (format!("127.0.0.1:{}", self.port()), server.to_owned());
        thread::spawn(move || {
            for client in self.0.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || relay(&client, &server));
            }
        });
        address
    }
}

fn listen() -> TcpListener {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a loopback port is free")
}

fn relay(client: &TcpStream, server: &str) -> io::Result<()> {
    // TCP's handshake.
    thread::sleep(ROUND_TRIP);
    let server = &TcpStream::connect(server)?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    thread::scope(|scope| {
        scope.spawn(|| carry(client, server));
        carry(server, client);
    });
    Ok(())
}

fn carry(mut from: &TcpStream, mut to: &TcpStream) {
    let (enqueue, under_way) = mpsc::sync_channel(MAX_CHUNKS);
    let (recycle, spare) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || {
            loop {
                let mut chunk = spare.try_recv().unwrap_or_else(|_| vec![0; CHUNK_BYTES]);
                let Ok(length @ 1..) = from.read(&mut chunk) else { return };
                if enqueue.send((Instant::now() + ROUND_TRIP / 2, chunk, length)).is_err() {
                    return;
                }
            }
        });
        for (due, chunk, length) in under_way {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if to.write_all(&chunk[..length]).is_err() {
                let _ = from.shutdown(Shutdown::Both);
                break;
            }
            let _ = recycle.send(chunk);
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}

/// Measures a link to an echo server, and says how it did. Panics unless it delays bytes by one
/// round trip, however many are under way.
pub fn calibrate() -> io::Result<String> {
    const PINGS: usize = 9;
    const MEGABYTES: u32 = 256;
    let echo = listen();
    let mut stream = &TcpStream::connect(Link::bind().lead_to(&echo.local_addr()?.to_string()))?;
    stream.set_nodelay(true)?;
    thread::spawn(move || {
        let (stream, _) = echo.accept()?;
        stream.set_nodelay(true)?;
        io::copy(&mut io::BufReader::with_capacity(CHUNK_BYTES, &stream), &mut &stream)
    });
    let mut pings = Vec::new();
    for _ in 0..PINGS {
        let start = Instant::now();
        stream.write_all(&[0])?;
        stream.read_exact(&mut [0])?;
        pings.push(start.elapsed());
    }
    pings.sort();
    let ping = pings[PINGS / 2];
    assert!((ROUND_TRIP..ROUND_TRIP * 3 / 2).contains(&ping), "a round trip took {ping:?}");

    let (sent, mut received, start) = (vec![0; 1_000_000], vec![0; 1_000_000], Instant::now());
    thread::scope(|scope| {
        scope.spawn(move || (0..MEGABYTES).try_for_each(|_| stream.write_all(&sent)));
        (0..MEGABYTES).try_for_each(|_| stream.read_exact(&mut received))
    })?;
    let rate = f64::from(MEGABYTES) / start.elapsed().as_secs_f64();
    // A relay that waited for each chunk in turn would carry 26 MB/s.
    assert!(rate > 100.0, "the link carried only {rate:.0} MB/s");
    Ok(format!(
        "To an echo server, the relay's round trip was {:.1} ms, and one connection carried \
         {rate:.0} MB/s each way at once.",
        ping.as_secs_f64() * 1e3,
    ))
}
