//! Talks to the shards: to one, to all at once, or to each about its own rows.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use clickhouse::{Client, Compression, RowOwned, RowRead, RowWrite};
use driftgate_model::Digest;
use futures_util::future::try_join_all;
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use tokio::runtime::{Builder, Runtime};

use super::sql::{Sql, Value};
use super::{Address, lane};
use crate::{Error, Result};

/// An old server parses no statement of more than 50,000 parts.
const MAX_LISTED: usize = 10_000;
const CONNECT_TIME: Duration = Duration::from_secs(5);
pub(super) const INSERT_TIME: Duration = Duration::from_secs(30);
const QUERY_TIME: Duration = Duration::from_secs(120);
/// Less than any server's default, so that no request goes to a connection that is being closed.
const IDLE_TIME: Duration = Duration::from_secs(2);

/// One thread looks after the connections of all of a process's stores.
static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());

pub(super) trait Row: RowOwned + RowRead + RowWrite + Send + 'static {
    const TABLE: &'static str;

    /// Chooses its shard. Rows that have none live on the first.
    fn place(&self) -> u64 {
        0
    }
}

pub(super) struct Cluster {
    pub shards: Vec<Shard>,
}

#[derive(Clone)]
pub(super) struct Shard {
    pub host: String,
    pub client: Client,
}

pub(super) fn wait<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = RUNTIME.as_ref().map_err(|cause| Error::Refused(cause.to_string()))?;
    runtime.block_on(work)
}

/// Sessions of one id lie together, whatever their agent.
pub(super) fn place_of(id: &str) -> u64 {
    Digest::of(id).0
}

/// Microseconds since 1970, and never the same twice in a process.
pub(super) fn tick() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
    LAST.fetch_max(now, Ordering::Relaxed);
    LAST.fetch_add(1, Ordering::Relaxed)
}

/// A version that outranks a stored one, even if that came from a clock which is ahead.
pub(super) fn after(stored: Option<u64>) -> u64 {
    let now = tick();
    now.max(stored.map_or(0, |stored| stored + 1 + now % 1000))
}

impl Cluster {
    pub fn new(address: &Address) -> Result<Self> {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        connector.set_connect_timeout(Some(CONNECT_TIME));
        connector.enforce_http(false);
        let mut builder = legacy::Client::builder(TokioExecutor::new());
        builder.pool_idle_timeout(IDLE_TIME);
        let mut client = if address.is_secure {
            #[expect(deprecated, reason = "it is the provider of the whole program")]
            let provider = Arc::new(rustls::crypto::ring::default_provider());
            let secure = hyper_rustls::HttpsConnectorBuilder::new()
                .with_provider_and_platform_verifier(provider)
                .map_err(|cause| Error::Refused(format!("cannot set up TLS: {cause}")))?;
            let secure = secure.https_only().enable_http1().wrap_connector(connector);
            Client::with_http_client(builder.build(secure))
        } else {
            Client::with_http_client(builder.build(connector))
        };
        client = client
            .with_validation(false)
            .with_compression(Compression::None)
            .with_setting("max_query_size", (64 << 20).to_string())
            // Else an error that comes after the first rows would look like more of them.
            .with_setting("wait_end_of_query", "1")
            .with_user(address.user.as_deref().unwrap_or("default"));
        if let Some(password) = &address.password {
            client = client.with_password(password);
        }
        let scheme = if address.is_secure { "https" } else { "http" };
        let shard = |host: &String| Shard {
            host: host.clone(),
            client: client
                .clone()
                .with_url(format!("{scheme}://{host}"))
                .with_database(&address.database),
        };
        Ok(Self { shards: address.hosts.iter().map(shard).collect() })
    }

    /// It holds what belongs to no session.
    pub fn first(&self) -> &Shard {
        &self.shards[0]
    }

    /// Every shard's rows, one shard after another.
    pub fn gather<T: RowOwned + RowRead>(&self, query: &Sql) -> Result<Vec<T>> {
        let rows = wait(try_join_all(self.shards.iter().map(|shard| shard.fetch(query.clone()))))?;
        Ok(rows.into_iter().flatten().collect())
    }

    /// Asks each shard about those of the values that it holds.
    ///
    /// Each part of a table has a range in which a key would lie. With `PREWHERE`, an old server reads the other
    /// columns only where the key is found.
    pub fn look_up<V: Value + Ord, T: RowOwned + RowRead>(
        &self,
        values: impl IntoIterator<Item = V>,
        place: impl Fn(&V) -> u64,
        query: impl Fn(&[V]) -> Sql,
    ) -> Result<Vec<T>> {
        let query = &query;
        let ask = |(shard, mut values): (_, Vec<V>)| async move {
            values.sort_unstable();
            values.dedup();
            let mut rows = Vec::new();
            for some in values.chunks(MAX_LISTED) {
                rows.extend(Shard::fetch_by_key(shard, query(some)).await?);
            }
            Ok(rows)
        };
        let rows = wait(try_join_all(self.deal(values, place).map(ask)))?;
        Ok(rows.into_iter().flatten().collect())
    }

    /// Returns once every shard has its rows. After an error, some may have theirs.
    pub fn insert<T: Row>(&self, rows: Vec<T>) -> Result<()> {
        let insert = |(shard, rows)| lane::insert(shard, rows);
        wait(try_join_all(self.deal(rows, T::place).map(insert))).map(drop)
    }

    fn deal<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        place: impl Fn(&T) -> u64,
    ) -> impl Iterator<Item = (&Shard, Vec<T>)> {
        let mut hands: Vec<Vec<T>> = self.shards.iter().map(|_| Vec::new()).collect();
        for item in items {
            hands[(place(&item) % self.shards.len() as u64) as usize].push(item);
        }
        self.shards.iter().zip(hands).filter(|(_, hand)| !hand.is_empty())
    }
}

impl Shard {
    pub fn rows<T: RowOwned + RowRead>(&self, query: Sql) -> Result<Vec<T>> {
        wait(self.fetch(query))
    }

    /// For the first query, which takes no time if there is a ClickHouse that speaks as it is spoken to.
    pub fn greet<T: RowOwned + RowRead>(&self, query: &Sql) -> Result<Vec<T>> {
        wait(self.within(2 * CONNECT_TIME, self.client.query_raw(query.text()).fetch_all()))
    }

    pub fn run(&self, statement: &Sql) -> Result<()> {
        wait(self.within(QUERY_TIME, self.client.query_raw(statement.text()).execute()))
    }

    pub async fn fetch<T: RowOwned + RowRead>(&self, query: Sql) -> Result<Vec<T>> {
        self.within(QUERY_TIME, self.client.query_raw(query.text()).fetch_all()).await
    }

    /// To start threads would take as long as the search.
    async fn fetch_by_key<T: RowOwned + RowRead>(&self, query: Sql) -> Result<Vec<T>> {
        let query = self.client.query_raw(query.text()).with_setting("max_threads", "1");
        self.within(QUERY_TIME, query.fetch_all()).await
    }

    pub async fn insert<T: Row>(&self, rows: &[T]) -> Result<()> {
        let send = async {
            let mut insert = self.client.insert::<T>(T::TABLE).await?;
            for row in rows {
                insert.write(row).await?;
            }
            insert.end().await
        };
        self.within(INSERT_TIME, send).await
    }

    async fn within<T>(
        &self,
        time: Duration,
        work: impl Future<Output = clickhouse::error::Result<T>>,
    ) -> Result<T> {
        let cause = match tokio::time::timeout(time, work).await {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(clickhouse::error::Error::BadResponse(reply))) => format!("{reply:.400}"),
            Ok(Err(error)) => {
                let first: &dyn std::error::Error = &error;
                let causes = std::iter::successors(Some(first), |error| (*error).source());
                causes.last().unwrap_or(first).to_string()
            }
            Err(_) => format!("no answer in {} s", time.as_secs()),
        };
        Err(Error::ClickHouse { host: self.host.clone(), cause })
    }
}
