//! The routes by which facts arrive.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The route by which facts arrived. Where two tell of the same thing, the earlier here counts.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "FactSource")]
pub enum Source {
    File,
    Otlp,
    /// Hooks and the gate API.
    Gate,
    /// What an agent printed as it ran. It counts only where the others show less of the run.
    Stream,
    /// A trajectory in Harbor's format, which is mostly converted from a log. It gives way as a stream does.
    Atif,
}

impl Source {
    /// The name under which it is stored.
    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Otlp => "otlp",
            Self::Gate => "gate",
            Self::Stream => "stream",
            Self::Atif => "atif",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::File, Self::Otlp, Self::Gate, Self::Stream, Self::Atif]
            .into_iter()
            .find(|source| source.name() == name)
    }
}
