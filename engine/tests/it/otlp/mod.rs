//! OTLP in, figures out.

mod agents;
mod frameworks;
pub mod records;
mod scores;
