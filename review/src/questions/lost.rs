//! Finds the uses that a removed or unexported symbol leaves with nothing to refer to.

use super::code::{Code, Use};
use super::edits::{Edit, What};
use super::source::Source;
use crate::paths::folder;
use crate::syntax::{Kind, Language, Role, Symbol};

pub(super) fn dangling_uses<'a>(code: &'a Code, edit: &Edit<'_>) -> Vec<Use<'a>> {
    let (name, owner) = edit.symbol.used_as();
    let mut namesakes = Vec::new();
    for source in code.sources.values().filter(|source| source.language == edit.home.language) {
        let symbols = source.outline.symbols.iter().chain(&source.outline.members);
        let own = symbols
            .filter(|it| it.used_as().0 == name && it.used_as().1.is_some() == owner.is_some());
        namesakes.extend(own.map(|symbol| (source, symbol)));
    }
    if is_still_offered(code, edit, &namesakes) {
        return Vec::new();
    }
    let mut uses = code.uses(edit.home, edit.symbol, true);
    uses.retain(|user| {
        let references = user.source.outline.references_to(name);
        let means = |home: &Source, symbol: &Symbol| {
            let mut own = references.iter().filter(|it| it.line == user.line);
            own.any(|it| Code::is_surely_meant(user.source, it, home, symbol))
        };
        if edit.what == What::Unexported {
            // A module of Rust sees what is private in those above it.
            let is_visible = |(home, symbol): &(&Source, &Symbol)| {
                home.path == edit.home.path && means(home, symbol)
            };
            let is_rust = edit.home.language == Language::Rust;
            return user.source.path != edit.home.path
                && means(edit.home, edit.symbol)
                && !(is_rust && namesakes.iter().any(is_visible));
        }
        let is_variable = owner.is_none()
            && references.iter().any(|it| it.qualifier.is_none() && it.role == Role::Write);
        // Rust binds names in patterns, which look like any other use.
        let may_be_pattern = edit.home.language == Language::Rust
            && edit.symbol.kind == Kind::Function
            && user.role == Role::Read;
        !is_variable
            && !may_be_pattern
            && !namesakes.iter().any(|(home, symbol)| means(home, symbol))
    });
    uses
}

/// Whether the symbol can be reached as before, though it is now defined in another file.
fn is_still_offered(code: &Code, edit: &Edit<'_>, namesakes: &[(&Source, &Symbol)]) -> bool {
    let (name, owner) = edit.symbol.used_as();
    if owner.is_some() {
        let is_below = |source: &Source| source.path.starts_with(folder(&edit.home.path));
        return namesakes
            .iter()
            .any(|(source, symbol)| symbol.used_as().1 == owner && is_below(source));
    }
    // A file may have become a folder with an index file.
    let place = |source: &Source| {
        let stem = source.path.rsplit_once('.').map_or("", |(stem, _)| stem);
        ["/index", "/mod", "/__init__"]
            .iter()
            .find_map(|index| stem.strip_suffix(index))
            .unwrap_or(stem)
            .to_owned()
    };
    code.sources.values().filter(|source| place(source) == place(edit.home)).any(|source| {
        let imports_it = source.outline.has_imported(name);
        let exports_it = source.outline.exports.iter().any(|it| it.name == name);
        exports_it
            || (imports_it && edit.what == What::Removed)
            || (!namesakes.is_empty() && source.globs().any(|it| !it.starts_with("use ")))
    })
}
