//! Masks secrets by regular expression in free text that no allow-list fits: tool and span names, and a judge's reason.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::secrets::MASK;

const KEPT_CHARS: usize = 160;
/// More text is masked than is kept, so that truncation cannot cut off the part that identifies a secret.
const SCANNED_CHARS: usize = 2 * KEPT_CHARS;
const MAX_SPAN_WORDS: usize = 3;

/// Each pattern's group, where it has one, is the label that stays in front of the mask.
const PATTERNS: [&str; 12] = [
    r#"((?-u:\b)(?:echo|printf) +)(?: *(?:"[^"]*(?:"|$)|'[^']*(?:'|$)|[^ "'|;&<>]))+"#,
    r#"(https?://[^\s"'?@]+\?|hooks\.slack\.com/|/api/webhooks/)[^\s"']+"#,
    r#"(?-u:(\b[A-Z_]*(?:KEY|PASS|PW)=|\bpass:))(?:"[^"]*"?|'[^']*'?|[^\s"';&|]+)"#,
    r#"(secrets? (?:set|put|create) \S+ |redis-cli[^|;&]*? -a )[^|;&]*[^\s|;&]"#,
    r#"(?i-u:((?:authorization|cookie)["']?\s*[:=]\s*))[^"'\n]+"#,
    r#"(?i-u:((?:secret|token|passw(?:or)?d|passphrase|pwd|_pass|credential|[_-]key|apikey|auth)s?(?:[_-]\w+)?\\?["']?(?:\s*=\s*|:\s*)))(?:\\?"[^"]*"?|'[^']*'?|[^\s"'&;|=][^\s"'&;|]*)"#,
    r#"(?i-u:((?:--[\w-]*(?:secret|token|password|passwd|key|auth)|bearer|\w+_(?:secret|token|password|key)|sshpass -p|login\b[\w ./:-]* -p)\s+))(?:"[^"]*"?|'[^']*'?|[^\s"'-][^\s"']*)"#,
    r#"(://)[^/\s"']+@"#,
    r#"(\s(?:-u|--user)[ =]["']?[^\s:"']+:)[^\s"']+"#,
    r#"((?:mysql|mariadb)[^|;&]*? -p)\S+"#,
    r"(?-u:\b(?:sk-|[spr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|whsec_|npm_|pypi-|AKIA|ASIA|AIza|eyJ)[\w.-]{12,})",
    r"-----BEGIN .*",
];

/// Masks and truncates the name of a tool, a subagent or a span, since a model may write any text as a name.
pub(super) fn name(text: &str) -> String {
    let text = text.trim();
    // Fast path: most tools' names are one short word, which none of the `PATTERNS` can match.
    if text.len() < 15 && text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_') {
        return text.to_owned();
    }
    let line = text.lines().next().unwrap_or_default();
    let scanned = first_chars(line, SCANNED_CHARS);
    let masked = mask_known(scanned);
    cut(&mask_random_words(&masked), scanned.len() < text.len())
}

/// Like [`name`], but also cuts off arguments, as a model may write a whole call where a tool's name belongs.
pub(super) fn tool_name(text: &str) -> String {
    match text.find(['(', '{', '<', '=', '"', '\'']) {
        Some(end) => cut(&name(&text[..end]), true),
        None => name(text),
    }
}

/// Truncates a line to [`KEPT_CHARS`], and appends `…` if it is cut here or `was_cut` earlier.
pub(super) fn cut(line: &str, was_cut: bool) -> String {
    let kept = first_chars(line, KEPT_CHARS);
    if kept.len() == line.len() && !was_cut {
        return line.to_owned();
    }
    // Drop a trailing part of a `***` mask, which would look like real text.
    let kept = if kept.len() < line.len() { kept.trim_end_matches('*') } else { kept };
    format!("{} …", kept.trim_end())
}

fn mask_known(text: &str) -> Cow<'_, str> {
    static SECRETS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&PATTERNS.join("|")).expect("valid patterns"));
    if !SECRETS.is_match(text) {
        return text.into();
    }
    SECRETS.replace_all(text, |found: &Captures<'_>| {
        let label = found.iter().skip(1).flatten().next().map_or("", |label| label.as_str());
        format!("{label}{MASK}{}", if label == "://" { "@" } else { "" })
    })
}

/// Masks the secrets in a judge's reason, which may quote the code that it saw, and bounds its length.
pub fn reason(text: &str) -> String {
    let text = text.split_whitespace().take(2 * SCANNED_CHARS).collect::<Vec<_>>().join(" ");
    let masked = mask_known(first_chars(&text, 2 * SCANNED_CHARS));
    first_chars(&mask_random_words(&masked), SCANNED_CHARS).to_owned()
}

/// Some frameworks name a span after its prompt, so only its first words are kept.
pub(super) fn span_name(mut name: String) -> String {
    if let Some((end, _)) = name.match_indices(char::is_whitespace).nth(MAX_SPAN_WORDS - 1) {
        name.replace_range(end.., " …");
    }
    let is_plain = |word: &str| {
        word.len() < 16
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    if name.split([' ', '.']).all(is_plain) { name } else { self::name(&name) }
}

/// Masks long runs of mixed letters and digits, which may be keys in an unknown format. This masks commit ids too.
fn mask_random_words(text: &str) -> Cow<'_, str> {
    let mut runs =
        text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && !matches!(byte, b'+' | b'/'));
    if runs.all(|run| run.len() < 24) {
        return text.into();
    }
    let is_random =
        |word: &&str| word.len() >= 24 && word.bytes().filter(u8::is_ascii_digit).count() >= 3;
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '+');
    // An AWS secret is 40 characters of base64, and its slashes make it look like a path.
    let is_aws = |word: &&str| {
        word.len() == 40
            && !word.starts_with('/')
            && word.bytes().filter(u8::is_ascii_uppercase).count() >= 8
    };
    let with_slashes =
        text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"+/".contains(letter));
    with_slashes
        .filter(is_aws)
        .chain(words.filter(is_random))
        .fold(Cow::Borrowed(text), |text, word| Cow::Owned(text.replace(word, MASK)))
}

fn first_chars(text: &str, count: usize) -> &str {
    if text.len() <= count {
        return text;
    }
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked() {
        for (text, kept) in [
            ("it sets DB_PASSWORD='two words' here", "it sets DB_PASSWORD=*** here"),
            ("'Authorization: Basic aGk=' is sent", "'Authorization: ***' is sent"),
            ("see postgres://ada:hun@ter2@db/app", "see postgres://***@db/app"),
            ("use sk-abcdefghijklmnopqrstu", "use ***"),
            ("use AbCdEfGh1JkLm/NoPqRsT/uVwXyZaBcDeFgHiJkL", "use ***"),
            ("login 9f8e7d6c5b4a39281706f5e4d3c2b1a0", "login ***"),
        ] {
            assert_eq!(reason(text), kept);
        }
    }

    #[test]
    fn only_a_bounded_first_line_of_a_name_is_kept() {
        assert_eq!(name("bash\nthe body"), "bash …");
        assert_eq!(tool_name("Bash(login swordfish)"), "Bash …");
        assert_eq!(name(&"é".repeat(500)).chars().count(), KEPT_CHARS + 2);
    }
}
