//! Goes through a syntax tree once, and without recursion, to make its outline.

use driftgate_model::Digest;
use tree_sitter::{Node, Tree};

use super::language::{Definition, Kind, Language};
use super::{Literal, Outline, Reference, Role, Symbol};
use crate::words;

/// No longer literal is recorded.
const MAX_LITERAL_BYTES: usize = 200;

/// What the nodes around a node say of it.
#[derive(Clone, Default)]
struct Context {
    /// The index of the innermost symbol, and where that symbol's body begins.
    symbol: Option<(usize, usize)>,
    /// The id of the node that names that symbol.
    name: usize,
    owner: Option<String>,
    /// Whether it is in a trait of Rust, or in an implementation of one.
    is_of_trait: bool,
    /// The first and the last line of the innermost function.
    function: Option<(u32, u32)>,
    /// The role of any name in it, if it is an import or a comparison.
    role: Option<Role>,
}

struct Walk<'a> {
    language: Language,
    text: &'a str,
    outline: Outline,
}

pub(super) fn outline(tree: &Tree, language: Language, text: &str) -> Outline {
    let mut walk = Walk { language, text, outline: Outline::default() };
    let mut cursor = tree.walk();
    let (mut context, mut outer) = (Context::default(), Vec::new());
    loop {
        let inner = walk.visit(cursor.node(), &context);
        if let Some(inner) = inner.filter(|_| cursor.goto_first_child()) {
            outer.push(std::mem::replace(&mut context, inner));
            continue;
        }
        while !cursor.goto_next_sibling() {
            // The end of a node counts as a token, as a line's indentation has a meaning in Python.
            walk.add_token(&context, cursor.node().start_byte(), "");
            let Some(parent) = outer.pop() else { return walk.outline };
            context = parent;
            cursor.goto_parent();
        }
    }
}

fn lines_of(node: Node<'_>) -> (u32, u32) {
    (node.start_position().row as u32 + 1, node.end_position().row as u32 + 1)
}

impl Walk<'_> {
    /// Records what the node shows. Returns the context of its children, if they are to be visited.
    fn visit(&mut self, node: Node<'_>, context: &Context) -> Option<Context> {
        let (kind, (line, last_line)) = (node.kind(), lines_of(node));
        let own = self.text.get(node.byte_range())?;
        if node.is_error() || node.is_missing() {
            self.outline.error_line.get_or_insert(line);
        }
        let is_docstring = kind == "expression_statement" && own.starts_with("\"\"\"");
        if kind.ends_with("comment") || kind == "visibility_modifier" || is_docstring {
            return None;
        }
        let literal = literal(node, kind, own);
        if literal.is_some() || node.child_count() == 0 {
            // Formatters change quotes, and add commas and semicolons at the ends of lines.
            let token = literal.as_ref().map_or(own, |literal| &literal.value);
            if literal.is_some() || !matches!(token, "," | ";") {
                self.add_token(context, node.start_byte(), token);
            }
            if let Some(literal) = literal.filter(|_| context.role != Some(Role::Import)) {
                self.outline.literals.entry(literal.value).or_default().push(line);
            } else if kind.contains("identifier")
                && kind != "package_identifier"
                && node.id() != context.name
            {
                self.add_reference(node, kind, context);
            }
            return None;
        }

        let mut inner = context.clone();
        if is_import(node, kind, self.text) {
            self.outline.imports.extend(match self.language {
                // Go lists many imports in one declaration.
                Language::Go => own.lines().map(str::to_owned).collect(),
                _ => vec![own.to_owned()],
            });
            return Some(Context { role: Some(Role::Import), ..inner });
        }
        if is_comparison(node, kind) {
            inner.role = Some(Role::Compare);
        }
        if kind == "mod_item" && own.starts_with("mod test") && own.ends_with('}') {
            self.outline.tests_from.get_or_insert(line);
        }
        inner.is_of_trait |= kind == "impl_item" && node.child_by_field_name("trait").is_some();
        inner.owner = Language::receiver(node, kind, self.text).or(inner.owner);
        let mut is_function =
            matches!(kind, "arrow_function" | "function_expression" | "func_literal");
        if let Some(definition) =
            self.language.definition(node, kind, self.text, context.function.is_some())
        {
            is_function |= definition.kind == Kind::Function;
            self.define(node, &definition, &mut inner);
        }
        inner.is_of_trait |= kind == "trait_item";
        if is_function {
            (inner.function, inner.owner, inner.role) = (Some((line, last_line)), None, None);
        }
        Some(inner)
    }

    fn define(&mut self, node: Node<'_>, definition: &Definition<'_>, inner: &mut Context) {
        let name = self.text[definition.name.byte_range()].to_owned();
        let (first, last) = lines_of(node);
        // Go wraps a constant's value in a list.
        let value = definition.body.map(|body| match body.kind() {
            "expression_list" => body.named_child(0).unwrap_or(body),
            _ => body,
        });
        let body_start = definition.body.map_or(node.end_byte(), |body| body.start_byte());
        inner.symbol = Some((self.outline.symbols.len(), body_start));
        inner.name = definition.name.id();
        self.outline.symbols.push(Symbol {
            name: name.clone(),
            visibility: self.language.visibility(
                &name,
                &self.text[node.byte_range()],
                inner.is_of_trait,
            ),
            owner: inner.owner.replace(name),
            kind: definition.kind,
            scope: inner.function.map(|(first, last)| first..=last),
            lines: first..=last,
            signature: Digest::default(),
            body: Digest::default(),
            literal: value.and_then(|it| literal(it, it.kind(), &self.text[it.byte_range()])),
        });
    }

    fn add_token(&mut self, context: &Context, at: usize, token: &str) {
        let Some((index, body_start)) = context.symbol else { return };
        let symbol = &mut self.outline.symbols[index];
        let part = if at < body_start { &mut symbol.signature } else { &mut symbol.body };
        *part = part.and(token);
    }

    /// The qualifier and the role are read from the text beside the name, which also works inside Rust's macros.
    fn add_reference(&mut self, node: Node<'_>, kind: &str, context: &Context) {
        let before = self.text[..node.start_byte()].trim_end();
        let after = self.text[node.end_byte()..].trim_start_matches([' ', '\t']);
        let qualified =
            before.strip_suffix("::").or(before.strip_suffix('.').filter(|it| !it.ends_with('.')));
        let is_import = context.role == Some(Role::Import);
        let qualifier = qualified.filter(|_| !is_import).map(|rest| {
            let rest = rest.trim_end().trim_end_matches(['?', '!']);
            rest[rest.trim_end_matches(words::is_letter).len()..].to_owned()
        });
        let is_key = matches!(kind, "property_identifier" | "field_identifier");
        let is_in_path = is_import && after.starts_with("::");
        if is_in_path || (is_key && qualifier.is_none()) {
            return;
        }
        let starts = |signs: &[&str]| signs.iter().any(|sign| after.starts_with(sign));
        let writes =
            ["=", ":=", "+=", "-=", "++", "--", ".push(", ".append(", ".insert(", ".add(", ".set("];
        let role = if is_import {
            Role::Import
        } else if starts(&["(", "::<", "!(", "?.("])
            || before.ends_with('<') && !before.ends_with(" <")
        {
            Role::Call
        } else if starts(&writes) && !starts(&["==", "=>"]) {
            Role::Write
        } else if starts(&[".", ":", "["]) && context.role.is_none() {
            Role::Part
        } else {
            context.role.unwrap_or(Role::Read)
        };
        let references = self.outline.references.entry(self.text[node.byte_range()].to_owned());
        references.or_default().push(Reference { line: lines_of(node).0, qualifier, role });
    }
}

/// The value of a number, or of a string that has no substitution in it.
fn literal(node: Node<'_>, kind: &str, own: &str) -> Option<Literal> {
    let value = match kind {
        _ if own.len() > MAX_LITERAL_BYTES || !node.is_named() => return None,
        "number" | "integer" | "float" | "int_literal" | "integer_literal" | "float_literal" => {
            return Some(Literal { value: own.replace('_', ""), is_string: false });
        }
        "template_string" if own.contains("${") => return None,
        "string" if own.starts_with(char::is_alphabetic) && own.contains('{') => return None,
        "string"
        | "template_string"
        | "string_literal"
        | "raw_string_literal"
        | "interpreted_string_literal" => own.trim_start_matches(char::is_alphabetic),
        _ => return None,
    };
    let quote = value.trim_matches('#').chars().next()?;
    Some(Literal { value: value.trim_matches('#').trim_matches(quote).to_owned(), is_string: true })
}

fn is_import(node: Node<'_>, kind: &str, text: &str) -> bool {
    match kind {
        "import_statement" | "import_from_statement" | "import_declaration" | "use_declaration" => {
            true
        }
        "export_statement" => node.child_by_field_name("source").is_some(),
        "variable_declarator" => node.child_by_field_name("value").is_some_and(|value| {
            ["require(", "await import("]
                .iter()
                .any(|call| text[value.byte_range()].starts_with(call))
        }),
        _ => false,
    }
}

fn is_comparison(node: Node<'_>, kind: &str) -> bool {
    let operator = || node.child_by_field_name("operator").map(|operator| operator.kind());
    kind == "comparison_operator"
        || (kind == "binary_expression"
            && matches!(operator(), Some("<" | "<=" | ">" | ">=" | "==" | "===" | "!=" | "!==")))
}
