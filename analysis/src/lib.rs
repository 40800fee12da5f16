//! Pure analysis: events into content-free facts, and facts into a trajectory and its metrics.

pub mod forks;
pub mod merge;
pub mod metrics;
pub mod prices;
pub mod project;
pub mod reduce;
pub mod scoring;
pub mod sources;
mod summary;
pub mod surrogates;
pub mod trajectory;
mod word_list;
mod work;

pub use summary::{stamp, summarize};
