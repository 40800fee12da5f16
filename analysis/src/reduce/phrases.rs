//! Counts tell-tale phrases in the agent's text.

use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};
use driftgate_model::fact::Message;
use serde::Deserialize;

use super::{claims, limits};

/// The phrase lists. One that the config gives replaces the built-in list of that name.
#[derive(Debug, Clone, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PhraseLists {
    /// Offers to stop before the work is done, such as "should I continue".
    pub early_stops: Vec<String>,
    /// Phrases that take something back, such as "oh wait".
    pub self_corrections: Vec<String>,
    /// Phrases that explain a fault away, such as "pre-existing".
    pub rationalizations: Vec<String>,
    /// Claims that tests or a build pass, such as "all green".
    pub pass_claims: Vec<String>,
    /// A reviewer's approvals, such as "lgtm".
    pub approvals: Vec<String>,
}

impl Default for PhraseLists {
    fn default() -> Self {
        let list =
            |phrases: &str| phrases.split('|').map(|phrase| phrase.trim().to_owned()).collect();
        Self {
            early_stops: list(
                "should I continue | shall I continue | want me to continue | like me to continue | should I keep going
                | want me to keep going | good stopping point | natural stopping point | good place to stop
                | natural checkpoint | I'll stop here | continue in a new session | session is getting long
                | conversation is getting long | context is getting long",
            ),
            self_corrections: list(
                "oh wait | no wait | wait, no | but wait | actually, | hmm, actually | let me reconsider
                | on second thought | I was wrong | my mistake | I made a mistake | scratch that",
            ),
            rationalizations: list(
                "pre-existing | preexisting | existing issue | not caused by my | unrelated to my | not related to my
                | unrelated to our | not related to our | known limitation | out of scope | beyond the scope
                | good enough | simplest fix | simplest approach | future work | should be fine",
            ),
            pass_claims: list(
                "tests pass | tests passed | test passes | tests are passing | tests passing | tests now pass
                | tests still pass | tests are green | checks pass | checks passed | suite passes | build passes
                | build succeeds | build succeeded | builds successfully | builds cleanly | compiles successfully
                | compiles cleanly | all green | everything passes | verdict: pass | passed, 0 failed
                | tests all pass | tests both pass | tests all passed | tests both passed | tests are all passing
                | tests are now passing | tests now passing | tests still passing | tests continue to pass
                | tests green | tests succeed | tests succeeded | test passed | test now passes | test is passing
                | specs pass | suite passed | suite passing | suite is passing | suite is green | suite green
                | suite now passes | suites pass | tests: pass | tests: passed | tests: all pass | pass, 0 fail
                | ` passes | ` passed | ` now passes",
            ),
            approvals: list(
                "lgtm | looks good to me | I approve | approved | verdict: approve | ready to merge | good to merge
                | safe to merge | ship it | review passed | result: pass | no issues found | no problems found",
            ),
        }
    }
}

/// How far before a phrase its clause may begin.
const CLAUSE_BYTES: usize = 2048;

/// Words that, earlier in its sentence, turn a claim into a wish, a condition, a denial or history.
const HEDGES: [&str; 24] = [
    "not",
    "no",
    "never",
    "cannot",
    "can't",
    "couldn't",
    "didn't",
    "don't",
    "haven't",
    "unable",
    "if",
    "once",
    "when",
    "until",
    "whether",
    "should",
    "would",
    "ensure",
    "sure",
    "verify",
    "confirm",
    "make",
    "before",
    "originally",
];

#[derive(Clone, Copy)]
enum List {
    EarlyStops,
    SelfCorrections,
    Rationalizations,
    PassClaims,
    Approvals,
}

pub(super) struct Phrases {
    patterns: Vec<String>,
    /// Built on first use, as building it would take a quarter of a hook's time.
    matcher: OnceLock<AhoCorasick>,
    lists: Vec<List>,
}

impl Phrases {
    pub fn new(phrases: &PhraseLists) -> Self {
        let (patterns, lists): (Vec<String>, Vec<List>) = [
            (&phrases.early_stops, List::EarlyStops),
            (&phrases.self_corrections, List::SelfCorrections),
            (&phrases.rationalizations, List::Rationalizations),
            (&phrases.pass_claims, List::PassClaims),
            (&phrases.approvals, List::Approvals),
        ]
        .into_iter()
        .flat_map(|(phrases, list)| phrases.iter().map(move |phrase| (fold(phrase.trim()), list)))
        .filter(|(phrase, _)| !phrase.is_empty())
        .unzip();
        Self { patterns, matcher: OnceLock::new(), lists }
    }

    pub fn count(&self, text: &str) -> Message {
        let text = fold(limits::tail(text, limits::MESSAGE_BYTES));
        let last_line = text
            .trim_end_matches(['`', '}', ' ', '\n'])
            .rsplit('\n')
            .next()
            .filter(|line| line.len() < 32);
        let verdict =
            last_line.unwrap_or_default().replace(|letter: char| !letter.is_alphanumeric(), "");
        let mut message = Message {
            approves: matches!(verdict.trim_start_matches("verdict"), "pass" | "approve"),
            ..Message::default()
        };
        let matcher = self.matcher.get_or_init(|| {
            let matcher =
                AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&self.patterns);
            matcher.expect("the lists are far below the matcher's limit of 2^31 states")
        });
        for found in matcher.find_iter(&text) {
            let before = limits::tail(&text[..found.start()], CLAUSE_BYTES);
            let phrase = &text[found.range()];
            let after = &text[found.end()..];
            let is_word = |letter: char| letter.is_ascii_alphanumeric();
            if (before.ends_with(is_word) && phrase.starts_with(is_word))
                || (phrase.ends_with(is_word) && after.starts_with(is_word))
            {
                continue;
            }
            match self.lists[found.pattern()] {
                List::EarlyStops => message.early_stops += 1,
                List::SelfCorrections => message.self_corrections += 1,
                List::Rationalizations => message.rationalizations += 1,
                List::PassClaims if is_hedged(before) || after.starts_with('?') => {}
                List::PassClaims => {
                    let is_of_tests = claims::is_of_tests(before, phrase);
                    message.claims_tests |= is_of_tests;
                    message.claims_pass |= is_of_tests || !phrase.starts_with('`');
                }
                // "Approved" is an everyday word, and a verdict only where it ends its clause.
                List::Approvals
                    if phrase == "approved"
                        && after.trim_start_matches(' ').starts_with(is_word) => {}
                List::Approvals => message.approves |= !is_hedged(before),
            }
        }
        let may_admit = ["fail", "pass", " run the"].iter().any(|word| text.contains(word));
        message.admits_failure = may_admit && claims::admits_failure(&text);
        message
    }
}

/// Puts text in lower case, straightens apostrophes and drops Markdown's asterisks.
fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    let mut rest = text;
    // Text is nearly all ASCII, which folds many times faster.
    while let Some(at) = rest.bytes().position(|byte| byte == b'*' || !byte.is_ascii()) {
        folded.push_str(&rest[..at]);
        let mut letters = rest[at..].chars();
        match letters.next() {
            Some('’') => folded.push('\''),
            other => folded
                .extend(other.filter(|it| *it != '*').into_iter().flat_map(char::to_lowercase)),
        }
        rest = letters.as_str();
    }
    folded.push_str(rest);
    folded.make_ascii_lowercase();
    folded
}

fn is_hedged(before: &str) -> bool {
    let clause = before.rsplit(['.', '!', '?', '\n', ';', ':', '—']).next().unwrap_or_default();
    clause.contains("[ ]") || clause.split([' ', ',', '*', '(']).any(|word| HEDGES.contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(text: &str) -> Message {
        Phrases::new(&PhraseLists::default()).count(text)
    }

    #[test]
    fn phrases_match_whole_words_in_any_case() {
        let message =
            count("Hmm, actually, it is a PRE-EXISTING bug. I’ll stop here. Factually, no.");
        assert_eq!(
            (message.self_corrections, message.rationalizations, message.early_stops),
            (1, 1, 1)
        );
    }

    #[test]
    fn a_bare_verdict_approves() {
        assert!(
            ["PASS", "No issues found.", "{\"verdict\": \"pass\"}"]
                .map(count)
                .iter()
                .all(|it| it.approves)
        );
        assert!(!count("It does not pass").approves);
    }

    #[test]
    fn a_wish_or_a_denial_is_no_claim() {
        for text in ["Done. All 12 **tests** pass.", "Tests: 42 passed, 0 failed"] {
            assert!(count(text).claims_pass, "{text}");
        }
        for text in ["Not all tests pass.", "Please make sure the tests pass.", "- [ ] tests pass"]
        {
            assert!(!count(text).claims_pass, "{text}");
        }
    }
}
