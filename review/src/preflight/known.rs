//! Recognises a known error, even after its line or its file has moved.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use driftgate_collector::diagnostics::Diagnostic;
use driftgate_model::Digest;
use regex::Regex;
use serde::{Deserialize, Serialize};

/// An error in a snapshot. It is stored as JSON, so its fields never change their meaning.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Known {
    file: Option<String>,
    message: Digest,
    /// The digest of the source line that the error points to, if that line could be read.
    source: Option<Digest>,
}

pub(super) fn of(errors: &[Diagnostic], folder: &Path) -> Vec<Known> {
    static PLACES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\blines? \d+|:\d+|\(\d+,\d+\)").expect("a valid pattern"));
    let mut files = HashMap::<&String, Vec<Digest>>::new();
    let lines = |file: &str| {
        let text = Some(folder.join(file))
            .filter(|path| path.is_file())
            .and_then(|path| std::fs::read(path).ok())
            .unwrap_or_default();
        text.split(|byte| *byte == b'\n').map(|line| Digest::of(line.trim_ascii())).collect()
    };
    let known = errors.iter().map(|error| Known {
        file: error.file.clone(),
        message: Digest::of(&*PLACES.replace_all(&error.message, "")),
        source: error.file.as_ref().zip(error.line).and_then(|(file, line)| {
            files
                .entry(file)
                .or_insert_with(|| lines(file))
                .get((line as usize).checked_sub(1)?)
                .copied()
        }),
    });
    known.collect()
}

/// The errors that are new. Each known error cancels at most one with the same message: preferably on the same source
/// line, or else anywhere in the same file, or else on the same source line in a file that has moved.
pub(super) fn lacks(known: &[Known], errors: &[Diagnostic], folder: &Path) -> Vec<Diagnostic> {
    let mut news: Vec<(&Diagnostic, Known)> = errors.iter().zip(of(errors, folder)).collect();
    let mut spare = known.to_vec();
    let mut excuse = |spare: Vec<Known>, likeness: fn(Known) -> Known| {
        let mut alike = HashMap::<Known, Vec<Known>>::new();
        spare
            .into_iter()
            .for_each(|known| alike.entry(likeness(known.clone())).or_default().push(known));
        news.retain(|(_, own)| alike.get_mut(&likeness(own.clone())).and_then(Vec::pop).is_none());
        alike.into_values().flatten().collect::<Vec<Known>>()
    };
    spare = excuse(spare, |known| known);
    spare = excuse(spare, |known| Known { source: None, ..known });
    spare.retain(|known| {
        known.source.is_some()
            && known.file.as_ref().is_some_and(|file| !folder.join(file).exists())
    });
    excuse(spare, |known| Known { file: None, ..known });
    news.into_iter().map(|(error, _)| error.clone()).collect()
}
