//! Finds the path, command or pattern among a tool's arguments, under any of the names that tools use.

use std::collections::BTreeMap;

use driftgate_json::Raw;
use driftgate_model::event::Arguments;

use super::{patch, shell};

const PATHS: [&str; 11] = [
    "file_path",
    "path",
    "filePath",
    "notebook_path",
    "absolute_path",
    "target_file",
    "filename",
    "file",
    "relative_path",
    "paths",
    "file_paths",
];
pub(super) const COMMANDS: [&str; 5] =
    ["command", "cmd", "commandLine", "command_line", "keystrokes"];
/// Arguments that say why a call is made or how its output is fetched, but not what it does.
pub(super) const ASIDES: [&str; 10] = [
    "duration",
    "initial_wait",
    "instruction",
    "description",
    "justification",
    "explanation",
    "timeout",
    "timeout_ms",
    "yield_time_ms",
    "max_output_tokens",
];

pub(super) enum Fields<'a> {
    Hidden,
    Object(BTreeMap<String, Raw<'a>>),
    Text(&'a str),
    /// Meant as JSON, but not an object.
    Garbage(&'a str),
}

impl<'a> Fields<'a> {
    pub fn parse(arguments: Arguments<'a>) -> Self {
        match arguments {
            Arguments::Hidden => Self::Hidden,
            Arguments::Text(text) => Self::Text(text),
            Arguments::Json(json) => {
                driftgate_json::from_str(json).map_or(Self::Garbage(json), Self::Object)
            }
        }
    }

    pub fn paths(&self) -> Vec<String> {
        self.list(&PATHS).or_else(|| Some(vec![self.string_or_text(&PATHS)?])).unwrap_or_default()
    }

    /// The command line, whether it came as one string or as a list of words.
    pub fn command(&self) -> Option<String> {
        self.string_or_text(&COMMANDS).or_else(|| Some(shell::join(&self.list(&COMMANDS)?)))
    }

    pub fn patch(&self) -> Option<String> {
        self.string_or_text(&["input", "patch", "patchText"]).filter(|text| patch::is_patch(text))
    }

    pub fn script(&self) -> Option<String> {
        self.string_or_text(&["code", "input"])
    }

    pub fn folder(&self) -> Option<String> {
        self.string(&["workdir", "cwd", "working_directory", "dir_path"])
            .filter(|folder| !folder.is_empty())
    }

    pub fn query(&self) -> Option<String> {
        self.string(&["pattern", "query", "regex", "path"])
    }

    pub fn url(&self) -> Option<String> {
        self.string(&["url"])
    }

    pub fn agent_type(&self) -> Option<String> {
        self.string(&["subagent_type", "agent_type", "agent"])
    }

    pub fn string(&self, names: &[&str]) -> Option<String> {
        self.values(names).find_map(|json| driftgate_json::from_str(json).ok())
    }

    fn string_or_text(&self, names: &[&str]) -> Option<String> {
        match self {
            Self::Text(text) => Some((*text).to_owned()),
            _ => self.string(names),
        }
    }

    fn list(&self, names: &[&str]) -> Option<Vec<String>> {
        self.values(names)
            .filter(|json| json.starts_with('['))
            .find_map(|json| driftgate_json::from_str(json).ok())
    }

    fn values(&self, names: &[&str]) -> impl Iterator<Item = &'a str> {
        names.iter().filter_map(move |name| match self {
            // A call has few arguments, and most names are none of them.
            Self::Object(fields) => {
                fields.iter().find(|(key, _)| key == name).map(|(_, value)| value.get())
            }
            _ => None,
        })
    }
}
