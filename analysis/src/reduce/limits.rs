//! Bounds the memory and time that one event can take. Each limit is far above anything seen in real logs.
//!
//! Arguments and commands past a limit are left unread rather than cut, because the part after a cut may be what
//! marks a word as a secret. Their digests still cover all of them, so two such calls never look alike.

use driftgate_model::fact::{Context, Fact, FactKind, Response, Score, Tally};
use driftgate_model::path;

/// If a call's arguments are larger than this, only their values of up to [`SEARCHED_BYTES`] are read.
pub(super) const ARGUMENTS_BYTES: usize = 512 << 10;
/// A longer value is not searched for secrets. Its digest is still safe: to confirm a guess at a secret inside it, an
/// attacker would need all the rest of the value.
pub(super) const SEARCHED_BYTES: usize = 4096;
/// A command line with more words and operators is not read. A here-document or a quotation counts as one.
pub(super) const TOKENS: usize = 10_000;
/// The most files that are recorded for one call.
pub(super) const TOUCHES: usize = 1000;
/// If a message is longer than this, only its end is searched for phrases.
pub(super) const MESSAGE_BYTES: usize = 512 << 10;

/// The last `bytes` of a text, or all of it.
pub(super) fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// Truncates the names that a fact copies verbatim from its source, such as the model and the working folder.
pub(super) fn cut_names(fact: &mut Fact) {
    let cut = |name: &mut String| {
        let kept = path::bounded(name);
        if kept.len() < name.len() {
            *name = kept.to_owned();
        }
    };
    fact.thread.iter_mut().for_each(cut);
    match &mut fact.kind {
        FactKind::Context(Context { cwd, repository, agent_version, .. }) => {
            [cwd, repository, agent_version].into_iter().flatten().for_each(cut);
        }
        FactKind::Response(Response { model, effort, .. }) => {
            [model, effort].into_iter().flatten().for_each(cut);
        }
        FactKind::Tally(Tally { model: Some(name), .. })
        | FactKind::Score(Score { name, .. })
        | FactKind::Attachment(name) => cut(name),
        _ => {}
    }
}
