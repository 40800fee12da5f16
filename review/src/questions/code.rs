//! The parsed code in and around a change, and which of its names mean which symbols.
//!
//! There are no types here. A name is taken to mean a symbol if its file imports it or its module, or for
//! a member, if its file names the member's type.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::question::Place;
use super::search::Picked;
use crate::paths::{self, folder, nearness};
use crate::syntax::{Kind, Language, Outline, Reference, Role, Symbol};
use crate::words::{self, has_word};

/// Members that the standard libraries have too, so that a use of one says little.
const COMMON_MEMBERS: &str = "add append clear clone close default delete error find flush fmt from get has \
    id insert into items join keys len length lock log map name new next open parse push read remove run \
    send set size start string type update value values write";

/// One parsed file.
pub(crate) struct Source {
    pub path: String,
    pub language: Language,
    pub lines: Vec<String>,
    pub outline: Outline,
    is_test: bool,
}

impl Source {
    pub fn parse(path: &str, text: &str) -> Option<Self> {
        let language = Language::of(path)?;
        let outline = Outline::of(path, language, text);
        let lines = text.lines().map(str::to_owned).collect();
        Some(Self {
            path: path.to_owned(),
            language,
            lines,
            outline,
            is_test: paths::is_test(path),
        })
    }

    /// The text of a line, or nothing if there is no such line.
    pub fn line(&self, number: u32) -> &str {
        self.lines.get((number as usize).wrapping_sub(1)).map_or("", String::as_str)
    }

    pub fn place(&self, line: u32) -> Place {
        Place { file: self.path.clone(), line }
    }

    pub fn is_test_at(&self, line: u32) -> bool {
        self.is_test || self.outline.tests_from.is_some_and(|from| line >= from)
    }

    pub fn module(&self) -> &str {
        self.language.module(&self.path)
    }
}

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

/// What ties a file to a symbol.
struct Link<'a> {
    source: &'a Source,
    module: &'a str,
    symbol: &'a Symbol,
    is_home: bool,
    /// The file sees the symbol without an import: it is the symbol's own, or in the same package of Go.
    is_inside: bool,
    imports_module: bool,
    /// Another file defines the same name.
    has_rival: bool,
}

impl<'a> Link<'a> {
    fn new(source: &'a Source, home: &'a Source, symbol: &'a Symbol, has_rival: bool) -> Self {
        let (is_home, module) = (source.path == home.path, home.module());
        let is_in_package =
            source.language == Language::Go && folder(&source.path) == folder(&home.path);
        let imports_module = has_word(&source.outline.imports, module);
        Self {
            source,
            module,
            symbol,
            is_home,
            is_inside: is_home || is_in_package,
            imports_module,
            has_rival,
        }
    }

    fn holds_for(&self, reference: &Reference) -> bool {
        let (name, owner) = self.symbol.used_as();
        let imports = &self.source.outline.imports;
        match (owner, reference.qualifier.as_deref()) {
            (None, qualifier) if self.symbol.scope.is_some() => {
                let is_in_scope = self.symbol.scope.iter().any(|it| it.contains(&reference.line));
                self.is_home && qualifier.is_none() && is_in_scope
            }
            (None, None) if self.is_home => true,
            (None, None) if self.source.outline.has_global(name) => false,
            (None, None) if self.source.language == Language::Go => self.is_inside,
            (None, None) if has_word(imports, name) => self.imports_module || !self.has_rival,
            (None, None) => {
                imports.contains('*')
                    && (self.imports_module || imports.contains("super::*"))
                    && self.source.language != Language::Script
            }
            (None, Some("crate" | "super" | "exports")) => self.is_home || !self.has_rival,
            (None, Some(qualifier)) => {
                let is_alias =
                    |line: &str| has_word(line, qualifier) && has_word(line, self.module);
                let is_imported = self.imports_module || self.source.language == Language::Rust;
                (qualifier == self.module && is_imported)
                    || (!qualifier.is_empty() && imports.lines().any(is_alias))
            }
            (Some(_), None) => false,
            (Some(owner), Some(qualifier)) => self.holds_for_member(name, owner, qualifier),
        }
    }

    fn holds_for_member(&self, name: &str, owner: &str, qualifier: &str) -> bool {
        let outline = &self.source.outline;
        let names_owner = outline.references_to(owner).iter().any(|it| match &it.qualifier {
            Some(qualifier) => qualifier == self.module,
            None => {
                self.is_inside
                    || (it.role == Role::Import && !self.source.outline.has_global(owner))
            }
        });
        let is_near = self.is_inside || self.imports_module || names_owner;
        let is_like_owner =
            words::split(qualifier).last().is_some_and(|it| words::split(owner).contains(it));
        if matches!(qualifier, "self" | "this" | "Self" | "cls") {
            self.is_home || (names_owner && !self.has_rival)
        } else if qualifier == owner {
            is_near
        } else if words::is_in(COMMON_MEMBERS, &name.to_lowercase()) {
            is_near && is_like_owner && !qualifier.starts_with(char::is_uppercase)
        } else if self.has_rival {
            names_owner || self.is_home || (is_near && is_like_owner)
        } else {
            is_near || is_like_owner || words::split(name).len() > 1
        }
    }
}
