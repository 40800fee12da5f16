//! The parts of OpenCode's sessions, messages and parts that are read.

use driftgate_model::fact::Usage;
use serde::Deserialize;

use crate::json::{Raw, Str, number};

#[derive(Debug, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(super) struct Export<'a> {
    pub info: Session,
    /// The messages, left unparsed because their shape differs in OpenCode 2. Only its sessions have a `location`.
    pub messages: Vec<Raw<'a>>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Session {
    pub id: String,
    #[serde(rename = "parentID")]
    pub parent_id: Option<String>,
    pub directory: Option<String>,
    /// Where OpenCode 2's exports have the directory.
    pub location: Option<Location>,
    pub version: Option<String>,
    #[serde(default)]
    pub time: Times,
}

#[derive(Debug, Deserialize)]
pub(super) struct Location {
    directory: Option<String>,
}

impl Session {
    pub fn folder(&self) -> Option<&str> {
        self.directory.as_deref().or_else(|| self.location.as_ref()?.directory.as_deref())
    }
}

#[derive(Debug, Default, Clone, Copy, Deserialize)]
pub(super) struct Times {
    #[serde(default, alias = "start", deserialize_with = "number")]
    pub created: Option<i64>,
    #[serde(default, alias = "end", deserialize_with = "number")]
    pub completed: Option<i64>,
}

#[derive(Debug, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(super) struct Message<'a> {
    pub info: Info<'a>,
    pub parts: Vec<Part<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Info<'a> {
    pub role: Str<'a>,
    pub time: Times,
    #[serde(rename = "modelID")]
    pub model: Option<Str<'a>>,
    pub variant: Option<Str<'a>>,
    /// `true` on a compaction's answer, and an object on a prompt.
    pub summary: Option<Raw<'a>>,
    #[serde(deserialize_with = "number")]
    pub cost: Option<f64>,
    pub tokens: Option<Tokens>,
    pub error: Option<Named<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Named<'a> {
    pub name: Str<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Part<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub text: Str<'a>,
    pub synthetic: Option<bool>,
    pub metadata: Option<Metadata<'a>>,
    pub tool: Str<'a>,
    #[serde(rename = "callID")]
    pub call_id: Str<'a>,
    pub state: Option<State<'a>>,
    pub source: Option<Mention<'a>>,
    #[serde(deserialize_with = "number")]
    pub cost: Option<f64>,
    pub tokens: Option<Tokens>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Mention<'a> {
    pub path: Option<Str<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct State<'a> {
    pub status: Str<'a>,
    pub input: Option<Raw<'a>>,
    pub output: Option<Str<'a>>,
    pub error: Str<'a>,
    pub metadata: Option<Metadata<'a>>,
    pub time: Times,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Metadata<'a> {
    /// A plugin's tool may put anything here.
    pub exit: Option<Raw<'a>>,
    pub anthropic: Option<Signed<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Signed<'a> {
    pub signature: Str<'a>,
}

#[derive(Debug, Default, Clone, Copy, Deserialize)]
#[serde(default)]
pub(super) struct Tokens {
    #[serde(deserialize_with = "number")]
    total: Option<i64>,
    /// `input` and `output` are signed, because OpenCode computes them by subtraction and has logged negative counts.
    #[serde(deserialize_with = "number")]
    input: Option<i64>,
    #[serde(deserialize_with = "number")]
    output: Option<i64>,
    #[serde(deserialize_with = "number")]
    reasoning: i64,
    cache: Cache,
}

#[derive(Debug, Default, Clone, Copy, Deserialize)]
#[serde(default)]
struct Cache {
    #[serde(deserialize_with = "number")]
    read: i64,
    #[serde(deserialize_with = "number")]
    write: i64,
}

impl Tokens {
    /// Early versions include reasoning in `output`, and later ones count it separately. Only `total` shows which.
    pub fn usage(self) -> Usage {
        let Self { total, input, output, reasoning, cache } = self;
        let [input, output] = [input, output].map(Option::unwrap_or_default);
        let sum = [input, output, cache.read, cache.write].into_iter().fold(0, i64::saturating_add);
        self.with_reasoning_beside(total.map_or(reasoning > output, |total| total > sum))
    }

    /// The usage, where `is_beside` says that `output` excludes the reasoning tokens.
    pub fn with_reasoning_beside(self, is_beside: bool) -> Usage {
        let Self { input, output, reasoning, cache, .. } = self;
        let [input, output] = [input, output].map(Option::unwrap_or_default);
        let count = |tokens: i64| tokens.max(0) as u64;
        Usage {
            input: count(input),
            cache_read: count(cache.read),
            cache_write: count(cache.write),
            output: count(if is_beside { output.saturating_add(reasoning) } else { output }),
            // OpenCode also writes zero when the provider does not count reasoning tokens.
            reasoning: (reasoning > 0).then(|| count(reasoning)),
            lacks_input: self.input.is_none(),
            lacks_output: self.output.is_none(),
            ..Usage::default()
        }
    }
}
