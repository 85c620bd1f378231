//! Loopback ports that stay ours while a server is down.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use crate::cache;

/// A reserved port.
///
/// It lies below the ephemeral range, so no outgoing connection takes it, and a file lock keeps
/// other test processes off it.
#[derive(Debug)]
pub(crate) struct Port {
    number: u16,
    _lock: File,
}

impl Port {
    pub(crate) fn reserve() -> Self {
        Self::listen().0
    }

    pub(crate) fn listen() -> (Self, TcpListener) {
        let directory = cache::root().join("ports");
        fs::create_dir_all(&directory).expect("the cache is writable");
        // A random start makes it unlikely that a lingering client meets another test's broker.
        let start = fastrand::u16(21_000..23_000);
        (start..24_000)
            .find_map(|number| {
                let lock = File::create(directory.join(number.to_string())).ok()?;
                lock.try_lock().ok()?;
                let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
                Some((Self { number, _lock: lock }, listener))
            })
            .unwrap_or_else(|| panic!("no loopback port from {start} to 24000 is free"))
    }

    pub(crate) fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}
