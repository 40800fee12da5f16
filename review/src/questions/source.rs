//! A source file with its outline.

use super::question::Place;
use crate::paths;
use crate::syntax::{Language, Outline, Symbol};

/// One parsed file.
pub(crate) struct Source {
    pub path: String,
    pub language: Language,
    pub lines: Vec<String>,
    pub outline: Outline,
    pub is_test: bool,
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
        Place::new(&self.path, line)
    }

    pub fn is_test_at(&self, line: u32) -> bool {
        self.is_test || self.outline.tests_from.is_some_and(|from| line >= from)
    }

    pub fn is_default_export(&self, symbol: &Symbol) -> bool {
        self.outline.default_export.as_deref().is_some_and(|name| symbol.used_as() == (name, None))
    }

    /// The imports that take all names of a module.
    pub fn globs(&self) -> impl Iterator<Item = &String> {
        let imports = self.outline.imports.iter();
        imports.filter(|import| {
            import.trim_end_matches(';').ends_with('*') || import.starts_with("export * from")
        })
    }

    pub fn module(&self) -> &str {
        self.language.module(&self.path)
    }
}
