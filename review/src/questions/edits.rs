//! Finds the symbols that a change adds, alters or removes, by comparing each file before and after it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::question::NEAR;
use super::source::Source;
use crate::change::{ChangedFile, Row, Sign};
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
        let later =
            self.file.changed().filter(|row| !row.text.trim().is_empty()).map(|row| row.line);
        let later = later.skip_while(|line| *line <= self.line + NEAR);
        let lines = Vec::from_iter(later.take_while(|line| self.symbol.lines.contains(line)));
        let (mut middles, mut rest) = (Vec::new(), &lines[..]);
        while let Some(first) = rest.first() {
            let (stretch, later) =
                rest.split_at(rest.partition_point(|line| *line <= first + 2 * NEAR));
            middles.push(stretch[stretch.len() / 2]);
            rest = later;
        }
        middles
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum What {
    Added,
    Removed,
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
    let by_name = |source: Option<&'a Source>| {
        let mut all: BTreeMap<_, Vec<&Symbol>> = BTreeMap::new();
        for symbol in source.iter().flat_map(|source| &source.outline.symbols) {
            all.entry((&symbol.name, &symbol.owner)).or_default().push(symbol);
        }
        all
    };
    let (before, after) = (by_name(old), by_name(new));
    let changed = Vec::from_iter(file.changed());
    let first_in = |lines: &RangeInclusive<u32>, number: fn(&Row) -> u32| {
        let rest = &changed[changed.partition_point(|row| number(row) < *lines.start())..];
        let mut own = rest.iter().take_while(|row| number(row) <= *lines.end());
        let added = own.clone().find(|row| row.sign == Sign::Added && !row.text.trim().is_empty());
        added.or(own.next()).map(|row| row.line)
    };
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
        let removed = || first_in(&namesakes.first()?.lines, |row| row.old_line);
        let Some(line) = first_in(&symbol.lines, |row| row.line).or_else(removed) else { continue };
        edits.push(Edit { file, home, symbol, before: namesakes.first().copied(), what, line });
    }
    let is_moved = old.zip(new).is_some_and(|(old, new)| old.module() != new.module());
    for (home, symbol) in
        old.into_iter().flat_map(|home| home.outline.symbols.iter().map(move |it| (home, it)))
    {
        // A syntax error can hide a symbol that is still there.
        let is_hidden = |new: &Source| {
            new.outline.error_line.is_some()
                && new.lines.iter().any(|it| it == home.line(symbol.line()))
        };
        let is_gone =
            !after.contains_key(&(&symbol.name, &symbol.owner)) && !new.is_some_and(is_hidden);
        if symbol.scope.is_none() && (is_gone || (is_moved && symbol.owner.is_none())) {
            let line = first_in(&symbol.lines, |row| row.old_line).unwrap_or(1);
            edits.push(Edit {
                file,
                home,
                symbol,
                before: Some(symbol),
                what: What::Removed,
                line,
            });
        }
    }
    edits
}
