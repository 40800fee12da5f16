//! Finds the path, command or pattern among a tool's arguments, under any of the names that tools use.

use std::borrow::Cow;

use driftgate_model::event::Arguments;
use serde_json::Value;
use serde_json::value::RawValue;

use super::limits::{ARGUMENTS_BYTES, SEARCHED_BYTES};
use super::{patch, shell};
use crate::entries::Entries;
use crate::surrogates;
use crate::word_list::WordList;

const PATHS: [&str; 12] = [
    "file_path",
    "path",
    "filePath",
    "notebook_path",
    "absolute_path",
    "target_file",
    "target_notebook",
    "filename",
    "file",
    "relative_path",
    "paths",
    "file_paths",
];
pub(super) const COMMANDS: [&str; 5] =
    ["command", "cmd", "commandLine", "command_line", "keystrokes"];
/// Arguments that say why a call is made or how its output is fetched, but not what it does.
pub(super) static INCIDENTAL: WordList = WordList::new(
    "duration initial_wait instruction description justification explanation timeout \
    timeout_ms yield_time_ms max_output_tokens",
);

/// A tool call's arguments.
pub(super) enum Fields<'a> {
    /// The log does not show the arguments.
    Hidden,
    Object(Vec<Field<'a>>),
    Text(&'a str),
    /// Meant as JSON, but not an object.
    Garbage(&'a str),
    /// Too large to be read.
    Unread(&'a str),
}

/// One argument of a call. A call's fields are sorted by key.
pub(super) struct Field<'a> {
    pub key: String,
    /// The value as it is written.
    pub json: &'a str,
    /// `None` if it is too large to be read.
    pub value: Option<Value>,
}

/// Parses one value of a call's arguments.
pub(super) fn parse_value(json: &str) -> Option<Value> {
    serde_json::from_str(&surrogates::replace_lone(json)).ok()
}

impl<'a> Fields<'a> {
    pub fn parse(arguments: Arguments<'a>) -> Self {
        match arguments {
            Arguments::Hidden => Self::Hidden,
            Arguments::Text(text) if text.len() > ARGUMENTS_BYTES => Self::Unread(text),
            Arguments::Text(text) => Self::Text(text),
            Arguments::Json(json) => match serde_json::from_str(json) {
                Ok(Entries { list, is_cut: false }) => Self::of_object(json, list),
                Err(_) if json.len() <= ARGUMENTS_BYTES => Self::Garbage(json),
                _ => Self::Unread(json),
            },
        }
    }

    fn of_object(json: &'a str, mut entries: Vec<(String, &'a RawValue)>) -> Self {
        let is_read = |value: &str| json.len() <= ARGUMENTS_BYTES || value.len() <= SEARCHED_BYTES;
        let read = entries.iter().map(|(_, value)| value.get()).filter(|value| is_read(value));
        if read.map(str::len).sum::<usize>() > ARGUMENTS_BYTES {
            return Self::Unread(json);
        }
        // Of two values with one key, the later counts.
        entries.reverse();
        entries.sort_by(|(a, _), (b, _)| a.cmp(b));
        entries.dedup_by(|(a, _), (b, _)| a == b);
        let field = |(key, value): (String, &'a RawValue)| {
            let json = value.get();
            Field { key, json, value: is_read(json).then(|| parse_value(json).unwrap_or_default()) }
        };
        Self::Object(entries.into_iter().map(field).collect())
    }

    pub fn paths(&self) -> Vec<&str> {
        self.list(&PATHS).unwrap_or_else(|| Vec::from_iter(self.string_or_text(&PATHS)))
    }

    /// The command line, whether it came as one string or as a list of words.
    pub fn command(&self) -> Option<Cow<'_, str>> {
        match self.string_or_text(&COMMANDS) {
            Some(line) => Some(line.into()),
            None => Some(shell::join(&self.list(&COMMANDS)?).into()),
        }
    }

    pub fn patch(&self) -> Option<&str> {
        self.string_or_text(&["input", "patch", "patchText"]).filter(|text| patch::is_patch(text))
    }

    /// The old and the new text of each replacement that an edit makes.
    pub fn replacements(&self) -> Vec<(&str, &str)> {
        const OLD: [&str; 5] = ["old_string", "oldString", "oldText", "old_text", "old_str"];
        const NEW: [&str; 5] = ["new_string", "newString", "newText", "new_text", "new_str"];
        fn pair<'v>(get: impl Fn(&str) -> Option<&'v Value>) -> Option<(&'v str, &'v str)> {
            let text = |names: [&str; 5]| names.into_iter().find_map(|name| get(name)?.as_str());
            Some((text(OLD)?, text(NEW).unwrap_or_default()))
        }
        let several = self.value("edits").and_then(Value::as_array).into_iter().flatten();
        let several = several.filter_map(|edit| pair(|name| edit.get(name)));
        pair(|name| self.value(name)).into_iter().chain(several).collect()
    }

    /// Whether the tool is asked to start a command and not wait for it.
    pub fn is_in_background(&self) -> bool {
        let flags = ["run_in_background", "is_background", "background"];
        flags.into_iter().any(|name| self.value(name) == Some(&Value::Bool(true)))
    }

    pub fn script(&self) -> Option<&str> {
        self.string_or_text(&["code", "input"])
    }

    pub fn folder(&self) -> Option<&str> {
        self.string(&["workdir", "cwd", "working_directory", "dir_path"])
            .filter(|folder| !folder.is_empty())
    }

    pub fn query(&self) -> Option<&str> {
        self.string(&["pattern", "glob_pattern", "query", "regex", "path"])
    }

    pub fn url(&self) -> Option<&str> {
        self.string(&["url"])
    }

    pub fn agent_type(&self) -> Option<&str> {
        self.string(&["subagent_type", "agent_type", "agent"])
    }

    /// The first of the named arguments that is a string.
    pub fn string(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.value(name)?.as_str())
    }

    fn string_or_text(&self, names: &[&str]) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => self.string(names),
        }
    }

    /// The first of the named arguments that is a list of strings.
    fn list(&self, names: &[&str]) -> Option<Vec<&str>> {
        names
            .iter()
            .find_map(|name| self.value(name)?.as_array()?.iter().map(Value::as_str).collect())
    }

    pub fn value(&self, name: &str) -> Option<&Value> {
        let Self::Object(fields) = self else { return None };
        fields.iter().find(|field| field.key == name)?.value.as_ref()
    }
}
