//! Tracks a shell's state along a command line: its working folder, and the variables that were set from literal text.

use std::collections::BTreeMap;
use std::rc::Rc;

use driftgate_model::fact::{Access, Touch};
use driftgate_model::path;

use super::lexer::Word;
use crate::reduce::touch::touch;

/// A word that stands for more paths than this is taken as unknown.
const MAX_EXPANSIONS: usize = 64;
const MAX_WORD_BYTES: usize = 1024;

#[derive(Clone, Default)]
pub(super) struct Scope {
    folder: Option<String>,
    /// Whether the folder is unknown, as after `cd "$somewhere"`, so that no relative path can be resolved.
    is_lost: bool,
    /// The possible values of each variable. A loop's variable holds all of the loop's values at once.
    variables: BTreeMap<String, Rc<[String]>>,
}

impl Scope {
    pub fn new(folder: Option<&str>) -> Self {
        Self { folder: folder.map(str::to_owned), ..Self::default() }
    }

    pub fn folder(&self) -> Option<&str> {
        self.folder.as_deref()
    }

    pub fn change_folder(&mut self, target: Option<&Word>) {
        let targets = target.map(|target| self.touches(Access::Read, target)).unwrap_or_default();
        self.folder = <[Touch; 1]>::try_from(targets).ok().and_then(|[only]| only.path);
        self.is_lost = self.folder.is_none();
    }

    pub fn set(&mut self, name: &str, words: &[Word]) {
        let values: Option<Vec<Vec<String>>> =
            words.iter().take(MAX_EXPANSIONS + 1).map(|word| self.expand(word)).collect();
        match values
            .map(|values| values.concat())
            .filter(|values| (1..=MAX_EXPANSIONS).contains(&values.len()))
        {
            Some(values) if self.variables.len() < MAX_EXPANSIONS => {
                self.variables.insert(name.to_owned(), values.into())
            }
            _ => self.variables.remove(name),
        };
    }

    /// One touch for each file that the word names, or a single one with no path.
    pub fn touches(&self, access: Access, word: &Word) -> Vec<Touch> {
        let unknown = Touch { access, path: None };
        let resolve = |file: &String| {
            let is_pattern = access != Access::Read && file.contains(['*', '?']);
            if is_pattern || (self.is_lost && !path::is_absolute(file)) {
                unknown.clone()
            } else {
                touch(access, file, self.folder())
            }
        };
        if !word.computed && !word.text.contains('{') {
            return vec![resolve(&word.text)];
        }
        self.expand(word).map_or(vec![unknown.clone()], |files| files.iter().map(resolve).collect())
    }

    fn expand(&self, word: &Word) -> Option<Vec<String>> {
        let mut done = vec![String::new()];
        let text = word.text.replace("$env:USERPROFILE", "$HOME");
        let mut rest = text.as_str();
        while let Some(at) = rest.find(|c| c == '{' || (c == '$' && word.computed)) {
            let (choices, after) = self.choices(&rest[at..])?;
            let joined = done.iter().flat_map(|start| {
                choices.iter().map(move |choice| format!("{start}{}{choice}", &rest[..at]))
            });
            done = joined.take(MAX_EXPANSIONS + 1).collect();
            if done.len() > MAX_EXPANSIONS || done.iter().any(|text| text.len() > MAX_WORD_BYTES) {
                return None;
            }
            rest = after;
        }
        (done.len() == 1 || rest.len() <= MAX_WORD_BYTES)
            .then(|| done.into_iter().map(|start| start + rest).collect())
    }

    /// What the `{a,b}`, `$name` or `${name}` at the start of `text` stands for, and the text after it.
    fn choices<'a>(&self, text: &'a str) -> Option<(Vec<String>, &'a str)> {
        if let Some(list) = text.strip_prefix('{') {
            let (list, after) = list
                .split_once('}')
                .filter(|(list, _)| list.contains(',') && !list.contains(['{', '$']))?;
            return Some((list.split(',').map(str::to_owned).collect(), after));
        }
        let (name, after) = match text.strip_prefix("${") {
            Some(braced) => braced.split_once('}')?,
            None => text[1..].split_at(
                text[1..]
                    .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                    .unwrap_or(text.len() - 1),
            ),
        };
        let values = match name {
            "PWD" => vec![self.folder.clone()?],
            "HOME" => vec!["~".to_owned()],
            _ => self.variables.get(name)?.to_vec(),
        };
        Some((values, after))
    }
}
