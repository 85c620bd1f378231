//! Carries one connection's frames in both directions.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use super::fault::{Action, Direction, Request, api};
use super::{Broker, Shared};

/// Kafka's own default limit for a request.
const MAX_FRAME: usize = 100 << 20;

struct Relay<'a> {
    shared: &'a Shared,
    broker: i32,
    connection: usize,
    client: &'a TcpStream,
    server: TcpStream,
    /// Requests that await a response, by correlation id.
    pending: Mutex<HashMap<[u8; 4], Request>>,
}

/// Relays until both sides are done. A broker that is down shows as a connection that closes at once.
pub(super) fn relay(shared: &Shared, broker: &Broker, client: TcpStream) {
    let Ok(server) = TcpStream::connect((broker.host.as_str(), broker.port)) else { return };
    let _ = (client.set_nodelay(true), server.set_nodelay(true));
    let client = Arc::new(client);
    let connection = {
        let mut connections = shared.connections.lock().unwrap();
        connections.push((broker.id, Arc::downgrade(&client)));
        connections.len() - 1
    };
    let pending = Mutex::default();
    let relay = Relay { shared, broker: broker.id, connection, client: &client, server, pending };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let _ = relay.carry_requests();
            let _ = relay.server.shutdown(Shutdown::Write);
        });
        let _ = relay.carry_responses();
        let _ = client.shutdown(Shutdown::Both);
    });
}

impl Relay<'_> {
    fn carry_requests(&self) -> io::Result<()> {
        loop {
            let mut frame = read_frame(self.client)?;
            let (correlation, request) = self.header(&frame).ok_or(io::ErrorKind::InvalidData)?;
            self.shared.requests.lock().unwrap().push(request.clone());
            self.pending.lock().unwrap().insert(correlation, request.clone());
            if self.interfere(Direction::Request, &request, &mut frame).is_break() {
                return discard(self.client);
            }
            write_frame(&self.server, &frame)?;
        }
    }

    fn carry_responses(&self) -> io::Result<()> {
        loop {
            let mut frame = read_frame(&self.server)?;
            let request =
                frame.first_chunk().and_then(|id| self.pending.lock().unwrap().remove(id));
            let request = request.ok_or(io::ErrorKind::InvalidData)?;
            self.redirect(request.api, &mut frame);
            if self.interfere(Direction::Response, &request, &mut frame).is_break() {
                return discard(&self.server);
            }
            // The broker's side outlives the client's, so that a held request can still arrive.
            let _ = write_frame(self.client, &frame);
        }
    }

    fn header(&self, frame: &[u8]) -> Option<([u8; 4], Request)> {
        let short = |at: usize| Some(i16::from_be_bytes(*frame.get(at..)?.first_chunk()?));
        let client_id = frame.get(10..10 + short(8)?.max(0) as usize)?;
        let request = Request {
            broker: self.broker,
            connection: self.connection,
            api: short(0)?,
            version: short(2)?,
            client_id: String::from_utf8_lossy(client_id).into_owned(),
            size: frame.len(),
        };
        Some((*frame[4..].first_chunk()?, request))
    }

    /// Applies the faults in force, and breaks if the frame is lost.
    fn interfere(
        &self,
        direction: Direction,
        request: &Request,
        frame: &mut Vec<u8>,
    ) -> ControlFlow<()> {
        let rules = self.shared.rules.lock().unwrap().clone();
        for rule in rules.iter().filter_map(|rule| rule.upgrade()) {
            if !rule.strikes(direction, request) {
                continue;
            }
            match &rule.action {
                Action::Cut => {
                    let _ = self.client.shutdown(Shutdown::Both);
                    return ControlFlow::Break(());
                }
                Action::Swallow => return ControlFlow::Break(()),
                Action::Hold => rule.await_lifting(),
                Action::Delay(duration) => std::thread::sleep(*duration),
                Action::Edit(editor) => editor(request, frame),
            }
        }
        ControlFlow::Continue(())
    }

    /// Puts the proxy's ports in place of the brokers', so that clients keep to the proxy.
    ///
    /// In every version of every response, a broker's host is followed at once by its port.
    fn redirect(&self, api: i16, frame: &mut [u8]) {
        let start = match api {
            api::METADATA | api::FIND_COORDINATOR | api::DESCRIBE_CLUSTER => 0,
            // These name new leaders in a last tagged field (KIP-951).
            api::PRODUCE | api::FETCH => frame.len().saturating_sub(256),
            _ => return,
        };
        let frame = &mut frame[start..];
        let entrances = self.shared.advertised.lock().unwrap().clone();
        for (broker, entrance) in self.shared.brokers.iter().zip(entrances) {
            let real = [broker.host.as_bytes(), &[0, 0], &broker.port.to_be_bytes()].concat();
            while let Some(at) = frame.windows(real.len()).position(|window| window == real) {
                frame[at + real.len() - 2..][..2].copy_from_slice(&entrance.to_be_bytes());
            }
        }
    }
}

fn read_frame(mut stream: &TcpStream) -> io::Result<Vec<u8>> {
    let mut prefix = [0; 4];
    stream.read_exact(&mut prefix)?;
    let length = u32::from_be_bytes(prefix) as usize;
    if length > MAX_FRAME {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut frame = vec![0; length];
    stream.read_exact(&mut frame)?;
    Ok(frame)
}

fn write_frame(mut stream: &TcpStream, frame: &[u8]) -> io::Result<()> {
    stream.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat())
}

fn discard(mut stream: &TcpStream) -> io::Result<()> {
    io::copy(&mut stream, &mut io::sink()).map(drop)
}
