//! Goes through a syntax tree once, and without recursion, to make its outline.

use driftgate_model::Digest;
use tree_sitter::{Node, Tree};

use super::language::{Definition, Kind, Language};
use super::reference::{Reference, Role, role_within};
use super::{Literal, Outline, Symbol, surface};
use crate::words;

/// No longer literal is recorded.
const MAX_LITERAL_BYTES: usize = 200;

/// What the nodes around a node say of it.
#[derive(Clone, Default)]
struct Context {
    /// The index of the innermost symbol, and where that symbol's body begins.
    symbol: Option<(usize, usize)>,
    /// The id of the node that names that symbol.
    name: Option<usize>,
    /// Whether it stands in an `export`, and in no symbol there.
    is_exported: bool,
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
    path: &'a str,
    text: &'a str,
    outline: Outline,
    /// Each local name of an import, and the name that it stands for.
    aliases: Vec<(String, String)>,
    /// The decorators or attributes that were last seen in a row: their first line, their end, and their digest.
    decorators: (u32, usize, Digest),
}

pub(super) fn outline(tree: &Tree, language: Language, path: &str, text: &str) -> Outline {
    let (outline, aliases, decorators) = Default::default();
    let mut walk = Walk { language, path, text, outline, aliases, decorators };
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
            let Some(parent) = outer.pop() else { return walk.finish() };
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
            } else if kind.contains("identifier") && Some(node.id()) != context.name {
                self.add_reference(node, kind, context);
            }
            return None;
        }

        let mut inner = context.clone();
        self.add_surface(node, kind, context);
        if matches!(kind, "decorator" | "attribute_item") {
            let (top, digest) = self.decorators_before(node).unwrap_or((line, Digest::default()));
            self.decorators =
                (top, node.end_byte(), words::identifiers(own).fold(digest, Digest::and));
        }
        inner.role = role_within(node, kind, self.text).or(inner.role);
        if inner.role == Some(Role::Import) && context.role != inner.role {
            self.outline.imports.extend(match self.language {
                // Go lists many imports in one declaration.
                Language::Go => own.lines().map(str::to_owned).collect(),
                _ => vec![own.to_owned()],
            });
        }
        if inner.role == Some(Role::Import) {
            return Some(inner);
        }
        inner.is_exported |= kind == "export_statement" && !own.starts_with("export default");
        if kind == "mod_item" && own.starts_with("mod test") && own.ends_with('}') {
            self.outline.tests_from.get_or_insert(line);
        }
        inner.is_of_trait |= kind == "impl_item" && node.child_by_field_name("trait").is_some();
        inner.owner = Language::receiver(node, kind, self.text).or(inner.owner);
        let mut is_function =
            matches!(kind, "arrow_function" | "function_expression" | "func_literal");
        let named = self.language.definition(node, kind, self.text, context.function.is_some());
        if let Some(definition) = self.default_export(node, kind).or(named) {
            is_function |= definition.kind == Kind::Function;
            self.define(node, &definition, &mut inner);
        }
        inner.is_of_trait |= kind == "trait_item";
        if is_function {
            (inner.function, inner.owner, inner.role) = (Some((line, last_line)), None, None);
        }
        Some(inner)
    }

    fn define<'tree>(
        &mut self,
        node: Node<'_>,
        definition: &Definition<'tree>,
        inner: &mut Context,
    ) {
        let name = definition
            .name
            .map_or(self.language.module(self.path), |it| &self.text[it.byte_range()])
            .to_owned();
        let (first, last) = lines_of(node);
        // Go wraps a value in a list. A product, such as `10 * 1024`, goes by its first number.
        let first_part = |node: &Node<'tree>| match node.kind() {
            "expression_list" => node.named_child(0),
            _ => node
                .child_by_field_name("operator")
                .filter(|it| it.kind() == "*")
                .and(node.named_child(0)),
        };
        let value = std::iter::successors(definition.body, first_part).last();
        let body_start = definition.body.map_or(node.end_byte(), |body| body.start_byte());
        inner.symbol = Some((self.outline.symbols.len(), body_start));
        inner.name = definition.name.map(|name| name.id());
        let own = &self.text[node.byte_range()];
        let is_public =
            self.language == Language::Rust && own.starts_with("pub") && inner.owner.is_none();
        if std::mem::take(&mut inner.is_exported) || is_public {
            self.outline.exports.push(Symbol::named(&name, None, first));
        }
        let (top, decorators) = self.decorators_before(node).unwrap_or((first, Digest::default()));
        self.outline.symbols.push(Symbol {
            name: name.clone(),
            top,
            visibility: self.language.visibility(&name, own, inner.is_of_trait),
            owner: inner.owner.replace(name),
            kind: definition.kind,
            scope: inner.function.map(|(first, last)| first..=last),
            lines: first..=last,
            signature: Digest::default(),
            body: decorators,
            literal: value.and_then(|it| literal(it, it.kind(), &self.text[it.byte_range()])),
        });
    }

    /// The first line and the digest of the decorators that stand right before a node.
    fn decorators_before(&self, node: Node<'_>) -> Option<(u32, Digest)> {
        let (top, end, digest) = self.decorators;
        let between = self.text.get(end..node.start_byte()).filter(|_| end > 0)?;
        between.trim_start().is_empty().then_some((top, digest))
    }

    fn add_token(&mut self, context: &Context, at: usize, token: &str) {
        let Some((index, body_start)) = context.symbol else { return };
        let symbol = &mut self.outline.symbols[index];
        let part = if at < body_start { &mut symbol.signature } else { &mut symbol.body };
        *part = part.and(token);
    }

    fn add_reference(&mut self, node: Node<'_>, kind: &str, context: &Context) {
        let (name, line) = (&self.text[node.byte_range()], lines_of(node).0);
        let reference = Reference::at(self.text, node.byte_range(), line, context.role);
        let is_key = matches!(kind, "property_identifier" | "field_identifier")
            && reference.qualifier.is_none();
        let is_in_path =
            reference.role == Role::Import && self.text[node.end_byte()..].starts_with("::");
        if is_key || is_in_path || kind == "package_identifier" {
            return;
        }
        // A package of Python passes on what its `__init__.py` imports.
        if reference.role == Role::Import && self.path.ends_with("__init__.py") {
            self.outline.exports.push(Symbol::named(name, None, line));
        }
        self.outline.references.entry(name.to_owned()).or_default().push(reference);
    }

    /// Records what a node exports, the members that it declares, and the name that it gives to an import.
    fn add_surface(&mut self, node: Node<'_>, kind: &str, context: &Context) {
        let (own, line) = (&self.text[node.byte_range()], lines_of(node).0);
        let exports = surface::exports(node, kind, own, self.text).into_iter();
        self.outline.exports.extend(exports.map(|name| Symbol::named(name, None, line)));
        for name in surface::member(node, kind).into_iter().filter(|_| context.owner.is_some()) {
            let member = Symbol::named(
                &self.text[name.byte_range()],
                context.owner.clone(),
                lines_of(name).0,
            );
            self.outline.members.push(member);
        }
        self.aliases.extend(surface::alias(node, kind, self.text));
    }

    /// Notes the file's default export. Returns its definition, if it is a function without a name.
    fn default_export<'tree>(
        &mut self,
        node: Node<'tree>,
        kind: &str,
    ) -> Option<Definition<'tree>> {
        let value = surface::default_export(node, kind, &self.text[node.byte_range()])?;
        let is_function = matches!(value.kind(), "arrow_function" | "function_expression");
        let name = value
            .child_by_field_name("name")
            .or(Some(value).filter(|it| it.kind() == "identifier"));
        let name = name
            .filter(|_| !is_function)
            .map_or(self.language.module(self.path), |it| &self.text[it.byte_range()]);
        self.outline.default_export = Some(name.to_owned());
        is_function.then(|| Definition {
            name: None,
            kind: Kind::Function,
            body: value.child_by_field_name("body"),
        })
    }

    fn finish(mut self) -> Outline {
        for (local, original) in self.aliases {
            let uses =
                self.outline.references_to(&local).iter().filter(|it| it.qualifier.is_none());
            let uses = Vec::from_iter(uses.cloned());
            self.outline.references.entry(original).or_default().extend(uses);
        }
        self.outline
    }
}

/// The value of a number, or of a string that has no substitution in it.
fn literal(node: Node<'_>, kind: &str, own: &str) -> Option<Literal> {
    let value = match kind {
        _ if own.len() > MAX_LITERAL_BYTES || !node.is_named() => return None,
        "number" | "integer" | "float" | "int_literal" | "integer_literal" | "float_literal" => {
            // Rust puts a number's type after it.
            let number = own.split(['u', 'i']).next()?;
            return Some(Literal { value: number.replace('_', ""), is_string: false });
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
