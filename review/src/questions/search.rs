//! Picks the files of a repository that are worth parsing, by a search of their text.
//!
//! To parse every file of a large repository would take too long. So each wanted word gets the files
//! that are likeliest to mean it, up to a limit on the bytes of them all.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use aho_corasick::AhoCorasick;
use driftgate_api::{Error, Result};

use crate::change::{Change, Repository};
use crate::paths::{folder, is_test, nearness};
use crate::syntax::Language;
use crate::words;

const MAX_PARSED_BYTES: usize = 3 << 20;
const MAX_FILE_BYTES: usize = 300_000;
const MAX_FILES_PER_WORD: usize = 24;
/// Files are read and searched this many at a time.
const BATCH: usize = 1000;
const FOREIGN_FOLDERS: &str = "node_modules vendor third_party dist site-packages";

/// A word to look for, on behalf of a changed file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Wanted<'a> {
    pub goal: Goal,
    pub word: &'a str,
    pub home: &'a str,
    /// The module or the type that a real user of the word is likely to name too.
    pub hint: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Goal {
    /// The uses of a changed symbol.
    Uses,
    /// The copies of a changed constant's value.
    Copies,
    /// The definition of a function that a new line calls.
    Definition,
    /// A constant whose value a new line spells out.
    Constant,
}

#[derive(Default)]
pub(super) struct Picked {
    /// The text of the files to parse.
    pub texts: BTreeMap<String, String>,
    /// For each wanted word, how many unchanged files seem to define it.
    pub definitions: BTreeMap<String, usize>,
    /// How many files have a changed name or value, and were not picked.
    pub left_out: usize,
}

/// For one word, the files that have it by their index, and whether each seems to define it.
type Hits = BTreeMap<usize, bool>;

pub(super) fn pick(
    repository: &Repository,
    change: &Change,
    wanted: &BTreeSet<Wanted<'_>>,
) -> Result<Picked> {
    let is_candidate = |(path, size): &(&str, usize)| {
        Language::of(path).is_some()
            && *size <= MAX_FILE_BYTES
            && change.file(path).is_none()
            && !path.split('/').any(|folder| words::is_in(FOREIGN_FOLDERS, folder))
    };
    let files = Vec::from_iter(repository.files().filter(is_candidate));
    let hits = find(repository, &files, wanted)?;
    let ranked = Vec::from_iter(wanted.iter().map(|wanted| rank(wanted, &files, &hits)));

    let (mut picked, mut bytes) = (BTreeSet::new(), 0);
    for round in 0..MAX_FILES_PER_WORD {
        for file in ranked.iter().filter_map(|ranked| ranked.get(round)) {
            if bytes + files[*file].1 <= MAX_PARSED_BYTES && picked.insert(*file) {
                bytes += files[*file].1;
            }
        }
    }
    let using = wanted.iter().zip(&ranked).filter(|(wanted, _)| wanted.goal <= Goal::Copies);
    let using = BTreeSet::from_iter(using.flat_map(|(_, ranked)| ranked.iter().copied()));
    let count =
        |(word, hits): (&&str, &Hits)| (word.to_string(), hits.values().filter(|it| **it).count());
    Ok(Picked {
        texts: repository.read(picked.iter().map(|file| files[*file].0))?,
        definitions: hits.iter().map(count).collect(),
        left_out: using.difference(&picked).count(),
    })
}

fn find<'a>(
    repository: &Repository,
    files: &[(&str, usize)],
    wanted: &BTreeSet<Wanted<'a>>,
) -> Result<BTreeMap<&'a str, Hits>> {
    let all = wanted.iter().flat_map(|wanted| [wanted.word, wanted.hint]);
    let all = Vec::from_iter(BTreeSet::from_iter(all.filter(|word| !word.is_empty())));
    let searcher = AhoCorasick::new(&all).map_err(|error| Error::Invalid(error.to_string()))?;
    let mut hits = vec![Hits::new(); all.len()];
    for (batch, own) in files.chunks(BATCH).enumerate().filter(|_| !all.is_empty()) {
        let texts = repository.read(own.iter().map(|(path, _)| *path))?;
        for (at, text) in texts.values().enumerate() {
            for found in searcher.find_overlapping_iter(text) {
                if words::is_whole(text, found.start(), found.end()) {
                    *hits[found.pattern()].entry(batch * BATCH + at).or_default() |=
                        seems_defined(&text[..found.start()], &text[found.end()..]);
                }
            }
        }
    }
    Ok(all.into_iter().zip(hits).collect())
}

/// Whether the text around a word is that of a definition, or of a constant's value, in any of the languages.
fn seems_defined(before: &str, after: &str) -> bool {
    let before = before.trim_end_matches([' ', '\t']);
    let keyword = &before[before.trim_end_matches(words::is_letter).len()..];
    let opens_body =
        || after.starts_with('(') && after.lines().next().is_some_and(|it| it.ends_with('{'));
    matches!(keyword, "def" | "fn" | "func" | "function" | "class" | "struct" | "async" | "static")
        || before.strip_suffix(['"', '\'']).is_some_and(|rest| rest.ends_with("= "))
        || before.ends_with("export const")
        || before.ends_with("\nconst")
        || before.ends_with("pub const")
        || ((before.is_empty() || before.ends_with('\n')) && after.starts_with(" = "))
        || (before.ends_with(['\n', ')']) && opens_body())
}

/// The files that may serve a goal, the likeliest first.
fn rank(wanted: &Wanted<'_>, files: &[(&str, usize)], hits: &BTreeMap<&str, Hits>) -> Vec<usize> {
    let Wanted { goal, word, home, hint } = *wanted;
    let fits = |(file, is_defined): &(&usize, &bool)| match goal {
        Goal::Copies => true,
        _ if Language::of(files[**file].0) != Language::of(home) => false,
        Goal::Uses => true,
        Goal::Definition | Goal::Constant => **is_defined,
    };
    let mut ranked =
        Vec::from_iter(hits.get(word).into_iter().flatten().filter(fits).map(|it| *it.0));
    ranked.sort_by_cached_key(|file| {
        let path = files[*file].0;
        let has_hint = hits.get(hint).is_some_and(|hits| hits.contains_key(file));
        let is_beside = folder(path) == folder(home);
        (!has_hint && !is_beside, is_test(path), Reverse(nearness(path, home)))
    });
    if goal > Goal::Copies {
        ranked.truncate(3);
    }
    ranked
}
