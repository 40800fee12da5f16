//! The store for fleets: ClickHouse, on one server or on a cluster. All of its SQL runs on 18.16 and later.
//!
//! No row is ever updated: one with the same key and a higher version replaces it, so any write can be
//! repeated. A write inserts its facts into `chunks`, and then raises the version of a row in `properties`
//! for each session that they affect. A session's revision is the sum of such versions, and its summary is
//! stale until one has been made of that revision. On a cluster, `chunks` and `marks` are sharded, and every
//! node has a replica of the other tables, which are small.
//!
//! `live/` keeps the runs that a daemon gates in memory. `format1/` reads the stores of earlier releases.

mod activity;
mod address;
mod browse;
mod chunk;
mod clock;
mod database;
mod decision;
mod document;
mod events;
mod find;
mod format1;
mod gate;
mod handle;
mod import;
mod judging;
mod live;
mod marks;
mod open;
mod outcome;
mod outcomes;
mod property;
mod prune;
mod record;
mod schema;
mod servers;
mod session_tree;
mod sessions;
mod sql;
mod stale;
mod summary;
mod write;

pub use self::address::Address;
pub use self::format1::Format1;
pub use self::handle::ClickHouseStore;
pub use self::live::GateBuffer;
pub use self::open::Found;
