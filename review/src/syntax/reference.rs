//! One use of a name, and what is done with it there.

use std::ops::Range;

use tree_sitter::Node;

use crate::words;

/// One use of a name.
#[derive(Debug, Clone)]
pub(crate) struct Reference {
    pub line: u32,
    /// What stands before it, as `config` does in `config.load`. It is empty after a call, as in `open().read`.
    pub qualifier: Option<String>,
    /// Whether `::` joins it to its qualifier, which is then a module or a type.
    pub is_path: bool,
    pub role: Role,
}

/// How a name is used. The roles are ordered by how much such a use depends on the symbol.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Call,
    /// It is compared, or bounds a slice, a range or a number.
    Compare,
    Write,
    Read,
    /// A part of it is taken, as in `name.part` or `name[0]`, or it is declared, as in `name: Type`.
    Part,
    Import,
}

impl Reference {
    /// Reads the qualifier and the role from the text beside the name, which also works inside Rust's macros.
    /// `around` is the role that an import or a comparison gives to all names in it.
    pub(super) fn at(text: &str, name: Range<usize>, line: u32, around: Option<Role>) -> Self {
        let before = text[..name.start].trim_end();
        let after = text[name.end..].trim_start_matches([' ', '\t']);
        if around == Some(Role::Import) {
            return Self { line, qualifier: None, is_path: false, role: Role::Import };
        }
        let qualified =
            before.strip_suffix("::").or(before.strip_suffix('.').filter(|it| !it.ends_with('.')));
        let qualifier = qualified.map(|rest| {
            let rest = rest.trim_end().trim_end_matches(['?', '!']);
            rest[rest.trim_end_matches(words::is_letter).len()..].to_owned()
        });
        let starts = |signs: &[&str]| signs.iter().any(|sign| after.starts_with(sign));
        let writes =
            ["=", ":=", "+=", "-=", "++", "--", ".push(", ".append(", ".insert(", ".add(", ".set("];
        let is_tag = around.is_none() && text[..name.start].ends_with('<');
        let role = if is_tag || starts(&["(", "::<", "!(", "?.("]) {
            Role::Call
        } else if starts(&writes) && !starts(&["==", "=>"]) {
            Role::Write
        } else {
            around.unwrap_or(if starts(&[".", ":", "["]) { Role::Part } else { Role::Read })
        };
        Self { line, qualifier, is_path: before.ends_with("::"), role }
    }
}

/// The role that a node gives to all the names in it, if any.
pub(super) fn role_within(node: Node<'_>, kind: &str, text: &str) -> Option<Role> {
    let field = |name: &str| node.child_by_field_name(name).map_or("", |it| &text[it.byte_range()]);
    let bounds = "min max clamp take truncate slice substring range limit Min Max LimitReader";
    match kind {
        "import_statement" | "import_from_statement" | "import_declaration" | "use_declaration" => {
            Some(Role::Import)
        }
        "export_statement" => (!field("source").is_empty()).then_some(Role::Import),
        "variable_declarator" => ["require(", "await import("]
            .iter()
            .any(|call| field("value").starts_with(call))
            .then_some(Role::Import),
        "comparison_operator" | "slice" | "slice_expression" | "range_expression" => {
            Some(Role::Compare)
        }
        "binary_expression" => {
            words::is_in("< <= > >= == === != !==", field("operator")).then_some(Role::Compare)
        }
        "call" | "call_expression" => {
            let callee = field("function").rsplit(|letter| !words::is_letter(letter)).next()?;
            words::is_in(bounds, callee).then_some(Role::Compare)
        }
        _ => None,
    }
}
