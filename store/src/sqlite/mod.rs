//! The default store: one SQLite file in WAL mode.
//!
//! Released tables and columns keep their first names:
//!
//! | In SQL | In the code |
//! |---|---|
//! | `hold`, `forgiven_through` | gate state, resumed at |
//! | `kin` | forks |
//! | `shelf` | collection |
//! | `sighting` | source activity |
//! | `bookmark` | file offset |
//! | `stamp` | analysis version, which is `NULL` while the summary is stale |

mod browse;
mod export;
mod filter;
mod find;
mod forks;
mod gate;
mod import;
mod judging;
mod maintenance;
mod open;
mod outcomes;
mod query;
mod read;
mod remask;
mod sessions;
mod write;

pub use self::open::SqliteStore;
pub(crate) use self::open::create_privately;
