//! The languages that are parsed, and what a definition looks like in each.

use tree_sitter::Node;

use crate::words;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    /// TypeScript and JavaScript, which can use each other's symbols.
    Script,
    Python,
    Go,
    Rust,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Function,
    Type,
    /// A constant, a module's variable, or a field that holds a limit.
    Value,
}

/// Where a symbol can be used from, as far as Go and Rust declare it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Visibility {
    /// In its package of Go, or in its module of Rust and those below.
    Private,
    Crate,
    Public,
}

/// The parts of a node that defines a symbol.
pub(super) struct Definition<'tree> {
    /// `None` for a default export that has no name.
    pub name: Option<Node<'tree>>,
    pub kind: Kind,
    /// A function's or a type's body, or a value's expression.
    pub body: Option<Node<'tree>>,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "ts" | "mts" | "cts" | "tsx" | "js" | "mjs" | "cjs" | "jsx" => Some(Self::Script),
            "py" | "pyi" => Some(Self::Python),
            "go" => Some(Self::Go),
            "rs" => Some(Self::Rust),
            _ => None,
        }
    }

    pub(super) fn grammar(self, path: &str) -> tree_sitter::Language {
        match self {
            // Only TypeScript without JSX has casts such as `<T>value`. The TSX grammar also reads JavaScript.
            Self::Script if path.ends_with("ts") => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Script => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
        }
        .into()
    }

    /// The name by which other files import this one: its folder's in Go and for an index file, else its own.
    pub fn module(self, path: &str) -> &str {
        let mut parts = path.rsplit('/');
        let stem = parts.next().and_then(|name| name.split('.').next()).unwrap_or_default();
        if self == Self::Go || matches!(stem, "index" | "__init__" | "mod" | "lib") {
            parts.find(|folder| *folder != "src").unwrap_or(stem)
        } else {
            stem
        }
    }

    /// The symbol that a node of this `kind` defines, if any. `is_local` says that it stands inside a function.
    pub(super) fn definition<'tree>(
        self,
        node: Node<'tree>,
        kind: &str,
        text: &str,
        is_local: bool,
    ) -> Option<Definition<'tree>> {
        let field = |name: &str| node.child_by_field_name(name);
        let named =
            |kind| Some(Definition { name: Some(field("name")?), kind, body: field("body") });
        let (name, value) = match kind {
            "function_declaration"
            | "generator_function_declaration"
            | "method_definition"
            | "function_definition"
            | "method_declaration"
            | "function_item"
            | "function_signature_item"
            | "macro_definition" => return named(Kind::Function),
            "class_declaration"
            | "abstract_class_declaration"
            | "interface_declaration"
            | "type_alias_declaration"
            | "enum_declaration"
            | "class_definition"
            | "type_spec"
            | "type_alias"
            | "struct_item"
            | "enum_item"
            | "trait_item"
            | "type_item" => {
                return named(Kind::Type);
            }
            "variable_declarator"
            | "public_field_definition"
            | "const_spec"
            | "var_spec"
            | "const_item"
            | "static_item"
            | "field_declaration"
            | "property_signature" => (field("name")?, field("value")),
            "let_declaration" => (field("pattern")?, field("value")),
            "short_var_declaration" => (field("left")?.named_child(0)?, field("right")),
            "assignment" => (field("left")?, field("right")),
            "pair" if self == Self::Script => (field("key")?, field("value")),
            "assignment_expression" if self == Self::Script => {
                let left =
                    field("left").filter(|left| text[left.byte_range()].contains("exports."))?;
                (left.child_by_field_name("property")?, field("right"))
            }
            _ => return None,
        };
        if !name.kind().ends_with("identifier") {
            return None;
        }
        if let Some(function) = value.and_then(function_in).filter(|_| self == Self::Script) {
            let body = function.child_by_field_name("body");
            return Some(Definition { name: Some(name), kind: Kind::Function, body });
        }
        let is_limit = || words::is_limit(&text[name.byte_range()]);
        let is_number =
            || value.is_some_and(|it| text[it.byte_range()].starts_with(char::is_numeric));
        let is_wanted = match kind {
            "const_spec" | "const_item" => true,
            "field_declaration" | "property_signature" => is_limit(),
            "pair" => !is_local && is_limit() && is_number(),
            _ => !is_local || (is_number() && is_limit()),
        };
        is_wanted.then_some(Definition { name: Some(name), kind: Kind::Value, body: value })
    }

    /// The visibility of a symbol whose definition starts with this text. A trait's methods declare none.
    pub(super) fn visibility(self, name: &str, definition: &str, is_of_trait: bool) -> Visibility {
        match self {
            Self::Go if !name.starts_with(char::is_uppercase) => Visibility::Private,
            Self::Rust if definition.starts_with("pub(") => Visibility::Crate,
            Self::Rust
                if !is_of_trait
                    && !["pub ", "macro_rules"].iter().any(|it| definition.starts_with(it)) =>
            {
                Visibility::Private
            }
            _ => Visibility::Public,
        }
    }

    /// The type whose methods a node holds, or that it is a method of, where the node does not define that type.
    pub(super) fn receiver(node: Node<'_>, kind: &str, text: &str) -> Option<String> {
        let field = match kind {
            "impl_item" => "type",
            "method_declaration" => "receiver",
            _ => return None,
        };
        let plain = text[node.child_by_field_name(field)?.byte_range()].split(['<', '[']).next()?;
        words::identifiers(plain).last().map(str::to_owned)
    }
}

/// The function that a value is, or that it wraps, as in `memo(() => …)`.
fn function_in(value: Node<'_>) -> Option<Node<'_>> {
    let wrapped = || {
        let callee = value.child_by_field_name("function")?;
        value
            .child_by_field_name("arguments")?
            .named_child(0)
            .filter(|_| callee.kind() == "identifier")
    };
    let is_function =
        |node: &Node<'_>| matches!(node.kind(), "arrow_function" | "function_expression");
    Some(value).filter(is_function).or_else(|| wrapped().filter(is_function))
}
