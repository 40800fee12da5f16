//! The contract that every store keeps, and what is particular to each.
//!
//! The contract runs on SQLite, or on ClickHouse if `TEST_CLICKHOUSE` lists shards as `HOST:PORT,HOST:PORT`.

#![allow(clippy::unwrap_used)]

mod clickhouse;
mod contract;
mod lists;
mod read_only;
mod sqlite;
mod support;
