//! Turns what agents write into events: one module for each format.

pub mod bookmark;
pub mod diagnostics;
pub mod discover;
mod emitter;
mod encoding;
mod file;
pub mod findings;
mod formats;
pub mod gate;
pub mod instructions;
mod json;
mod limits;
mod lines;
pub mod otlp;
pub mod outcomes;
mod outline;
pub mod records;
mod repair;
pub mod repository;
mod skip;
mod splitter;
mod text_file;
mod unread;

pub use emitter::FileSink;
pub use encoding::read_text;
pub use file::{Opened, Piece, ReadError, SessionFile};
pub use skip::{LineFault, SkipReason};
