//! Questions on whether the change does what the task asks, in the task's own words.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use driftgate_api::Result;
use driftgate_api::writes::Input;

use super::question::{Family::Spec, MAX_PLACES, Place};
use super::select::{Draft, Rank, Rule};
use crate::change::{Change, Repository};
use crate::{paths, words};

const REQUIREMENT: Rule = Rule { family: Spec, name: "requirement", rank: Rank::Usual };
const UNMATCHED: Rule = Rule { family: Spec, name: "unmatched-requirement", rank: Rank::Suspect };
const MAX_CHARS: usize = 300;
/// A requirement is matched against this many changed lines at a time.
const WINDOW: usize = 8;

/// A task's checklist items, and its sentences that say must or should.
pub(super) struct Requirements {
    file: String,
    /// Each with its line.
    all: Vec<(u32, String)>,
}

impl Requirements {
    /// If the change edits the task's file, the version from before the change counts.
    pub fn read(path: &Path, change: &Change, repository: Option<&Repository>) -> Result<Self> {
        let Input { name, text } = Input::read(path)?;
        let file = repository.and_then(|repository| repository.path_of(path)).unwrap_or(name);
        let edited = change.file(&file).filter(|it| it.old_path.is_some() && it.is_whole);
        let all = requirements(&edited.map_or(text, |file| file.old_text()));
        if all.is_empty() {
            tracing::warn!(
                "{file} has no checklist item and no sentence with must or should, so it gives no question"
            );
        }
        Ok(Self { file, all })
    }

    pub fn mint(&self, change: &Change) -> Vec<Draft> {
        // The stems of each window of changed lines, with those of its file's path.
        let mut windows: Vec<(Place, BTreeSet<String>, bool)> = Vec::new();
        for file in change.files.iter().filter(|file| file.path != self.file) {
            let rows = Vec::from_iter(file.changed_text());
            let is_code = paths::is_product(&file.path);
            for window in
                rows.chunk_by(|a, b| b.line <= a.line + 2).flat_map(|run| run.chunks(WINDOW))
            {
                let text = String::from_iter(window.iter().flat_map(|row| [&row.text, " "]));
                let place = Place::new(&file.path, window[0].line);
                windows.push((place, words::stems(&(text + &file.path)), is_code));
            }
        }
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        windows
            .iter()
            .flat_map(|(_, stems, _)| stems)
            .for_each(|stem| *counts.entry(stem).or_default() += 1);

        let ask = |(line, text): &(u32, String)| {
            let stems = words::stems(text);
            // A word that few changed lines have says more of where a requirement is met.
            let weight = |stem: &String| (1.0 + windows.len() as f64 / counts[&**stem] as f64).ln();
            let mut scored = Vec::from_iter(windows.iter().map(|(place, own, is_code)| {
                let score: f64 = own.intersection(&stems).map(weight).sum();
                (if *is_code { score } else { score / 2.0 }, !is_code, place)
            }));
            scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            let (best, _, place) = *scored.first()?;
            let task = Place::new(&self.file, *line);
            if best <= 0.0 {
                return Some(UNMATCHED.ask(place.clone(), vec![task], |at| {
                    format!("The task says at {at}: \"{text}\" No changed line has any of its words. Is it done at all?")
                }));
            }
            let mut files = BTreeSet::from([&place.file]);
            let more = scored.iter().filter(|it| it.0 > best / 2.0 && files.insert(&it.2.file));
            let mut draft = REQUIREMENT.ask(place.clone(), vec![task], |at| {
                format!("The task says at {at}: \"{text}\" Does the change do that, in full?")
            });
            draft.others.extend(more.take(MAX_PLACES - 1).map(|it| it.2.clone()));
            Some(draft)
        };
        self.all.iter().filter_map(ask).collect()
    }
}

fn requirements(text: &str) -> Vec<(u32, String)> {
    // A block is a paragraph or an item of a list: each of its words with its line, and whether it has a checkbox.
    let mut blocks: Vec<(Vec<(u32, &str)>, bool)> = Vec::new();
    let (mut is_in_code, mut is_open) = (false, false);
    for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r')).map(str::trim)) {
        is_in_code ^= line.starts_with("```");
        if is_in_code || line.is_empty() || line.starts_with("```") {
            is_open = false;
            continue;
        }
        let unnumbered = line.trim_start_matches(|it: char| it.is_ascii_digit());
        let bullets: &[&str] =
            if unnumbered == line { &["- ", "* ", "+ ", "• "] } else { &[". ", ") "] };
        let item = bullets.iter().find_map(|bullet| unnumbered.strip_prefix(bullet));
        let own = item.unwrap_or(line).trim_start_matches(['#', '>', ' ']);
        let ticked =
            ["[ ]", "[x]", "[X]", "[]"].iter().find_map(|checkbox| own.strip_prefix(checkbox));
        let words = ticked.unwrap_or(own).split_whitespace().map(|word| (number, word));
        match blocks.last_mut() {
            Some((block, _)) if is_open && item.is_none() && ticked.is_none() => {
                block.extend(words)
            }
            _ => blocks.push((words.collect(), ticked.is_some())),
        }
        is_open = !line.starts_with('#');
    }
    let mut all = Vec::new();
    for (block, has_checkbox) in blocks {
        let ends_sentence = |(_, word): &(u32, &str)| {
            !has_checkbox
                && word.ends_with(['.', '!', '?'])
                && !words::is_in("e.g. i.e. vs. cf. approx.", word.trim_start_matches('('))
        };
        for sentence in block.split_inclusive(ends_sentence) {
            let text = Vec::from_iter(sentence.iter().map(|(_, word)| *word)).join(" ");
            let is_demand = words::split(&text)
                .iter()
                .any(|word| words::is_in("must mustn should shouldn shall", word));
            all.extend(
                (has_checkbox || is_demand).then(|| (sentence[0].0, format!("{text:.MAX_CHARS$}"))),
            );
        }
    }
    all
}

#[cfg(test)]
mod tests {
    #[test]
    fn checklist_items_and_demands_are_found_across_wrapped_lines_and_outside_code() {
        let text = "# Uploads\nSome history. Large files\nMUST be refused, e.g. films. So must logs.\n\n- [ ] Log each\n  refusal\n- a plain item\n2) It shouldn't retry\n```\nassert must\n```\n";
        let found = super::requirements(text);
        let found = Vec::from_iter(found.iter().map(|(line, text)| (*line, &**text)));
        assert_eq!(
            found,
            [
                (2, "Large files MUST be refused, e.g. films."),
                (3, "So must logs."),
                (5, "Log each refusal"),
                (8, "It shouldn't retry")
            ]
        );
    }
}
