//! Recognises paths, names, flags and patterns by their form, to tell them from arbitrary text that may be a secret.

use super::secrets::{self, MASK};
use super::vocabulary;

const MAX_PATTERN_WORDS: usize = 6;

fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric()).filter(|run| !run.is_empty())
}

fn has_only(text: &str, signs: &str) -> bool {
    text.chars().all(|letter| letter.is_alphanumeric() || signs.contains(letter))
}

/// Whether the text is made of words, small numbers and abbreviations such as `v2`, as names in code are.
pub(super) fn is_wordy(text: &str) -> bool {
    let is_word = |run: &str| match run.bytes().filter(u8::is_ascii_digit).count() {
        0 => true,
        digits if digits == run.len() => digits <= 4,
        _ => run.len() <= 3 || vocabulary::is_common(run),
    };
    runs(text).all(is_word) && !secrets::looks_random(text)
}

/// Whether the text is a lower-case name, like that of a program, a subcommand or a task.
pub(super) fn is_name(text: &str) -> bool {
    // Digits are allowed as in `python3` and `test:e2e`, but not as in `s3cr3t`.
    let without_version = text.strip_suffix(|it: char| it.is_ascii_digit()).unwrap_or(text);
    text.len() <= 40
        && is_wordy(without_version)
        && text.starts_with(|first: char| first.is_ascii_lowercase())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b':'))
        && !secrets::looks_random(text)
}

/// A [name](is_name) that may also have a few capitals, a version or `.exe`, as `Xvfb` and `python3.12` do.
pub(super) fn is_program_name(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    let name = match lower.split_once('.') {
        Some((name, "exe")) => name,
        Some((name, minor)) if minor.len() <= 2 && minor.parse::<u8>().is_ok() => name,
        _ => &lower,
    };
    is_name(name)
        && text.bytes().filter(u8::is_ascii_uppercase).count() <= 3
        && !secrets::looks_random(text)
}

/// Whether the text is a dash and a word, such as `-scheme`, for programs whose flags have no value attached. A flag
/// that starts with `-p` is rejected, as it may still be `-pPASSWORD`.
pub(super) fn is_word_flag(text: &str) -> bool {
    text.strip_prefix('-').is_some_and(|name| {
        name.len() <= 40
            && !name.starts_with(['p', 'P'])
            && name.bytes().all(|it| it.is_ascii_alphabetic() || b"-_".contains(&it))
            && !secrets::looks_random(name)
    })
}

/// Whether the text is a path in any context: it starts as only paths do, or ends in a well-known extension.
pub(super) fn is_path(text: &str) -> bool {
    if !has_only(text, "/\\._-~*@+:[](){},") || secrets::looks_random(text) {
        return false;
    }
    let parts: Vec<&str> = text.split(['/', '\\']).collect();
    let is_drive = |part: &str| matches!(part.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':']);
    // `user:password@host` is no path, and `tests/a.py::test_b` is one.
    let file = parts[parts.len() - 1].split(':').next().unwrap_or_default();
    let has_colon_early =
        parts[..parts.len() - 1].iter().any(|it| it.contains(':') && !is_drive(it));
    if has_colon_early || (text.contains('@') && parts.len() == 1) {
        return false;
    }
    let starts_as_path = match parts[..] {
        ["" | "." | ".." | "~"] | ["", ""] | ["." | ".." | "~", ..] => true,
        ["", root, ..] if vocabulary::is_root(root) => true,
        ["", drive, top, ..] => drive.len() == 1 && (vocabulary::is_root(top) || is_wordy(text)),
        [first, _, ..] => {
            is_drive(first)
                || ((vocabulary::is_common(first) || first.starts_with('.')) && is_wordy(text))
        }
        _ => false,
    };
    starts_as_path || file.rsplit_once('.').is_some_and(|(_, end)| vocabulary::is_extension(end))
}

/// Whether the text can be kept as the argument of a program that takes no secret: a path, revision, package or number.
pub(super) fn is_plain(text: &str) -> bool {
    let has_credentials = text.split_once('@').is_some_and(|(user, _)| user.contains(':'));
    let names_file = text.contains(['/', '\\']) && text.contains('.');
    let signs = if names_file { "/\\._-~*@+:[](){}, " } else { "/\\._-~*@+:[](){},^%|?;!" };
    has_only(text, signs)
        && text.matches(' ').count() < 3
        && !has_credentials
        && !secrets::looks_random(text)
        && (text.contains(['/', '\\'])
            || is_wordy(text)
            || text.bytes().all(|it| it.is_ascii_digit()))
}

/// Whether the text can be kept as an argument that a program is known to open as a file. Any file name is allowed.
pub(super) fn is_file(text: &str) -> bool {
    text.contains(['/', '\\', '.'])
        && has_only(text, "/\\._-~*@+:[](){}, ")
        && !text.contains("://")
        && secrets::without_secrets(text) == text
}

/// Whether the text is a few words or a regular expression, with nothing that looks like a password.
pub(super) fn is_pattern(text: &str) -> bool {
    text.len() <= 240
        && has_only(text, " /\\._-*+?^$|()[]{}<>,:\"")
        && text.split(' ').count() <= MAX_PATTERN_WORDS
        && is_wordy(text)
        && secrets::without_secrets(text) == text
}

/// A script of `sed` that only picks lines, such as `1,20p`.
pub(super) fn is_line_range(text: &str) -> bool {
    text.ends_with(['p', 'd', 'q'])
        && text.chars().all(|it| it.is_ascii_digit() || ",;$+pdq".contains(it))
}

/// `$NAME`, `${NAME}` or `$env:NAME`, alone or at the start of a path.
pub(super) fn is_variable(text: &str) -> bool {
    let Some(rest) = text.strip_prefix('$') else { return false };
    let (name, path) = rest.split_at(rest.find(['/', '\\']).unwrap_or(rest.len()));
    let name = name.strip_prefix("env:").unwrap_or(name);
    has_only(name, "_{}?@.[]")
        && is_wordy(name)
        && (path.is_empty() || is_path(&format!(".{path}")))
}

/// Whether the whole text is a flag's name. `-pSECRET` is not, as a value follows the name.
pub fn is_flag_name(text: &str) -> bool {
    let Some(name) = text.strip_prefix('-') else { return false };
    match name.strip_prefix('-') {
        Some(long) => long.len() <= 48 && has_only(long, "-_.") && is_wordy(long),
        None => {
            let may_hold_password = name.len() > 1 && name.starts_with(['p', 'P', 'a', 'w']);
            let is_cluster = name.len() <= 5 && name.bytes().all(|it| it.is_ascii_alphabetic());
            let is_count = name.len() <= 3 && name.bytes().all(|it| it.is_ascii_digit());
            (is_cluster && !may_hold_password)
                || is_count
                || vocabulary::is_common(name)
                || vocabulary::is_flag_word(name)
                || secrets::is_secret_word(name)
        }
    }
}

/// The scheme, the host, and the path as far as it is plain words and numbers. `None` if it is no URL.
pub(super) fn url(text: &str) -> Option<String> {
    let (scheme, rest) =
        text.split_once("://").filter(|(it, _)| it.len() < 16 && has_only(it, "+"))?;
    let (user, rest) = match secrets::credentials(rest) {
        // The `@` may be part of the query, in which case what follows it is not a host and must be masked too.
        Some(user) if user.contains(['?', '#']) => return Some(format!("{scheme}://{MASK}")),
        Some(user) => ("***@", &rest[user.len() + 1..]),
        None => ("", rest),
    };
    let (address, query) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));
    let mut parts = address.split('/');
    let host = parts.next().filter(|host| has_only(host, ".-_:[]") && !secrets::looks_random(host));
    let mut kept = format!("{scheme}://{user}{}", host.unwrap_or(MASK));
    let mut follows_key = host.is_some_and(|host| host.starts_with("hook"));
    for part in parts {
        let is_number = part.len() <= 6 && part.bytes().all(|byte| byte.is_ascii_digit());
        let is_words = part.len() <= 48 && has_only(part, "._-") && is_wordy(part);
        if follows_key || !(is_number || is_words) {
            return Some(format!("{kept}/{MASK}"));
        }
        follows_key = part.contains("hook") || secrets::is_secret_name(part);
        kept.extend(["/", part]);
    }
    Some(if query.is_empty() { kept } else { format!("{kept}?{MASK}") })
}

/// What is kept of a search pattern, a query or a URL.
pub(super) fn mask_query(text: &str) -> String {
    match url(text) {
        Some(url) => url,
        None if is_path(text) || is_pattern(text) => text.to_owned(),
        None => MASK.to_owned(),
    }
}
