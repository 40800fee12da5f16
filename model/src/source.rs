//! The routes by which facts arrive.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The route by which facts arrived. Where two routes report the same thing, the one listed first
/// counts.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "FactSource")]
pub enum Source {
    /// An agent's own session file.
    File,
    /// OpenTelemetry traces, logs or metrics.
    Otlp,
    /// Hooks and the gate API.
    Gate,
    /// What an agent printed as it ran. It counts only where the other routes show less of the run.
    Stream,
    /// A trajectory in Harbor's format, usually converted from a log. Like a stream, it counts only
    /// where the other routes show less of the run.
    Atif,
}

impl Source {
    /// The name under which the source is stored.
    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Otlp => "otlp",
            Self::Gate => "gate",
            Self::Stream => "stream",
            Self::Atif => "atif",
        }
    }

    /// The source that is stored under this name.
    pub fn named(name: &str) -> Option<Self> {
        [Self::File, Self::Otlp, Self::Gate, Self::Stream, Self::Atif]
            .into_iter()
            .find(|source| source.name() == name)
    }
}
