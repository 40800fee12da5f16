//! The store for fleets: ClickHouse, on one server or sharded by session over several.
//!
//! The shards know nothing of each other, and need no settings. This module sends each row to its
//! shard, and merges the shards' answers. All of its SQL runs on ClickHouse 18.16 and later.
//!
//! ClickHouse has no transactions. Start with `row.rs` and `write.rs`, which explain how the store
//! does without them. Released tables and columns keep their first names:
//!
//! | In SQL | In the code |
//! |---|---|
//! | `note` | versioned row |
//! | `weight` | the row's share of its session's revision |
//! | `tick` | timestamp |
//! | `mark` | index entry, and its digest |
//! | `shelf` | collection |
//! | `sighting` | source activity |

mod address;
mod browse;
mod clock;
mod cluster;
mod document;
mod find;
mod gate;
mod gate_state;
mod import;
mod index;
mod insert_queue;
mod judging;
mod open;
mod outcomes;
mod prune;
mod record;
mod remask;
mod row;
mod session_tree;
mod sessions;
mod shard;
mod source_activity;
mod sql;
mod stale;
mod summary;
mod write;

pub use self::address::Address;
pub use self::open::ClickHouseStore;
