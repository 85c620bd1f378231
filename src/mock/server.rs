//! The thread on which every broker runs, and their sockets.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use kajaq_protocol::frame;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufStream};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{mpsc as channel, oneshot};
use tokio::task::{JoinHandle, JoinSet};

use super::api::{self, Origin};
use super::state::BrokerCore;

/// Kafka's default `socket.request.max.bytes`.
const MAX_REQUEST: usize = 100 << 20;
/// How often sessions, rebalances and transactions are checked for having timed out.
const TICK: Duration = Duration::from_millis(100);

/// The thread, until it is shut down.
pub(super) struct Server(Option<(channel::UnboundedSender<Switch>, thread::JoinHandle<()>)>);

/// Brings a broker up or down.
struct Switch {
    broker: i32,
    up: bool,
    done: mpsc::Sender<io::Result<()>>,
}

enum Node {
    Up {
        stop: oneshot::Sender<()>,
        task: JoinHandle<()>,
    },
    /// A socket that does not listen refuses connections, and keeps others from taking the port.
    Down {
        _port: Option<TcpSocket>,
    },
}

impl Server {
    /// Serves `listeners`, which are in order of broker id.
    pub(super) fn start(
        listeners: Vec<std::net::TcpListener>,
        core: Arc<BrokerCore>,
    ) -> io::Result<Self> {
        // The runtime is made on the thread, because the caller's own may not drop another.
        let (report, reported) = mpsc::channel();
        let (switches, receiver) = channel::unbounded_channel();
        let thread = thread::Builder::new().name("kajaq-broker".into()).spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let outcome = runtime.and_then(|runtime| {
                runtime.block_on(async {
                    let nodes = (0..).zip(listeners).map(|(id, it)| Node::start(id, it, &core));
                    let nodes = nodes.collect::<io::Result<_>>()?;
                    let _ = report.send(Ok(()));
                    run(nodes, &core, receiver).await;
                    Ok(())
                })
            });
            let _ = report.send(outcome);
        })?;
        reported.recv().map_err(io::Error::other)??;
        Ok(Self(Some((switches, thread))))
    }

    /// Returns once the broker listens, or once its connections are closed.
    pub(super) fn switch(&self, broker: i32, up: bool) -> io::Result<()> {
        let (done, outcome) = mpsc::channel();
        // If the thread has gone, so has `done`, which fails the wait.
        let _ =
            self.0.as_ref().map(|(switches, _)| switches.send(Switch { broker, up, done }).is_ok());
        outcome.recv().map_err(io::Error::other)?
    }

    pub(super) fn shut_down(&mut self) {
        if let Some((switches, thread)) = self.0.take() {
            drop(switches);
            // Waiting frees the port for a broker that the caller starts next.
            let _ = thread.join();
        }
    }
}

async fn run(
    mut nodes: Vec<Node>,
    core: &Arc<BrokerCore>,
    mut switches: channel::UnboundedReceiver<Switch>,
) {
    let mut ticks = tokio::time::interval(TICK);
    loop {
        tokio::select! {
            _ = ticks.tick() => core.tick(Instant::now()),
            switch = switches.recv() => {
                let Some(Switch { broker, up, done }) = switch else { return };
                let address = core.lock().cluster.address(broker);
                let _ = done.send(match address {
                    Ok(address) => nodes[broker as usize].switch(broker, address, up, core).await,
                    Err(error) => Err(error.into()),
                });
            }
        }
    }
}

impl Node {
    fn start(
        broker: i32,
        listener: std::net::TcpListener,
        core: &Arc<BrokerCore>,
    ) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let (listener, (stop, stopped)) = (TcpListener::from_std(listener)?, oneshot::channel());
        Ok(Self::Up {
            stop,
            task: tokio::spawn(accept(broker, listener, Arc::clone(core), stopped)),
        })
    }

    async fn switch(
        &mut self,
        broker: i32,
        address: SocketAddr,
        up: bool,
        core: &Arc<BrokerCore>,
    ) -> io::Result<()> {
        if matches!(self, Self::Up { .. }) == up {
            return Ok(());
        }
        if let Self::Up { stop, task } = std::mem::replace(self, Self::Down { _port: None }) {
            drop(stop);
            task.await?;
            *self = Self::Down { _port: reserve(address).ok() };
        } else {
            *self = Self::start(broker, std::net::TcpListener::bind(address)?, core)?;
        }
        core.set_up(broker, up);
        Ok(())
    }
}

fn reserve(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    // The connections that were just closed still have the port. On Windows they are no obstacle.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address).map(|()| socket)
}

async fn accept(
    broker: i32,
    listener: TcpListener,
    core: Arc<BrokerCore>,
    mut stopped: oneshot::Receiver<()>,
) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            _ = &mut stopped => return connections.shutdown().await,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((socket, peer)) => {
                    let connection = Connection::new(broker, Arc::clone(&core));
                    connections.spawn(async move {
                        match serve(socket, &connection).await {
                            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                                tracing::warn!(%peer, "the broker closes a connection: {error}");
                            }
                            _ => {}
                        }
                    });
                }
                Err(error) => {
                    // Out of descriptors, most likely, so trying again at once would spin.
                    tracing::warn!("the broker cannot accept a connection: {error}");
                    tokio::time::sleep(TICK).await;
                }
            },
        }
    }
}

/// A share session lasts only as long as the connection that opened it.
struct Connection {
    origin: Origin,
    core: Arc<BrokerCore>,
}

impl Connection {
    fn new(broker: i32, core: Arc<BrokerCore>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            origin: Origin { broker, connection: NEXT_ID.fetch_add(1, Ordering::Relaxed) },
            core,
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.core.lock().shares.close(|_, session| session.connection == self.origin.connection);
    }
}

/// Answers requests one at a time, as Kafka does, which keeps responses in order.
async fn serve(socket: TcpStream, connection: &Connection) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut socket = BufStream::new(socket);
    loop {
        let length = frame::check_length(socket.read_u32().await?.to_be_bytes(), MAX_REQUEST);
        let length = length.map_err(api::invalid)?;
        // The buffer grows as bytes arrive, whatever the prefix promised.
        let mut body = Vec::with_capacity(length.min(4 << 20));
        if (&mut socket).take(length as u64).read_to_end(&mut body).await? < length {
            return Ok(());
        }
        let (response, throttle) = tokio::select! {
            biased;
            response = api::handle_request(&connection.core, connection.origin, body.into()) => response?,
            // A fetch or a join may wait far longer than its client does.
            Ok([]) | Err(_) = socket.fill_buf() => return Ok(()),
        };
        for chunk in response {
            socket.write_all(&chunk).await?;
        }
        socket.flush().await?;
        if let Some(duration) = throttle {
            tokio::time::sleep(duration).await;
        }
    }
}
