//! Runs statements on the first of an address's hosts that answers.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use clickhouse::{Client, Compression, RowOwned, RowRead};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use tokio::runtime::{Builder, Runtime};

use super::address::Address;
use super::clock::now_us;
use super::sql::{Sql, Value};
use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// For a query that is always quick, so that a server which hangs is soon left for another.
pub(super) const SHORT_TIMEOUT: Duration = Duration::from_secs(5);
pub(super) const INSERT_TIMEOUT: Duration = Duration::from_secs(30);
pub(super) const QUERY_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a statement waits for a replica to catch up, or for another process's insert to reach its quorum.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// This is below any server's default, so that no request goes to a connection that is being closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);
/// The most values in one `IN` list. An old server cannot parse a statement of over 50,000 elements.
const MAX_LISTED: usize = 10_000;

/// ClickHouse's error codes for "a previous insert awaits its quorum" and "this replica is behind".
const BUSY: [&str; 2] = ["Code: 286", "Code: 289"];
/// Its codes for a server that has lost its Keeper, or has lost another server in mid-query.
const CUT_OFF: [&str; 6] =
    ["Code: 32,", "Code: 32.", "Code: 210", "Code: 225", "Code: 242", "Code: 999"];

/// One thread drives the connections of all the stores in a process.
static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());

/// Servers that all give the same answers.
pub(super) struct Servers {
    clients: Vec<(String, Client)>,
    /// The index of the one that answered last, which is asked first.
    current: AtomicUsize,
}

impl Servers {
    /// Each statement runs in `database`. Nothing is sent yet.
    pub fn new(address: &Address, hosts: &[String], database: &str) -> Result<Self> {
        let mut client = client(address)?
            .with_validation(false)
            .with_compression(Compression::None)
            .with_setting("max_query_size", (64 << 20).to_string())
            // Without this, an error that came after the first rows would look like more rows.
            .with_setting("wait_end_of_query", "1")
            .with_user(address.user.as_deref().unwrap_or("default"))
            .with_database(database);
        if let Some(password) = &address.password {
            client = client.with_password(password);
        }
        let scheme = if address.is_secure { "https" } else { "http" };
        let at =
            |host: &String| (host.clone(), client.clone().with_url(format!("{scheme}://{host}")));
        Ok(Self { clients: hosts.iter().map(at).collect(), current: AtomicUsize::new(0) })
    }

    /// Sends a setting with every statement from now on.
    pub fn pin(&mut self, name: &str, value: &str) {
        for (_, client) in &mut self.clients {
            *client = client.clone().with_setting(name, value);
        }
    }

    pub fn rows<T: RowOwned + RowRead>(&self, query: &Sql) -> Result<Vec<T>> {
        self.rows_within(QUERY_TIMEOUT, query)
    }

    pub fn rows_within<T: RowOwned + RowRead>(
        &self,
        limit: Duration,
        query: &Sql,
    ) -> Result<Vec<T>> {
        self.call(limit, async |client| client.query_raw(query.text()).fetch_all().await)
    }

    /// Runs `query` on the distinct values, as many at a time as one statement can list.
    ///
    /// Such a query should filter with `PREWHERE`, so that an old server reads the other columns only
    /// where it finds the key.
    pub fn look_up<V: Value + Ord, T: RowOwned + RowRead>(
        &self,
        values: impl IntoIterator<Item = V>,
        query: impl Fn(&[V]) -> Sql,
    ) -> Result<Vec<T>> {
        let mut values = Vec::from_iter(values);
        values.sort_unstable();
        values.dedup();
        let mut rows = Vec::new();
        for some in values.chunks(MAX_LISTED) {
            let query = query(some);
            // To start more threads would take as long as the search.
            rows.extend(self.call(QUERY_TIMEOUT, async |client| {
                client.query_raw(query.text()).with_setting("max_threads", "1").fetch_all().await
            })?);
        }
        Ok(rows)
    }

    pub fn run(&self, statement: &Sql) -> Result<()> {
        self.call(QUERY_TIMEOUT, async |client| client.query_raw(statement.text()).execute().await)
    }

    /// Does `work`, which must be safe to repeat. A busy server is asked again, and one that cannot be
    /// reached is left for the next.
    pub fn call<T>(
        &self,
        limit: Duration,
        work: impl AsyncFn(&Client) -> clickhouse::error::Result<T>,
    ) -> Result<T> {
        let runtime = RUNTIME.as_ref().map_err(|cause| Error::Refused(cause.to_string()))?;
        let started = Instant::now();
        let mut at = self.current.load(Ordering::Relaxed);
        let mut others = self.clients.len() - 1;
        loop {
            let (host, client) = &self.clients[at];
            let answer =
                runtime.block_on(async { tokio::time::timeout(limit, work(client)).await });
            let (cause, is_reached) = match answer {
                Ok(Ok(done)) => return Ok(done),
                Ok(Err(clickhouse::error::Error::BadResponse(reply))) => {
                    let has = |codes: &[&str]| codes.iter().any(|code| reply.contains(code));
                    if has(&BUSY) && started.elapsed() < BUSY_TIMEOUT {
                        std::thread::sleep(Duration::from_millis(5 + now_us() % 30));
                        continue;
                    }
                    (format!("{reply:.400}"), !has(&BUSY) && !has(&CUT_OFF))
                }
                Ok(Err(error)) => (root_cause(&error), false),
                Err(_) => (format!("no answer in {} s", limit.as_secs()), false),
            };
            if is_reached || others == 0 {
                return Err(Error::ClickHouse { host: host.clone(), cause });
            }
            tracing::debug!("leaving ClickHouse at {host} for the next host: {cause}");
            others -= 1;
            at = (at + 1) % self.clients.len();
            self.current.store(at, Ordering::Relaxed);
        }
    }
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

fn client(address: &Address) -> Result<Client> {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    connector.enforce_http(false);
    let mut builder = legacy::Client::builder(TokioExecutor::new());
    builder.pool_idle_timeout(IDLE_TIMEOUT);
    if !address.is_secure {
        return Ok(Client::with_http_client(builder.build(connector)));
    }
    #[expect(deprecated, reason = "it is the provider of the whole program")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let secure = hyper_rustls::HttpsConnectorBuilder::new()
        .with_provider_and_platform_verifier(provider)
        .map_err(|cause| Error::Refused(format!("cannot set up TLS: {cause}")))?;
    let secure = secure.https_only().enable_http1().wrap_connector(connector);
    Ok(Client::with_http_client(builder.build(secure)))
}
