//! A TCP proxy that knows Kafka's frames, and loses, holds, delays or changes them on demand.

mod fault;
mod relay;

use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;

use fault::Rule;
pub use fault::{Action, Fault, Injection, Request, api};
use serde::Deserialize;

use crate::ports::Port;

/// A broker as it advertises itself.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Broker {
    pub id: i32,
    pub host: String,
    pub port: u16,
}

#[derive(Default)]
struct Shared {
    brokers: Vec<Broker>,
    /// The port that clients are told for each broker.
    advertised: Mutex<Vec<u16>>,
    rules: Mutex<Vec<Weak<Rule>>>,
    requests: Mutex<Vec<Request>>,
    /// Every connection so far: its broker, and its client's side while it is relayed.
    connections: Mutex<Vec<(i32, Weak<TcpStream>)>>,
}

/// Stands between some clients and every broker of a cluster.
///
/// It rewrites the addresses that brokers advertise, so it needs no broker of its own: a test can
/// put one before the shared broker without disturbing any other.
///
/// ```no_run
/// use kajaq_testcontainers::{Action, Client, Fault, Kafka, Record, api};
///
/// let kafka = Kafka::shared();
/// let (proxy, topic) = (kafka.proxy(), kafka.topic("lossy", 1));
/// let loss = proxy.inject(Fault::response(api::PRODUCE), Action::Cut);
/// Client::java(&proxy.bootstrap()).produce(&topic, &[Record::new("once")]);
/// assert_eq!((loss.hits(), proxy.count(api::PRODUCE)), (1, 2));
/// ```
pub struct Proxy {
    shared: Arc<Shared>,
    bootstrap: Vec<Entrance>,
    advertised: Mutex<Vec<Entrance>>,
}

impl Proxy {
    pub(crate) fn new(brokers: Vec<Broker>) -> Self {
        for Broker { host, .. } in &brokers {
            let local = host == "127.0.0.1" || host == "localhost";
            assert!(local, "the proxy needs brokers that advertise a loopback address, not {host}");
        }
        let shared = Arc::new(Shared { brokers, ..Shared::default() });
        let bootstrap = Entrance::open_all(&shared);
        let proxy = Self { shared, bootstrap, advertised: Mutex::default() };
        proxy.move_brokers();
        proxy
    }

    /// The addresses to give to a client. They never change, and are not the advertised ones.
    pub fn bootstrap(&self) -> String {
        let addresses = self.bootstrap.iter().map(|entrance| entrance.address().to_string());
        addresses.collect::<Vec<_>>().join(",")
    }

    /// The addresses that clients are told for the brokers.
    pub fn advertised(&self) -> Vec<SocketAddr> {
        self.advertised.lock().unwrap().iter().map(Entrance::address).collect()
    }

    /// Does `action` to the frames that `fault` picks, until the result is dropped.
    pub fn inject(&self, fault: Fault, action: Action) -> Injection {
        let rule = Rule::new(fault, action);
        self.shared.rules.lock().unwrap().push(Arc::downgrade(&rule));
        Injection(rule)
    }

    /// Closes every connection. New ones are accepted as before.
    pub fn cut_all(&self) {
        self.shared.brokers.iter().for_each(|broker| self.cut(broker.id));
    }

    /// Closes every connection to one broker.
    pub fn cut(&self, broker: i32) {
        let connections = self.shared.connections.lock().unwrap();
        let chosen = connections.iter().filter(|(id, _)| *id == broker);
        for client in chosen.filter_map(|(_, client)| client.upgrade()) {
            let _ = client.shutdown(Shutdown::Both);
        }
    }

    /// Makes the advertised addresses refuse connections, until [`move_brokers`](Self::move_brokers).
    /// The bootstrap addresses still work.
    pub fn close_advertised(&self) {
        self.advertised.lock().unwrap().iter_mut().for_each(Entrance::close);
        self.cut_all();
    }

    /// Gives every broker a new address, which a client can learn only by bootstrapping again.
    pub fn move_brokers(&self) {
        let entrances = Entrance::open_all(&self.shared);
        let ports = entrances.iter().map(|entrance| entrance.address().port()).collect();
        *self.shared.advertised.lock().unwrap() = ports;
        *self.advertised.lock().unwrap() = entrances;
        self.cut_all();
    }

    /// Every request so far, lost ones included, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// The number of requests so far with this [`api`] key.
    pub fn count(&self, api: i16) -> usize {
        self.shared.requests.lock().unwrap().iter().filter(|request| request.api == api).count()
    }

    /// The number of connections that are open.
    pub fn open_connections(&self) -> usize {
        let connections = self.shared.connections.lock().unwrap();
        connections.iter().filter(|(_, client)| client.strong_count() > 0).count()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.bootstrap.clear();
        self.close_advertised();
    }
}

/// A port that leads to one broker.
struct Entrance {
    port: Port,
    closed: Arc<AtomicBool>,
    acceptor: Option<JoinHandle<()>>,
}

impl Entrance {
    fn open_all(shared: &Arc<Shared>) -> Vec<Self> {
        (0..shared.brokers.len()).map(|index| Self::open(Arc::clone(shared), index)).collect()
    }

    fn open(shared: Arc<Shared>, index: usize) -> Self {
        let (port, listener) = Port::listen();
        let closed = Arc::new(AtomicBool::new(false));
        let acceptor = Some(accept(listener, Arc::clone(&closed), shared, index));
        Self { port, closed, acceptor }
    }

    fn address(&self) -> SocketAddr {
        self.port.address()
    }

    fn close(&mut self) {
        if let Some(acceptor) = self.acceptor.take() {
            self.closed.store(true, Ordering::SeqCst);
            // Only a connection wakes a thread that waits in `accept`.
            if TcpStream::connect(self.address()).is_ok() {
                let _ = acceptor.join();
            }
        }
    }
}

impl Drop for Entrance {
    fn drop(&mut self) {
        self.close();
    }
}

fn accept(
    listener: TcpListener,
    closed: Arc<AtomicBool>,
    shared: Arc<Shared>,
    index: usize,
) -> JoinHandle<()> {
    std::thread::spawn(move || {
        for client in listener.incoming().take_while(|_| !closed.load(Ordering::SeqCst)).flatten() {
            let shared = Arc::clone(&shared);
            std::thread::spawn(move || relay::relay(&shared, &shared.brokers[index], client));
        }
    })
}
