//! Reads what a file offers to others and takes from them: exports, members of types, and names given to imports.

use tree_sitter::Node;

use super::language::Language;
use crate::words;

/// The name under which the uses of a module's default export are listed. No identifier can be the same.
pub(crate) fn default_of(module: &str) -> String {
    format!("default of {module}")
}

/// The names that a node exports. `own` is its text.
pub(super) fn exports<'a>(node: Node<'_>, kind: &str, own: &'a str, text: &'a str) -> Vec<&'a str> {
    let text_of = |node: Node<'_>| &text[node.byte_range()];
    let field = |name: &str| node.child_by_field_name(name);
    match kind {
        "export_specifier" => Vec::from_iter(field("alias").or(field("name")).map(text_of)),
        "assignment_expression" if own.starts_with("module.exports") => {
            let Some(object) = field("right").filter(|it| it.kind() == "object") else {
                return Vec::new();
            };
            let mut cursor = object.walk();
            let entries = object.named_children(&mut cursor).filter(|it| it.kind() != "comment");
            entries
                .filter_map(|it| words::identifiers(text_of(it)).find(|word| *word != "async"))
                .collect()
        }
        // Each item of the list ends with the name that it gives.
        "use_declaration" if own.starts_with("pub") => {
            let items =
                own.split([',', '{']).map(|item| item.trim_end_matches(['}', ';', ' ', '\n']));
            items
                .filter(|item| item.ends_with(words::is_letter))
                .filter_map(|it| words::identifiers(it).last())
                .collect()
        }
        _ => Vec::new(),
    }
}

/// What a node of TypeScript or JavaScript makes the file's default export.
pub(super) fn default_export<'tree>(
    node: Node<'tree>,
    kind: &str,
    own: &str,
) -> Option<Node<'tree>> {
    let field = |name: &str| node.child_by_field_name(name);
    match kind {
        "export_statement" if own.starts_with("export default") => {
            field("declaration").or(field("value"))
        }
        "assignment_expression" if own.starts_with("module.exports =") => field("right"),
        _ => None,
    }
}

/// The name of the field or the variant that a node declares.
pub(super) fn member<'tree>(node: Node<'tree>, kind: &str) -> Vec<Node<'tree>> {
    match kind {
        "field_declaration" | "property_signature" | "enum_variant" | "enum_assignment"
        | "enum_body" => node.children_by_field_name("name", &mut node.walk()).collect(),
        _ => Vec::new(),
    }
}

/// The local name that a node gives to an import, and the name that it stands for.
pub(super) fn alias(node: Node<'_>, kind: &str, text: &str) -> Option<(String, String)> {
    let field = |name: &str| node.child_by_field_name(name);
    let text_of = |node: Node<'_>| &text[node.byte_range()];
    let default = |local: Node<'_>, source: Node<'_>| {
        let path = text_of(source).split(['"', '\'']).nth(1)?;
        let local = Some(local).filter(|local| local.kind() == "identifier")?;
        Some((text_of(local).to_owned(), default_of(Language::Script.module(path))))
    };
    match kind {
        "import_specifier" | "aliased_import" | "use_as_clause" => {
            let original = words::identifiers(text_of(field("name").or(field("path"))?)).last()?;
            Some((text_of(field("alias")?).to_owned(), original.to_owned()))
        }
        "import_statement" => default(node.named_child(0)?.named_child(0)?, field("source")?),
        "variable_declarator" => default(
            field("name")?,
            field("value").filter(|it| text_of(*it).starts_with("require("))?,
        ),
        _ => None,
    }
}
