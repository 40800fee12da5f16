//! Splits names and prose into words, so that the two can be compared.

use std::collections::BTreeSet;

/// The words that make a name that of a limit.
const LIMITS: &str =
    "max maximum min minimum limit limits cap quota threshold timeout ttl deadline budget";
/// The words that say nothing of which code is meant.
const PLAIN: &str = "a all also an and any are as at be by can do does each else for from has have if in \
    into is it its may must never new no not of on only or our shall should so than that the then there \
    they this to too use we when which will with without you const def fn func function let pub return self var";

pub(crate) fn is_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '$'
}

pub(crate) fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter| !is_letter(letter)).filter(|word| !word.is_empty())
}

/// Whether `word` stands in `text`, and not only as a part of a longer name.
pub(crate) fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| is_whole(text, at, at + word.len()))
}

pub(crate) fn is_whole(text: &str, start: usize, end: usize) -> bool {
    !text[..start].ends_with(is_letter) && !text[end..].starts_with(is_letter)
}

/// The words of a text in lower case. `maxRetries`, `MAX_RETRIES` and "max retries" give the same.
pub(crate) fn split(text: &str) -> Vec<String> {
    let letters = Vec::from_iter(text.chars());
    let mut words = vec![String::new()];
    for (at, letter) in letters.iter().enumerate() {
        let follows_lower = at > 0 && letters[at - 1].is_lowercase();
        let leads_lower = letters.get(at + 1).is_some_and(|next| next.is_lowercase());
        if !letter.is_alphanumeric() || (letter.is_uppercase() && (follows_lower || leads_lower)) {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| letter.is_alphanumeric()) {
            word.extend(letter.to_lowercase());
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

pub(crate) fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

pub(crate) fn is_limit(name: &str) -> bool {
    split(name).iter().any(|word| is_in(LIMITS, word))
}

/// The stems of the words that carry a text's meaning. "Retries" and "retry" give the same.
pub(crate) fn stems(text: &str) -> BTreeSet<String> {
    let stem = |word: String| {
        let shorter = |ending| word.strip_suffix(ending).filter(|stem| stem.len() > 2);
        let endings = ["ies", "ied", "ing", "ed", "es", "s", "e", "y"];
        endings.into_iter().find_map(shorter).unwrap_or(&word).to_owned()
    };
    split(text).into_iter().filter(|word| word.len() > 1 && !is_in(PLAIN, word)).map(stem).collect()
}
