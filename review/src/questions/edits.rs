//! Finds the symbols that a change adds, alters or removes, by comparing each file before and after it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::question::NEAR;
use super::source::Source;
use crate::change::{ChangedFile, Row, Sign, stretches};
use crate::syntax::{Kind, Symbol};

/// What happened to one symbol.
pub(super) struct Edit<'a> {
    pub file: &'a ChangedFile,
    /// The file that defines it, or that did if it is removed.
    pub home: &'a Source,
    /// The symbol after the change, or before it if it is removed.
    pub symbol: &'a Symbol,
    pub before: Option<&'a Symbol>,
    pub what: What,
    /// The first line at which it differs.
    pub line: u32,
}

impl Edit<'_> {
    /// For each stretch of a long function's changes that is far from the first, a line in its middle.
    pub fn later_lines(&self) -> Vec<u32> {
        let later = self.file.changed_text().skip_while(|row| row.line <= self.line + NEAR);
        let rows = Vec::from_iter(later.take_while(|row| self.symbol.lines.contains(&row.line)));
        stretches(&rows, 2 * NEAR).map(|stretch| stretch[stretch.len() / 2].line).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum What {
    Added,
    Removed,
    /// Its file no longer exports it, or passes it on.
    Unexported,
    /// A function's parameters or result, a type's members, or a value.
    Interface,
    /// Only a function's body.
    Body,
}

/// A change of comments or layout alone is no edit.
pub(super) fn of<'a>(
    file: &'a ChangedFile,
    old: Option<&'a Source>,
    new: Option<&'a Source>,
) -> Vec<Edit<'a>> {
    let mut before: BTreeMap<_, Vec<&Symbol>> = BTreeMap::new();
    for symbol in old.iter().flat_map(|source| &source.outline.symbols) {
        before.entry((&symbol.name, &symbol.owner)).or_default().push(symbol);
    }
    let changed = Vec::from_iter(file.changed());
    let first_in = |lines: &RangeInclusive<u32>, number: fn(&Row) -> u32| {
        let rest = &changed[changed.partition_point(|row| number(row) < *lines.start())..];
        let mut own = rest.iter().take_while(|row| number(row) <= *lines.end());
        let added = own.clone().find(|row| row.sign == Sign::Added && !row.text.trim().is_empty());
        added.or(own.next()).map(|row| row.line)
    };
    let whole = |symbol: &Symbol| symbol.top..=*symbol.lines.end();
    let mut edits = Vec::new();
    for (home, symbol) in
        new.into_iter().flat_map(|home| home.outline.symbols.iter().map(move |it| (home, it)))
    {
        let namesakes = before.get(&(&symbol.name, &symbol.owner)).map_or(&[][..], Vec::as_slice);
        let alike = Vec::from_iter(namesakes.iter().filter(|it| it.signature == symbol.signature));
        let what = match (namesakes, &alike[..]) {
            ([], _) => What::Added,
            (_, alike) if alike.iter().any(|it| it.body == symbol.body) => continue,
            (_, [_, ..]) if symbol.kind == Kind::Function => What::Body,
            _ => What::Interface,
        };
        // If only its last lines were removed, no changed line lies within it any more.
        let removed = || namesakes.first().and_then(|it| first_in(&whole(it), |row| row.old_line));
        let Some(line) = first_in(&whole(symbol), |row| row.line).or_else(removed) else {
            continue;
        };
        edits.push(Edit { file, home, symbol, before: namesakes.first().copied(), what, line });
    }
    for (home, symbol, what) in old.into_iter().flat_map(|old| lost(old, new)) {
        let line =
            first_in(&symbol.lines, |row| row.old_line).or(changed.first().map(|row| row.line));
        edits.push(Edit {
            file,
            home,
            symbol,
            before: Some(symbol),
            what,
            line: line.unwrap_or(1),
        });
    }
    edits
}

/// The symbols, members and exports that a file had, and that others no longer find in it.
fn lost<'a>(old: &'a Source, new: Option<&'a Source>) -> Vec<(&'a Source, &'a Symbol, What)> {
    let key = |symbol: &'a Symbol| (&symbol.name, &symbol.owner);
    let defined = |source: &'a Source| source.outline.symbols.iter().chain(&source.outline.members);
    let kept = BTreeSet::from_iter(new.into_iter().flat_map(defined).map(key));
    let is_moved = new.is_some_and(|new| old.module() != new.module());
    // A syntax error can hide a symbol that is still there.
    let broken = new.filter(|new| new.outline.error_line.is_some());
    let is_hidden = |symbol: &Symbol| {
        broken.is_some_and(|new| new.lines.iter().any(|it| it == old.line(symbol.line())))
    };
    let is_gone = |symbol: &&'a Symbol| {
        symbol.scope.is_none()
            && ((is_moved && symbol.owner.is_none())
                || !(kept.contains(&key(symbol)) || is_hidden(symbol)))
    };
    let exported = BTreeSet::from_iter(new.iter().flat_map(|new| &new.outline.exports).map(key));
    let unexported =
        old.outline.exports.iter().filter(|it| !exported.contains(&key(it)) && !is_hidden(it));
    let all = defined(old).filter(is_gone).map(|it| (old, it, What::Removed));
    let mut seen = BTreeSet::new();
    all.chain(unexported.map(|it| (old, it, What::Unexported)))
        .filter(|(_, it, _)| seen.insert(key(it)))
        .collect()
}
