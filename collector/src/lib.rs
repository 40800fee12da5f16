//! Turns what agents write into events: session files, OTLP requests and hook payloads.
//!
//! A [`SessionFile`] is read in [`Piece`]s, and each piece's events go to a [`FileSink`]. [`discover`] finds such
//! files, and [`file_offset`] records how far each has been read. [`otlp`] and [`gate`] read what is sent to
//! the daemon. [`outcomes`], [`findings`] and [`diagnostics`] read what test runners, reviewers and compilers report.

#![warn(missing_docs)]

pub mod diagnostics;
pub mod discover;
mod emitter;
mod encoding;
mod file;
pub mod file_offset;
pub mod findings;
mod formats;
pub mod gate;
pub mod instructions;
mod json;
mod limits;
mod lines;
mod names;
pub mod otlp;
pub mod outcomes;
mod outline;
mod piece;
mod reader;
pub mod records;
mod repair;
pub mod repository;
mod skip;
mod splitter;
mod text_file;
mod unread;

pub use emitter::FileSink;
pub use encoding::read_text;
pub use file::{Opened, SessionFile};
pub use piece::{Piece, ReadError};
pub use skip::{LineFault, SkipReason};
