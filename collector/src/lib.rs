//! Turns what agents write into events: one module for each format.

pub mod diagnostics;
pub mod discover;
mod emitter;
mod file;
pub mod findings;
mod formats;
pub mod gate;
pub mod instructions;
mod json;
mod lines;
pub mod otlp;
pub mod outcomes;
pub mod records;
mod repair;
pub mod repository;
mod skip;

pub use file::{Opened, Piece, ReadError, SessionFile};
pub use lines::read_text;
pub use skip::{LineFault, SkipReason};
