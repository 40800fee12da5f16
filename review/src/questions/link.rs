//! Decides whether a name in one file means a symbol of another.
//!
//! There are no types here. A name is taken to mean a symbol if its file imports it or its module, or for
//! a member, if its file names the member's type.

use super::source::Source;
use crate::paths::folder;
use crate::syntax::{Kind, Language, Reference, Role, Symbol, Visibility};
use crate::words::{self, has_word};

/// Members that the standard libraries have too, so that a use of one says little.
const COMMON_MEMBERS: &str = "add append clear clone close default delete error find flush fmt from get has \
    id insert into items join keys len length lock log map name new next open parse push read remove run \
    send set size start string type update value values write";

/// What ties a file to a symbol.
pub(super) struct Link<'a> {
    source: &'a Source,
    module: &'a str,
    folder: &'a str,
    symbol: &'a Symbol,
    is_home: bool,
    /// The file sees the symbol without an import: it is the symbol's own, or in the same package of Go.
    is_inside: bool,
    /// The file is a module of Rust below the symbol's.
    is_below: bool,
    is_visible: bool,
    imports_module: bool,
    /// Another file defines the same name.
    has_rival: bool,
    /// The file also has a variable of that name.
    is_shadowed: bool,
}

impl<'a> Link<'a> {
    pub fn new(source: &'a Source, home: &'a Source, symbol: &'a Symbol, has_rival: bool) -> Self {
        let (is_home, module) = (source.path == home.path, home.module());
        let is_inside = is_home
            || (source.language == Language::Go && folder(&source.path) == folder(&home.path));
        let root =
            ["mod.rs", "lib.rs", "main.rs"].iter().find_map(|name| home.path.strip_suffix(name));
        let children = root.map_or(home.path.replace(".rs", "/"), str::to_owned);
        let is_below = source.language == Language::Rust && source.path.starts_with(&children);
        let crate_of = |source: &'a Source| source.path.rsplit_once("src/").map(|(root, _)| root);
        let is_variable =
            |it: &Reference| it.qualifier.is_none() && matches!(it.role, Role::Write | Role::Part);
        Self {
            source,
            module,
            folder: folder(&home.path),
            symbol,
            is_home,
            is_inside,
            is_below,
            is_visible: match symbol.visibility {
                Visibility::Private => is_inside || is_below,
                Visibility::Crate => crate_of(source) == crate_of(home),
                Visibility::Public => true,
            },
            imports_module: source.outline.imports.iter().any(|import| has_word(import, module)),
            has_rival,
            is_shadowed: source.outline.references_to(&symbol.name).iter().any(is_variable),
        }
    }

    pub fn holds_for(&self, reference: &Reference) -> bool {
        // In Rust a call is that of a method, even if a field has the same name.
        let is_field = self.symbol.kind == Kind::Value
            && self.symbol.owner.is_some()
            && self.symbol.name.starts_with(char::is_lowercase);
        if !self.is_visible
            || (is_field && reference.role == Role::Call && self.source.language == Language::Rust)
            || (self.symbol.kind == Kind::Function && !self.may_be_function(reference))
        {
            return false;
        }
        let qualifier = reference.qualifier.as_deref();
        match (self.symbol.used_as(), qualifier, &self.symbol.scope) {
            ((_, None), _, Some(scope)) => {
                self.is_home && qualifier.is_none() && scope.contains(&reference.line)
            }
            ((name, None), None, None) => self.holds_for_bare(name),
            ((_, None), Some(qualifier), None) => self.is_module(qualifier),
            ((_, Some(_)), None, _) => false,
            ((_, Some(owner)), Some(qualifier), _)
                if reference.is_path && ![owner, "Self"].contains(&qualifier) =>
            {
                false
            }
            ((name, Some(owner)), Some(qualifier), _) => {
                self.holds_for_member(name, owner, qualifier)
            }
        }
    }

    /// A function is called, imported or passed on. Other uses of its name are those of a variable or a field.
    fn may_be_function(&self, reference: &Reference) -> bool {
        match (reference.role, &reference.qualifier) {
            (Role::Call | Role::Import, _) => true,
            (Role::Read, None) => !self.is_shadowed,
            (Role::Read, Some(qualifier)) if self.source.language == Language::Rust => {
                self.symbol.owner.is_none() || qualifier.starts_with(char::is_uppercase)
            }
            // A property is a method that is read like a field.
            (_, Some(_)) => self.source.language != Language::Rust,
            (_, None) => false,
        }
    }

    fn holds_for_bare(&self, name: &str) -> bool {
        let outline = &self.source.outline;
        let imports_with =
            |word: &'a str| outline.imports.iter().filter(move |import| has_word(import, word));
        if self.is_home || outline.has_global(name) || self.source.language == Language::Go {
            self.is_home || (self.is_inside && !outline.has_global(name))
        } else if outline.has_imported(name) {
            let is_from_module = imports_with(self.module).any(|import| has_word(import, name));
            is_from_module
                || !self.has_rival
                || (self.is_below && imports_with("super").any(|it| has_word(it, name)))
        } else {
            let takes_it = |glob: &String| {
                has_word(glob, self.module)
                    || (self.is_below && has_word(glob, "super"))
                    || words::identifiers(glob).any(|word| self.may_pass_on(word))
            };
            self.source.language != Language::Script && self.source.globs().any(takes_it)
        }
    }

    /// Whether a module above the symbol's own may offer it too.
    fn may_pass_on(&self, module: &str) -> bool {
        !self.has_rival
            && (module == "crate" || self.folder.split('/').any(|folder| folder == module))
    }

    /// Whether a qualifier names the symbol's module.
    fn is_module(&self, qualifier: &str) -> bool {
        let is_alias = |import: &String| {
            let gives_name = self.source.language != Language::Rust && !import.contains(['{', ',']);
            (gives_name || import.contains(" as "))
                && has_word(import, qualifier)
                && has_word(import, self.module)
        };
        match qualifier {
            "" => false,
            "exports" => self.is_home,
            "crate" | "super" => self.is_home || self.is_below || !self.has_rival,
            _ if qualifier == self.module => {
                self.imports_module || self.source.language == Language::Rust
            }
            _ => self.source.outline.imports.iter().any(|import| {
                is_alias(import) || (self.may_pass_on(qualifier) && has_word(import, qualifier))
            }),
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
            is_near
                || (self.symbol.kind == Kind::Function
                    && (is_like_owner || words::split(name).len() > 1))
        }
    }
}
