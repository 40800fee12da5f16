//! Starts and kills a test's own ClickHouse servers, ZooKeeper and load balancer.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};

use tempfile::TempDir;

use crate::serve::daemon::{Daemon, client, eventually};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const LOGIN: &str = "clickhouse://team:p%40ss%2Fword@";

pub struct Server {
    process: Option<Child>,
    role: String,
    arguments: Vec<String>,
    port: u16,
    folder: TempDir,
}

fn free_ports<const N: usize>() -> [u16; N] {
    let listeners = [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.map(|listener| listener.local_addr().unwrap().port())
}

impl Server {
    fn new(role: &str, port: u16, arguments: &[impl ToString]) -> Self {
        let arguments = arguments.iter().map(ToString::to_string).collect();
        Self {
            process: None,
            role: role.into(),
            arguments,
            port,
            folder: tempfile::tempdir().unwrap(),
        }
    }

    /// ClickHouse by itself.
    pub fn alone() -> Self {
        let [port] = free_ports();
        let mut server = Self::new("alone", port, &[port]);
        server.restart();
        server
    }

    /// HAProxy with the config that is shipped.
    pub fn balancer(daemons: [&Daemon; 2]) -> Self {
        let [port] = free_ports();
        let mut server = Self::new("haproxy", port, &["haproxy.cfg"]);
        let config = std::fs::read_to_string(format!("{ROOT}/packaging/haproxy.cfg")).unwrap();
        let config = config
            .replace("daemon-1:4318", &daemons[0].http)
            .replace("daemon-2:4318", &daemons[1].http)
            .replace("bind :4318", &format!("bind {}", server.host()));
        std::fs::write(server.folder.path().join("haproxy.cfg"), config).unwrap();
        server.restart();
        server
    }

    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// The address of a store on this server alone.
    pub fn address(&self) -> String {
        format!("{LOGIN}{}/fleet", self.host())
    }

    pub fn query(&self, sql: &str) -> String {
        let reply =
            client().post(format!("http://{}/", self.host())).body(sql.to_owned()).send().unwrap();
        let (status, text) = (reply.status(), reply.text().unwrap());
        assert_eq!(status, 200, "{text}");
        text.trim().to_owned()
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }

    /// Stops it from answering with `STOP`, or lets it go on with `CONT`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.as_ref().unwrap().id());
        assert!(Command::new("/bin/sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn restart(&mut self) {
        self.spawn();
        self.wait();
    }

    fn spawn(&mut self) {
        let mut command = Command::new(format!("{ROOT}/.ci/clickhouse/server"));
        command.arg(&self.role).arg(self.folder.path()).args(&self.arguments);
        self.process = Some(command.spawn().unwrap());
    }

    fn wait(&self) {
        eventually(true, || TcpStream::connect(self.host()).is_ok());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Two shards of two replicas each. Nodes 0 and 1 are the first shard.
pub struct Cluster {
    pub nodes: [Server; 4],
    pub zookeeper: Server,
}

impl Cluster {
    pub fn start() -> Self {
        let ports: [u16; 13] = free_ports();
        let mut zookeeper = Server::new("zookeeper", ports[12], &ports);
        zookeeper.restart();
        let mut nodes =
            [0, 1, 2, 3].map(|node| Server::new(&node.to_string(), ports[node], &ports));
        nodes.iter_mut().for_each(Server::spawn);
        nodes.iter().for_each(Server::wait);
        Self { nodes, zookeeper }
    }

    pub fn address(&self, database: &str) -> String {
        format!(
            "{LOGIN}{}/{database}?cluster=fleet",
            self.nodes.each_ref().map(Server::host).join(",")
        )
    }
}

/// One server, and the address of a store on it.
pub fn one() -> (Server, String) {
    let server = Server::alone();
    let address = server.address();
    (server, address)
}
