//! The broker's thread and sockets.

use std::io;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use kajaq_protocol::frame;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufStream};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

use super::api;
use super::state::BrokerCore;

/// Kafka's default `socket.request.max.bytes`.
const MAX_REQUEST: usize = 100 << 20;
/// How often sessions, rebalances and transactions are checked for having timed out.
const TICK: Duration = Duration::from_millis(100);

/// Serves `listener` on a new thread, until the sender of `stopped` is dropped.
pub(super) fn spawn(
    listener: std::net::TcpListener,
    core: Arc<BrokerCore>,
    stopped: oneshot::Receiver<()>,
) -> io::Result<JoinHandle<()>> {
    // The runtime is made on the thread, because the caller's own may not drop another.
    let (report, reported) = mpsc::channel();
    let thread = thread::Builder::new().name("kajaq-broker".into()).spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let outcome = runtime.and_then(|runtime| {
            runtime.block_on(async {
                let listener = TcpListener::from_std(listener)?;
                let _ = report.send(Ok(()));
                accept(listener, core, stopped).await;
                Ok(())
            })
        });
        let _ = report.send(outcome);
    })?;
    reported.recv().map_err(io::Error::other)??;
    Ok(thread)
}

async fn accept(listener: TcpListener, core: Arc<BrokerCore>, mut stopped: oneshot::Receiver<()>) {
    let mut ticks = tokio::time::interval(TICK);
    loop {
        tokio::select! {
            _ = &mut stopped => return,
            _ = ticks.tick() => core.tick(Instant::now()),
            accepted = listener.accept() => match accepted {
                Ok((socket, peer)) => {
                    let core = Arc::clone(&core);
                    tokio::spawn(async move {
                        match serve(socket, &core).await {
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

/// Answers requests one at a time, as Kafka does, which keeps responses in order.
async fn serve(socket: TcpStream, core: &BrokerCore) -> io::Result<()> {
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
        let response = tokio::select! {
            biased;
            response = api::handle_request(core, body.into()) => response?,
            // A fetch or a join may wait far longer than its client does.
            Ok([]) | Err(_) = socket.fill_buf() => return Ok(()),
        };
        for chunk in response {
            socket.write_all(&chunk).await?;
        }
        socket.flush().await?;
    }
}
