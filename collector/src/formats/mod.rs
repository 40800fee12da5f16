//! The registry of session formats.

pub(crate) mod claude;
pub(crate) mod codex;
pub(crate) mod pi;

use driftgate_model::Digest;
use driftgate_model::fact::{FactKind, Thought};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::emitter::Emitter;

pub(crate) const NAMES: &str = "Pi, Claude Code or Codex";

/// A reader of one format. Its fields are saved between reads, so they must hold no content.
trait Format: Default {
    /// Whether this record shows that its file is of this format.
    fn recognises(record: &Value) -> bool;

    /// Emits the events of one record. A syntax error must come before the first of them.
    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()>;
}

macro_rules! formats {
    ($($module:ident :: $name:ident),* $(,)?) => {
        #[derive(Debug, Serialize, Deserialize)]
        pub(crate) enum Reader {
            $($name(Box<$module::$name>)),*
        }

        impl Reader {
            pub fn recognise(record: &Value) -> Option<Self> {
                $(if $module::$name::recognises(record) {
                    return Some(Self::$name(Box::default()));
                })*
                None
            }

            pub fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
                match self {
                    $(Self::$name(reader) => reader.read(record, out)),*
                }
            }
        }
    };
}

formats![pi::Pi, claude::ClaudeCode, codex::Codex];

/// Emits one block of thinking. `signature` is given only where its length follows the text's.
fn emit_thought(out: &mut Emitter<'_>, response: Digest, text: &str, signature: &str) {
    /// Anything shorter is a placeholder that a redacting tool left.
    const SHORTEST_SIGNATURE: usize = 24;
    let signature_chars =
        if signature.len() < SHORTEST_SIGNATURE { 0 } else { signature.len() as u64 };
    let thought = Thought { response, text_chars: text.chars().count() as u64, signature_chars };
    out.fact(response.and("thought").and(text).and(signature), FactKind::Thought(thought));
}
