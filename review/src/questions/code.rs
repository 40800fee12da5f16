//! The parsed code in and around a change, and which of its names mean which symbols.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::link::Link;
use super::question::Place;
use super::search::Picked;
use super::source::Source;
use crate::paths::{self, nearness};
use crate::syntax::{Kind, Reference, Role, Symbol, default_of};
use crate::words::has_word;

/// One use of a symbol.
#[derive(Clone, Copy)]
pub(super) struct Use<'a> {
    pub source: &'a Source,
    pub line: u32,
    pub role: Role,
}

impl Use<'_> {
    pub fn place(&self) -> Place {
        self.source.place(self.line)
    }
}

/// The changed files as they are after the change, and the unchanged ones that bear on them.
#[derive(Default)]
pub(crate) struct Code {
    pub sources: BTreeMap<String, Source>,
    /// For each name that was searched for, how many files define it.
    definitions: BTreeMap<String, usize>,
}

impl Code {
    pub(super) fn add_changed(&mut self, source: Source) {
        for name in BTreeSet::from_iter(source.outline.symbols.iter().map(|it| it.used_as().0)) {
            *self.definitions.entry(name.to_owned()).or_default() += 1;
        }
        self.sources.insert(source.path.clone(), source);
    }

    pub(super) fn add_unchanged(&mut self, picked: Picked) {
        for (name, files) in picked.definitions {
            *self.definitions.entry(name).or_default() += files;
        }
        for (path, text) in picked.texts {
            self.sources.extend(Source::parse(&path, &text).map(|source| (path, source)));
        }
    }

    pub fn is_test(&self, place: &Place) -> bool {
        let source = self.sources.get(&place.file);
        source.map_or_else(|| paths::is_test(&place.file), |source| source.is_test_at(place.line))
    }

    /// The uses of a symbol that `home` defines or, if `is_gone`, used to define. Those that matter most come first.
    pub(super) fn uses(&self, home: &Source, symbol: &Symbol, is_gone: bool) -> Vec<Use<'_>> {
        let name = symbol.used_as().0;
        let has_rival =
            self.definitions.get(name).is_some_and(|files| *files > usize::from(!is_gone));
        let mut uses = Vec::new();
        for source in self.sources.values().filter(|source| source.language == home.language) {
            if home.is_default_export(symbol) {
                let own = source.outline.references_to(&default_of(home.module())).iter();
                let own = own.filter(|it| {
                    it.role == Role::Call || (name == symbol.name && it.role != Role::Part)
                });
                uses.extend(own.map(|it| Use { source, line: it.line, role: it.role }));
            }
            let references = source.outline.references_to(name);
            if references.is_empty() || (home.is_test && !source.is_test) {
                continue;
            }
            let link = Link::new(source, home, symbol, has_rival);
            let is_inside =
                |line| !is_gone && source.path == home.path && symbol.lines.contains(&line);
            let own = references.iter().filter(|it| !is_inside(it.line) && link.holds_for(it));
            let own = own.filter(|it| name == symbol.name || it.role == Role::Call);
            uses.extend(own.map(|it| Use { source, line: it.line, role: it.role }));
        }
        uses.sort_by_key(|it| {
            let nearness = nearness(&it.source.path, &home.path);
            (it.role == Role::Import, it.source.is_test_at(it.line), it.role, Reverse(nearness))
        });
        let mut seen = BTreeSet::new();
        uses.retain(|it| seen.insert((&it.source.path, it.line)));
        uses
    }

    /// The methods that override or implement a method.
    pub(super) fn overrides(&self, symbol: &Symbol) -> Vec<Use<'_>> {
        let (name, Some(owner)) = symbol.used_as() else { return Vec::new() };
        let mut all = Vec::new();
        for source in self.sources.values() {
            for method in source
                .outline
                .symbols
                .iter()
                .filter(|it| it.name == name && it.owner != symbol.owner)
            {
                // The line that declares a subclass or an implementation names both types.
                let mut lines =
                    source.outline.references_to(owner).iter().map(|it| source.line(it.line));
                if method.owner.as_ref().is_some_and(|own| lines.any(|line| has_word(line, own))) {
                    all.push(Use { source, line: method.line(), role: Role::Call });
                }
            }
        }
        all
    }

    /// Whether a reference means this symbol, even if other files define the same name.
    pub(super) fn is_surely_meant(
        source: &Source,
        reference: &Reference,
        home: &Source,
        symbol: &Symbol,
    ) -> bool {
        home.language == source.language
            && Link::new(source, home, symbol, true).holds_for(reference)
    }

    /// Every function and type that can be called from elsewhere, by the name that its callers write.
    pub(super) fn callables(&self) -> BTreeMap<&str, Vec<(&Source, &Symbol)>> {
        let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for source in self.sources.values() {
            let symbols = source.outline.symbols.iter();
            for symbol in
                symbols.filter(|it| it.kind != Kind::Value && !source.is_test_at(it.line()))
            {
                all.entry(symbol.used_as().0).or_default().push((source, symbol));
            }
        }
        all
    }

    /// The one among `candidates` that a reference in `source` means.
    pub(super) fn resolve<'a>(
        &self,
        source: &Source,
        reference: &Reference,
        candidates: &[(&'a Source, &'a Symbol)],
    ) -> Option<(&'a Source, &'a Symbol)> {
        let is_meant = |(home, symbol): &(&Source, &Symbol)| {
            let has_rival =
                self.definitions.get(symbol.used_as().0).is_some_and(|files| *files > 1);
            home.language == source.language
                && Link::new(source, home, symbol, has_rival).holds_for(reference)
        };
        candidates
            .iter()
            .copied()
            .filter(is_meant)
            .max_by_key(|(home, _)| nearness(&home.path, &source.path))
    }
}
