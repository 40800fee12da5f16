//! What the families mint their questions from: the change, its edited symbols, and their uses.

use std::collections::{BTreeMap, BTreeSet};

use super::code::{Code, Use};
use super::edits::{Edit, What};
use super::lost;
use super::question::Place;
use super::search::{Goal, Wanted};
use super::source::Source;
use crate::change::{Change, ChangedFile, Sign};
use crate::syntax::{Reference, Role, Symbol};
use crate::words;

pub(super) struct Analysis<'a> {
    pub change: &'a Change,
    pub code: &'a Code,
    /// Each edit, with the uses of its symbol.
    pub edits: Vec<(Edit<'a>, Vec<Use<'a>>)>,
    pub new_references: Vec<NewReference<'a>>,
    callables: BTreeMap<&'a str, Vec<(&'a Source, &'a Symbol)>>,
}

/// A use of a name on a line that the change adds, outside tests.
pub(super) struct NewReference<'a> {
    pub source: &'a Source,
    pub name: &'a str,
    pub reference: &'a Reference,
}

impl<'a> Analysis<'a> {
    pub fn new(change: &'a Change, code: &'a Code, edits: Vec<Edit<'a>>) -> Self {
        let with_uses = |edit: Edit<'a>| {
            let mut uses = match edit.what {
                What::Removed | What::Unexported => lost::dangling_uses(code, &edit),
                _ => code.uses(edit.home, edit.symbol, false),
            };
            if edit.what == What::Interface {
                uses.extend(code.overrides(edit.symbol));
            }
            // Unchanged code in other files cannot have meant a member that is new.
            if edit.what == What::Added && edit.symbol.owner.is_some() {
                let is_new = |it: &Use<'_>| {
                    change.file(&it.source.path).is_some_and(|file| file.has_added(it.line))
                };
                uses.retain(|it| it.source.path == edit.home.path || is_new(it));
            }
            (edit, uses)
        };
        Self {
            change,
            code,
            edits: edits.into_iter().map(with_uses).collect(),
            new_references: new_references(change, code).collect(),
            callables: code.callables(),
        }
    }

    /// The places of the uses that the change neither added nor rewrote.
    pub fn left_alone(&self, uses: &[Use<'_>]) -> Vec<Place> {
        let is_changed = |it: &Use<'_>| {
            // The arguments of a call often stand on the lines after its name.
            let is_open = || it.source.line(it.line).ends_with('(');
            self.change.file(&it.source.path).is_some_and(|file| {
                file.has_added(it.line)
                    || ((1..=4).any(|more| file.has_added(it.line + more)) && is_open())
            })
        };
        places(uses.iter().filter(|it| it.role != Role::Import && !is_changed(it)))
    }

    /// The changed files that are parsed.
    pub fn sources(&self) -> impl Iterator<Item = (&'a ChangedFile, &'a Source)> {
        parsed(self.change, self.code)
    }

    /// The function or the type that a reference means, if it is one of the repository's own.
    pub fn callee(&self, it: &NewReference<'_>) -> Option<(&'a Source, &'a Symbol)> {
        self.code.resolve(it.source, it.reference, self.callables.get(it.name)?)
    }
}

pub(super) fn places<'a, 'b: 'a>(uses: impl IntoIterator<Item = &'a Use<'b>>) -> Vec<Place> {
    uses.into_iter().map(Use::place).collect()
}

fn parsed<'a>(
    change: &'a Change,
    code: &'a Code,
) -> impl Iterator<Item = (&'a ChangedFile, &'a Source)> {
    change.files.iter().filter_map(|file| Some((file, code.sources.get(&file.path)?)))
}

fn new_references<'a>(
    change: &'a Change,
    code: &'a Code,
) -> impl Iterator<Item = NewReference<'a>> {
    parsed(change, code).flat_map(|(file, source)| {
        source.outline.references.iter().flat_map(move |(name, references)| {
            let own = references
                .iter()
                .filter(|it| file.has_added(it.line) && !source.is_test_at(it.line));
            own.map(move |reference| NewReference { source, name, reference })
        })
    })
}

/// The words to search the repository for.
pub(super) fn wanted<'a>(
    change: &'a Change,
    code: &'a Code,
    edits: &[Edit<'a>],
) -> BTreeSet<Wanted<'a>> {
    let mut all = BTreeSet::new();
    for Edit { home, symbol, before, .. } in
        edits.iter().filter(|it| !it.home.is_test_at(it.symbol.line()))
    {
        let (name, owner) = symbol.used_as();
        let want = |goal, word| Wanted {
            goal,
            word,
            home: &home.path,
            hint: owner.unwrap_or(home.module()),
        };
        if symbol.scope.is_none() {
            all.insert(want(Goal::Uses, name));
        }
        if home.is_default_export(symbol) {
            all.insert(want(Goal::Uses, home.module()));
        }
        let values =
            [Some(*symbol), *before].into_iter().flatten().filter_map(|it| it.literal.as_ref());
        all.extend(
            values.filter(|it| !it.is_short_string()).map(|it| want(Goal::Copies, &it.value)),
        );
    }
    for NewReference { source, name, reference } in new_references(change, code) {
        if reference.role == Role::Call {
            all.insert(Wanted { goal: Goal::Definition, word: name, home: &source.path, hint: "" });
        }
    }
    for (file, source) in parsed(change, code) {
        for (word, _) in removed_limits(file) {
            all.insert(Wanted { goal: Goal::Definition, word, home: &source.path, hint: "" });
        }
        for (value, _) in new_keys(file, source) {
            all.insert(Wanted { goal: Goal::Constant, word: value, home: &source.path, hint: "" });
        }
    }
    all
}

/// The strings on added lines that look like keys, such as `user.created` or `X-Api-Key`, each with its first line.
pub(super) fn new_keys<'a>(
    file: &'a ChangedFile,
    source: &'a Source,
) -> impl Iterator<Item = (&'a str, u32)> {
    source.outline.literals.iter().filter_map(|(value, lines)| {
        let is_key = value.len() > 5 && !value.contains(' ') && words::split(value).len() > 1;
        let line = lines
            .iter()
            .find(|line| is_key && file.has_added(**line) && !source.is_test_at(**line))?;
        Some((&**value, *line))
    })
}

/// The names of limits on removed lines that compare something, each with the place of its line.
pub(super) fn removed_limits(file: &ChangedFile) -> BTreeMap<&str, u32> {
    let rows =
        file.changed().filter(|row| row.sign == Sign::Removed && row.text.contains(['<', '>']));
    let names = rows.flat_map(|row| words::identifiers(&row.text).map(|name| (name, row.line)));
    names.filter(|(name, _)| words::is_limit(name)).collect()
}
