//! Questions on whether code that was left alone relies on behaviour or data that changed.

use super::analysis::{Analysis, NewReference, new_references};
use super::edits::What;
use super::question::Family::State;
use super::select::{Draft, Rank, Rule};
use crate::syntax::{Kind, Role};

const CALLERS: Rule = Rule { family: State, name: "callers-left-alone", rank: Rank::Usual };
const SHARED: Rule = Rule { family: State, name: "shared-write", rank: Rank::Routine };

pub(super) fn mint(analysis: &Analysis<'_>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for (edit, uses) in analysis.edits.iter().filter(|(edit, _)| edit.symbol.kind == Kind::Function)
    {
        let (name, callers) = (edit.symbol.full_name(), analysis.left_alone(uses));
        if matches!(edit.what, What::Body | What::Added) && !callers.is_empty() {
            drafts.push(CALLERS.ask(edit.home.place(edit.line), callers, |callers| {
                format!("`{name}` behaves differently now, and its use at {callers} was left alone. Does that rely on a result, an error or a side effect that it no longer has?")
            }));
        }
    }
    let writes = new_references(analysis.change, analysis.code)
        .filter(|it| it.reference.role == Role::Write);
    for NewReference { source, name, reference } in writes {
        let Some(writer) = source.outline.function_at(reference.line) else { continue };
        if reference.qualifier.is_none() && !source.defines(name) {
            continue;
        }
        let others = source.outline.references_to(name).iter().filter(|other| {
            other.qualifier.is_some() == reference.qualifier.is_some()
                && other.role != Role::Write
                && !writer.lines.contains(&other.line)
        });
        let mut readers = Vec::from_iter(others.map(|other| source.place(other.line)));
        readers.dedup();
        drafts.push(SHARED.ask(source.place(reference.line), readers, |readers| {
            format!("`{}` writes `{name}` here, which is read at {readers}. Is it right there on every path: after a failure, on a second call, and when two run at once?", writer.full_name())
        }));
    }
    drafts
}
