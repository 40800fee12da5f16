//! Starts and kills ClickHouse servers of a test's own.

use std::net::TcpListener;
use std::process::{Child, Command};

use tempfile::TempDir;

use crate::serve::daemon::{client, eventually};

pub struct Shard {
    process: Child,
    port: u16,
    folder: TempDir,
}

impl Shard {
    pub fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folder = tempfile::tempdir().unwrap();
        Self { process: spawn(port, &folder), port, folder }
    }

    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn query(&self, sql: &str, rows: Vec<u8>) -> String {
        let url =
            reqwest::Url::parse_with_params(&format!("http://{}/", self.host()), [("query", sql)]);
        let reply = client()
            .post(url.unwrap())
            .header("content-length", rows.len())
            .body(rows)
            .send()
            .unwrap();
        let (status, text) = (reply.status(), reply.text().unwrap());
        assert_eq!(status, 200, "{text}");
        text.trim().to_owned()
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }

    pub fn restart(&mut self) {
        self.process = spawn(self.port, &self.folder);
    }
}

impl Drop for Shard {
    fn drop(&mut self) {
        self.kill();
    }
}

fn spawn(port: u16, folder: &TempDir) -> Child {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/clickhouse/shard");
    let process = Command::new(script).arg(port.to_string()).arg(folder.path()).spawn().unwrap();
    eventually(true, || client().get(format!("http://127.0.0.1:{port}/ping")).send().is_ok());
    process
}

/// Two shards, and the address of a store on them.
pub fn pair() -> ([Shard; 2], String) {
    let shards = [Shard::start(), Shard::start()];
    let address =
        format!("clickhouse://team:p%40ss%2Fword@{},{}/fleet", shards[0].host(), shards[1].host());
    (shards, address)
}
