//! From an address to a TCP stream.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;

use crate::client::config::{Address, AddressFamily, Settings};

/// How long one of a name's several addresses may take, before the next is tried.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(2);

/// Resolves the name anew each time, since brokers move.
pub(crate) async fn resolve(address: &Address, settings: &Settings) -> io::Result<Vec<SocketAddr>> {
    let mut targets: Vec<SocketAddr> = if address.host.eq_ignore_ascii_case("localhost") {
        // musl knows this name only from /etc/hosts, which a scratch image lacks.
        vec![(Ipv4Addr::LOCALHOST, address.port).into(), (Ipv6Addr::LOCALHOST, address.port).into()]
    } else {
        tokio::net::lookup_host((address.host.as_str(), address.port)).await?.collect()
    };
    targets.retain(|target| match settings.address_family {
        AddressFamily::Any => true,
        AddressFamily::V4 => target.is_ipv4(),
        AddressFamily::V6 => target.is_ipv6(),
    });
    if targets.is_empty() {
        return Err(io::Error::other("the name has no address in broker.address.family"));
    }
    Ok(targets)
}

/// Connects to the first target that accepts.
pub(crate) async fn connect(targets: &[SocketAddr], settings: &Settings) -> io::Result<TcpStream> {
    let mut first_failure = None;
    for (index, target) in targets.iter().enumerate() {
        let limit = if index + 1 < targets.len() { ADDRESS_TIMEOUT } else { Duration::MAX };
        match timeout(limit, open(*target, settings)).await.unwrap_or_else(|e| Err(e.into())) {
            Ok(stream) => return Ok(stream),
            Err(failure) => first_failure.get_or_insert(failure),
        };
    }
    Err(first_failure.unwrap_or_else(|| io::Error::other("the name has no address")))
}

async fn open(target: SocketAddr, settings: &Settings) -> io::Result<TcpStream> {
    let socket = if target.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_keepalive(settings.keepalive)?;
    socket.set_nodelay(settings.no_delay)?;
    settings.send_buffer.map_or(Ok(()), |size| socket.set_send_buffer_size(size))?;
    settings.receive_buffer.map_or(Ok(()), |size| socket.set_recv_buffer_size(size))?;
    socket.connect(target).await
}

/// The name under which TLS and SASL know the broker at the other end of `tcp`.
pub(crate) async fn host_name(address: &Address, tcp: &TcpStream, settings: &Settings) -> String {
    if settings.canonical_bootstrap
        && settings.bootstrap.contains(address)
        && let Ok(peer) = tcp.peer_addr()
        && let Ok(Ok(name)) =
            tokio::task::spawn_blocking(move || dns_lookup::lookup_addr(&peer.ip())).await
    {
        return name;
    }
    address.host.clone()
}

#[tokio::test]
async fn socket_properties_reach_the_socket() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    for keepalive in [true, false] {
        let mut settings = Settings { keepalive, no_delay: !keepalive, ..Settings::default() };
        settings.receive_buffer = Some(5000);
        let stream = open(listener.local_addr().unwrap(), &settings).await.unwrap();
        let socket = TcpSocket::from_std_stream(stream.into_std().unwrap());
        assert_eq!(
            (socket.keepalive().unwrap(), socket.nodelay().unwrap()),
            (keepalive, !keepalive)
        );
        // Linux doubles it.
        assert!((5000..=10_000).contains(&socket.recv_buffer_size().unwrap()));
    }
}
