//! Stores what agents did, in SQLite or ClickHouse, behind the [`Store`] trait.
//!
//! - A **fact** is one thing that happened in a session, without its content. Facts that were
//!   written together form a **chunk**.
//! - A **session tree** is a session and its subagents. The session at the top is the **root**.
//! - **Forks** are sessions that may share history, as when one was resumed from the other.
//! - A **summary** is a root's metrics, which the caller computes from its [`Record`].
//! - A session's **revision** differs after every change to it. The **analysis version** is a digest
//!   of the code and settings that compute summaries. A summary is **stale** when either of the two
//!   has changed since it was made.
//!
//! The decisions that both backends must make alike are the pure functions in `rules.rs`.

#![warn(missing_docs)]

mod browse;
mod clickhouse;
mod codec;
mod error;
mod gate;
mod judging;
mod lookup;
mod outcomes;
mod remask;
mod rules;
mod scratch;
mod sessions;
mod sqlite;
mod transfer;

pub use self::clickhouse::{Address, ClickHouseStore, Format1, Found, GateBuffer};
pub use browse::{BrowseStore, Costs, Grain, Order, Selection, Slice, Tally};
pub use codec::{pack, unpack};
pub use error::{Error, Result};
pub use gate::GateStore;
pub use judging::{Backlog, Collection, DocumentChange, Group, JudgingStore};
pub use lookup::Lookup;
pub use outcomes::OutcomeStore;
pub use remask::Masks;
pub use scratch::{QueryError, Scratch};
pub use sessions::{Placement, Pruning, Record, Store, Summary, TakeRecord};
pub use sqlite::SqliteStore;
pub use transfer::{Export, Exported, Piece, Take};
