//! OTLP in, figures out.

mod adk;
mod agents;
mod frameworks;
mod genai;
mod mcp;
pub mod records;
mod scores;
