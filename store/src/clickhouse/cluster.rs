//! Sends each query and row to the shards that it concerns, and joins their answers.

use std::sync::Arc;
use std::time::Duration;

use clickhouse::{Client, Compression, RowOwned, RowRead};
use driftgate_model::Digest;
use futures_util::future::try_join_all;
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;

use super::address::Address;
use super::insert_queue;
use super::shard::{CONNECT_TIMEOUT, Shard, TableRow, wait};
use super::sql::{Sql, Value};
use crate::{Error, Result};

/// The most values in one `IN` list. An old server cannot parse a statement of over 50,000
/// elements.
const MAX_LISTED: usize = 10_000;

/// This is below any server's default, so that no request goes to a connection that is being
/// closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Cluster {
    pub shards: Vec<Shard>,
    pub address: Address,
}

/// The shard key of a session id. Sessions with the same id share a shard, whatever their agent.
pub(super) fn shard_key_of(id: &str) -> u64 {
    Digest::of(id).0
}

impl Cluster {
    pub fn new(address: &Address) -> Result<Self> {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        connector.enforce_http(false);
        let mut builder = legacy::Client::builder(TokioExecutor::new());
        builder.pool_idle_timeout(IDLE_TIMEOUT);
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
            // Without this, an error that came after the first rows would look like more rows.
            .with_setting("wait_end_of_query", "1")
            .with_user(address.user.as_deref().unwrap_or("default"));
        if let Some(password) = &address.password {
            client = client.with_password(password);
        }
        let scheme = if address.is_secure { "https" } else { "http" };
        client = client.with_database(&address.database);
        let shards = address.hosts.iter().map(|host| {
            let client = client.clone().with_url(format!("{scheme}://{host}"));
            Shard { host: host.clone(), client }
        });
        Ok(Self { shards: shards.collect(), address: address.clone() })
    }

    /// The shard that holds everything which belongs to no session.
    pub fn first(&self) -> &Shard {
        &self.shards[0]
    }

    /// Runs a query on every shard at once, and joins the rows in the order of the shards.
    pub fn gather<T: RowOwned + RowRead>(&self, query: &Sql) -> Result<Vec<T>> {
        let rows = wait(try_join_all(self.shards.iter().map(|shard| shard.fetch(query.clone()))))?;
        Ok(rows.into_iter().flatten().collect())
    }

    /// Sorts the values by shard, and runs `query` on each shard with that shard's values.
    ///
    /// Such a query should filter with `PREWHERE`, so that an old server reads the other columns
    /// only where it finds the key.
    pub fn look_up<V: Value + Ord, T: RowOwned + RowRead>(
        &self,
        values: impl IntoIterator<Item = V>,
        shard_key: impl Fn(&V) -> u64,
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
        let rows = wait(try_join_all(self.by_shard(values, shard_key).map(ask)))?;
        Ok(rows.into_iter().flatten().collect())
    }

    /// [`Self::look_up`] for session ids.
    pub fn by_id<'a, T: RowOwned + RowRead>(
        &self,
        ids: impl IntoIterator<Item = &'a str>,
        query: impl Fn(&[&str]) -> Sql,
    ) -> Result<Vec<T>> {
        self.look_up(ids, |id| shard_key_of(id), query)
    }

    /// [`Self::look_up`] in a table that only the first shard uses.
    pub fn on_first<V: Value + Ord, T: RowOwned + RowRead>(
        &self,
        values: impl IntoIterator<Item = V>,
        query: impl Fn(&[V]) -> Sql,
    ) -> Result<Vec<T>> {
        self.look_up(values, |_| 0, query)
    }

    /// Sends each row to its shard. After an error, some shards may have stored their rows.
    pub fn insert<T: TableRow>(&self, rows: Vec<T>) -> Result<()> {
        let insert = |(shard, rows)| insert_queue::insert(shard, rows);
        wait(try_join_all(self.by_shard(rows, T::shard_key).map(insert))).map(drop)
    }

    /// Splits items by shard, and leaves out the shards that get none.
    fn by_shard<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        shard_key: impl Fn(&T) -> u64,
    ) -> impl Iterator<Item = (&Shard, Vec<T>)> {
        let mut lists: Vec<Vec<T>> = self.shards.iter().map(|_| Vec::new()).collect();
        for item in items {
            lists[(shard_key(&item) % self.shards.len() as u64) as usize].push(item);
        }
        self.shards.iter().zip(lists).filter(|(_, list)| !list.is_empty())
    }
}
