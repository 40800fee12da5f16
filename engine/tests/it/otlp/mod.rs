//! OTLP in, figures out.

mod agents;
mod frameworks;
mod records;
mod scores;
