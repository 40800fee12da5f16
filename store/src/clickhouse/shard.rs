//! Runs statements on one ClickHouse server, each with a time limit.

use std::sync::LazyLock;
use std::time::Duration;

use clickhouse::{Client, RowOwned, RowRead, RowWrite};
use tokio::runtime::{Builder, Runtime};

use super::sql::Sql;
use crate::{Error, Result};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
pub(super) const INSERT_TIMEOUT: Duration = Duration::from_secs(30);
const QUERY_TIMEOUT: Duration = Duration::from_secs(120);

/// One thread drives the connections of all the stores in a process.
static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());

/// A struct that is one row of a table. Its fields' serialised names are the columns' names.
pub(super) trait TableRow: RowOwned + RowRead + RowWrite + Send + 'static {
    const TABLE: &'static str;

    /// The number that chooses the row's shard. By default a row goes to the first shard.
    fn shard_key(&self) -> u64 {
        0
    }
}

#[derive(Clone)]
pub(super) struct Shard {
    pub host: String,
    pub client: Client,
}

/// Blocks the calling thread until `work` is done.
pub(super) fn wait<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = RUNTIME.as_ref().map_err(|cause| Error::Refused(cause.to_string()))?;
    runtime.block_on(work)
}

impl Shard {
    pub fn rows<T: RowOwned + RowRead>(&self, query: Sql) -> Result<Vec<T>> {
        wait(self.fetch(query))
    }

    /// Runs the first query on a server, with a short time limit in case the port is not
    /// ClickHouse's.
    pub fn probe<T: RowOwned + RowRead>(&self, query: &Sql) -> Result<Vec<T>> {
        wait(self.within(2 * CONNECT_TIMEOUT, self.client.query_raw(query.text()).fetch_all()))
    }

    pub fn run(&self, statement: &Sql) -> Result<()> {
        wait(self.within(QUERY_TIMEOUT, self.client.query_raw(statement.text()).execute()))
    }

    pub async fn fetch<T: RowOwned + RowRead>(&self, query: Sql) -> Result<Vec<T>> {
        self.within(QUERY_TIMEOUT, self.client.query_raw(query.text()).fetch_all()).await
    }

    /// Runs a small look-up on one server thread, because starting more would take as long as the
    /// search.
    pub async fn fetch_by_key<T: RowOwned + RowRead>(&self, query: Sql) -> Result<Vec<T>> {
        let query = self.client.query_raw(query.text()).with_setting("max_threads", "1");
        self.within(QUERY_TIMEOUT, query.fetch_all()).await
    }

    pub async fn insert<T: TableRow>(&self, rows: &[T]) -> Result<()> {
        let send = async {
            let mut insert = self.client.insert::<T>(T::TABLE).await?;
            for row in rows {
                insert.write(row).await?;
            }
            insert.end().await
        };
        self.within(INSERT_TIMEOUT, send).await
    }

    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::ClickHouse { host: self.host.clone(), cause: cause.into() }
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
        Err(self.error(cause))
    }
}
