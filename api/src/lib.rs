//! What can be asked of driftgate.
//!
//! [`Api`] is the one seam between those who ask (the command line, the pages, the daemon's routes)
//! and the store. It is made of one interface for each token scope: [`IngestApi`], [`ReadApi`] and
//! [`AdminApi`]. The engine implements it on a store, and [`Client`] by asking a daemon. The other
//! modules hold the requests' and replies' types, and the JSON views that users see.

#![warn(missing_docs)]

pub mod calibration;
mod caller;
pub mod check;
mod client;
pub mod doctor;
pub mod documents;
mod error;
pub mod explain;
pub mod filter;
pub mod gate;
pub mod history;
pub mod ledger;
mod number;
pub mod operations;
pub mod pages;
pub mod paging;
pub mod rollup;
mod short_ids;
pub mod timeline;
pub mod view;
pub mod writes;

pub use self::caller::{Call, Caller, Sender};
pub use self::client::Client;
pub use self::error::{Error, Result};
pub use self::filter::Filter;
pub use self::number::Number;
pub use self::operations::{AdminApi, Api, IngestApi, ReadApi};
pub use self::short_ids::ShortIds;
