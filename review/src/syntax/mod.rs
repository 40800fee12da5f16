//! Parses a source file with tree-sitter, into the symbols that it defines and the names that it uses.

mod language;
mod reference;
mod surface;
mod walk;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use driftgate_model::Digest;

pub(crate) use self::language::{Kind, Language, Visibility};
pub(crate) use self::reference::{Reference, Role};
pub(crate) use self::surface::default_of;

/// What a file defines and uses.
#[derive(Debug, Default)]
pub(crate) struct Outline {
    /// In the order in which they begin, so a class comes before its methods.
    pub symbols: Vec<Symbol>,
    /// The fields and variants of its types.
    pub members: Vec<Symbol>,
    /// The names that it exports or passes on, in the languages that say so.
    pub exports: Vec<Symbol>,
    /// The name of its default export. One without a name has its module's.
    pub default_export: Option<String>,
    /// By name. The uses of an import's alias are also listed under the name that it stands for.
    pub references: BTreeMap<String, Vec<Reference>>,
    /// The lines of each string or number. A string is given without its quotes.
    pub literals: BTreeMap<String, Vec<u32>>,
    /// The text of each import.
    pub imports: Vec<String>,
    /// The line from which a file of Rust holds its own tests.
    pub tests_from: Option<u32>,
    /// The first line that does not parse.
    pub error_line: Option<u32>,
}

/// A function, a type or a value that a file defines.
#[derive(Debug, Clone)]
pub(crate) struct Symbol {
    pub name: String,
    /// The type or the object that it is a member of.
    pub owner: Option<String>,
    pub kind: Kind,
    /// The lines of the function that it stands in, and outside of which it cannot be used.
    pub scope: Option<RangeInclusive<u32>>,
    pub lines: RangeInclusive<u32>,
    /// The line of its first decorator or attribute, or else its first line.
    pub top: u32,
    pub visibility: Visibility,
    /// The digest of its tokens before its body. Comments and layout do not count.
    pub signature: Digest,
    /// The digest of its body's tokens, without those of the symbols in it.
    pub body: Digest,
    /// The string or number that it is set to.
    pub literal: Option<Literal>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Literal {
    pub value: String,
    pub is_string: bool,
}

impl Outline {
    /// Parses a file. What surrounds a syntax error is still read.
    pub fn of(path: &str, language: Language, text: &str) -> Self {
        let mut parser = tree_sitter::Parser::new();
        let tree = parser
            .set_language(&language.grammar(path))
            .ok()
            .and_then(|()| parser.parse(text, None));
        match tree {
            Some(tree) => walk::outline(&tree, language, path, text),
            None => Self { error_line: Some(1), ..Self::default() },
        }
    }

    pub fn references_to(&self, name: &str) -> &[Reference] {
        self.references.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn has_imported(&self, name: &str) -> bool {
        self.references_to(name).iter().any(|it| it.role == Role::Import)
    }

    /// Whether it defines a name at its top level.
    pub fn has_global(&self, name: &str) -> bool {
        self.symbols.iter().any(|it| it.owner.is_none() && it.scope.is_none() && it.name == name)
    }

    /// The innermost function that holds a line, and that is not itself inside a function.
    pub fn function_at(&self, line: u32) -> Option<&Symbol> {
        self.symbols.iter().rfind(|symbol| {
            symbol.kind == Kind::Function && symbol.scope.is_none() && symbol.lines.contains(&line)
        })
    }
}

impl Literal {
    /// Whether it is a string too short to tell a copy by, such as `"on"`.
    pub fn is_short_string(&self) -> bool {
        self.is_string && self.value.len() <= 3
    }
}

impl Symbol {
    /// A value that can be used anywhere, and of which only the name is known.
    fn named(name: &str, owner: Option<String>, line: u32) -> Self {
        Self {
            name: name.to_owned(),
            owner,
            kind: Kind::Value,
            scope: None,
            lines: line..=line,
            top: line,
            visibility: Visibility::Public,
            signature: Digest::default(),
            body: Digest::default(),
            literal: None,
        }
    }

    pub fn line(&self) -> u32 {
        *self.lines.start()
    }

    /// Its name with its owner's, as in `Cart.total`.
    pub fn full_name(&self) -> String {
        self.owner.as_ref().map_or(self.name.clone(), |owner| format!("{owner}.{}", self.name))
    }

    /// The name that its users write, and the type that they reach it through. A constructor goes by its class's name.
    pub fn used_as(&self) -> (&str, Option<&str>) {
        match (&*self.name, self.owner.as_deref()) {
            ("constructor" | "__init__", Some(class)) => (class, None),
            own => own,
        }
    }
}
