//! ZooKeeper, for the versions of Kafka that cannot do without it.

use std::process::Command;

use crate::ports::Port;
use crate::servers::launch;
use crate::tools::LIGHT_JVM;
use crate::{Process, Scratch};

#[derive(Debug)]
pub(super) struct ZooKeeper {
    _process: Process,
    pub(super) port: Port,
    _directory: Scratch,
}

impl ZooKeeper {
    pub(super) fn start(class_path: &str) -> Self {
        let (port, directory) = (Port::reserve(), Scratch::new("zookeeper"));
        let settings = format!(
            "dataDir={}\nclientPort={}\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\n\
             forceSync=no\npreAllocSize=1024\n",
            directory.path().display(),
            port.address().port(),
        );
        let mut command = Command::new("java");
        command.args(LIGHT_JVM).args([
            "-cp",
            class_path,
            "org.apache.zookeeper.server.ZooKeeperServerMain",
        ]);
        command.arg(directory.write("zoo.cfg", settings));
        let process = launch("ZooKeeper", &mut command, &directory, "binding to port");
        Self { _process: process, port, _directory: directory }
    }
}
