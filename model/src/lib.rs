//! The nouns that every other crate shares, as plain data with no I/O.
//!
//! A source yields [`event::Event`]s. With their content dropped they become [`fact::Fact`]s, which
//! travel to the store in a [`batch::Batch`]. The facts of one run are summarised as a [`Session`],
//! with a [`Reading`] for each metric. Judging sessions gives [`finding::Finding`]s, and the
//! [`ledger`] records what people ruled on them.

#![warn(missing_docs)]

mod agent;
pub mod batch;
mod checkout;
mod digest;
mod display;
pub mod event;
pub mod fact;
pub mod finding;
pub mod float;
pub mod gate;
pub mod ledger;
pub mod outcome;
pub mod path;
mod reading;
mod session;
pub mod slice;
mod source;
pub mod table;
pub mod text;
mod time;
mod work;

pub use agent::{Agent, COPILOT_PLACEHOLDER, Guest, PayloadSigns, claude_code_mode};
pub use checkout::{Checkout, NamedBy};
pub use digest::Digest;
pub use reading::{Basis, Gap, Measure, Reading, Readings};
pub use session::{Labels, Session, SessionKey};
pub use time::Time;
pub use work::{Work, WorkKind};
