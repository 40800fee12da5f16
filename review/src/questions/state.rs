//! Questions on whether code that was left alone relies on behaviour or data that changed.

use super::analysis::{Analysis, NewReference};
use super::edits::What;
use super::question::Family::State;
use super::select::{Draft, Rank, Rule};
use crate::syntax::{Kind, Reference, Role};

const CALLERS: Rule = Rule { family: State, name: "callers-left-alone", rank: Rank::Usual };
const SHARED: Rule = Rule { family: State, name: "shared-write", rank: Rank::Routine };
const LOCAL: Rule = Rule { family: State, name: "changed-value", rank: Rank::Routine };

pub(super) fn mint(analysis: &Analysis<'_>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for (edit, uses) in analysis.edits.iter().filter(|(edit, _)| edit.symbol.kind == Kind::Function)
    {
        let (name, callers) = (edit.symbol.full_name(), analysis.left_alone(uses));
        if matches!(edit.what, What::Body | What::Added) && !callers.is_empty() {
            let draft = CALLERS.ask(edit.home.place(edit.line), callers, |callers| {
                let what = if edit.what == What::Added { "is new in this file" } else { "has a new body" };
                format!("`{name}` {what}, and its use at {callers} was left alone. Does that rely on a result, an error or a side effect that is now different?")
            });
            drafts.extend(draft.also_at(edit.later_lines()));
        }
    }
    let writes = analysis.new_references.iter().filter(|it| it.reference.role == Role::Write);
    drafts.extend(writes.filter_map(|write| of_write(analysis, write)));
    drafts
}

/// A field or a module's variable that other functions read, or a local one that unchanged lines read.
fn of_write(analysis: &Analysis<'_>, write: &NewReference<'_>) -> Option<Draft> {
    let NewReference { source, name, reference } = *write;
    let (writer, file) =
        (source.outline.function_at(reference.line)?, analysis.change.file(&source.path)?);
    let is_shared = reference.qualifier.is_some() || source.outline.has_global(name);
    let is_reader = |other: &&Reference| {
        let is_in_writer = writer.lines.contains(&other.line);
        let is_left_alone =
            || is_in_writer && other.line > reference.line && !file.has_added(other.line);
        other.qualifier == reference.qualifier
            && other.role != Role::Write
            && if is_shared { !is_in_writer } else { is_left_alone() }
    };
    let readers = source.outline.references_to(name).iter().filter(is_reader);
    let mut readers = Vec::from_iter(readers.map(|other| source.place(other.line)));
    readers.dedup();
    let place = source.place(reference.line);
    match (readers.is_empty(), is_shared) {
        (true, _) => None,
        (_, true) => Some(SHARED.ask(place, readers, |readers| {
            format!("`{}` writes `{name}` here, which is read at {readers}. Is it right there on every path: after a failure, on a second call, and when two run at once?", writer.full_name())
        })),
        (_, false) => Some(LOCAL.ask(place, readers, |readers| {
            format!("`{name}` is now set here, and its use at {readers} was left alone. Does that cope with every value that it can now have?")
        })),
    }
}
