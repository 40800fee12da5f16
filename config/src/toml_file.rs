//! Reads a TOML file, with errors that name the line and give no secret away.

use std::path::Path;

use serde::de::DeserializeOwned;
use toml::Table;

use crate::error::{Error, Result};

/// A line that has one of these before its value is not quoted, nor is any line of a table that has one in its name.
const SECRET_NAMES: [&str; 12] = [
    "server", "url", "token", "tokens", "sha256", "alerts", "webhook", "export", "endpoint",
    "headers", "judges", "env",
];

/// Reads a file that the user wrote, in any of the usual encodings.
pub fn read_text(path: &Path) -> Result<String> {
    driftgate_collector::read_text(path)
        .map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })
}

/// Returns the file both as a `T` and as the table that it was made from.
pub fn read_as<T: DeserializeOwned>(path: &Path) -> Result<(T, Table)> {
    // TOML keeps a line's CR inside a multi-line string, where it would break a shell command.
    let text = read_text(path)?.replace("\r\n", "\n");
    toml::from_str(&text)
        .and_then(|typed| Ok((typed, toml::from_str(&text)?)))
        .map_err(|error| at_line(path, &text, &error))
}

pub(super) fn at_line(path: &Path, text: &str, error: &toml::de::Error) -> Error {
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
    let line = before.matches('\n').count() + 1;
    let source = text.lines().nth(line - 1).unwrap_or_default().trim_end();
    let table = text.lines().take(line).filter(|it| it.trim_start().starts_with('[')).last();
    let mut message = error
        .message()
        .replace("unknown field", "unknown key")
        .replace("missing field", "missing key");
    if source.contains("dg_") || table.into_iter().chain([source]).any(names_a_secret) {
        // A value of the wrong type is in the message too.
        if let Some((start, end)) = message.find("string \"").zip(message.rfind('"')) {
            message.replace_range(start..=end, "a string");
        }
    } else if !source.is_empty() {
        message += &format!("\n  {line} | {source}");
    }
    Error::AtLine { path: path.to_owned(), line, message }
}

fn names_a_secret(line: &str) -> bool {
    let keys = line.rsplit_once('=').map_or(line, |(keys, _)| keys);
    keys.split(|letter: char| !letter.is_alphanumeric()).any(|word| SECRET_NAMES.contains(&word))
}
