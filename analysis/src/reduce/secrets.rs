//! Recognises secrets, so that they stay out of digests. What is kept as text is decided by allow-list, in `shell::mask`.

use std::borrow::Cow;

use driftgate_model::Digest;

use super::{identifier, limits};

/// What stands for a value that is not kept.
pub(super) const MASK: &str = "***";

/// A shorter value is taken for a count or a name, even under a secret's name: `pass: 14`, `--pin 7`.
pub(super) const MIN_SECRET_BYTES: usize = 4;

/// Words that end the name of a secret, as in `db_password`.
const SECRET_WORDS: [&str; 22] = [
    "password",
    "passwords",
    "passwd",
    "pass",
    "pw",
    "pwd",
    "passphrase",
    "passcode",
    "storepass",
    "keypass",
    "passin",
    "passout",
    "secret",
    "token",
    "apikey",
    "credential",
    "credentials",
    "auth",
    "authorization",
    "cookie",
    "pin",
    "otp",
];
/// Words that mark a following `key` as a secret, as in `api_key`.
const SECRET_KEYS: [&str; 9] =
    ["api", "access", "secret", "private", "license", "master", "signing", "encryption", "account"];
/// Words that make a token a paging cursor and no secret, as in `next_page_token`.
const PAGING: [&str; 5] = ["page", "next", "continuation", "sync", "pagination"];
/// A key with one of the [`KEY_PREFIXES`] is at least this long.
const MIN_KEY_BYTES: usize = 16;
/// How the keys of well-known services begin.
const KEY_PREFIXES: [&str; 20] = [
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "hf_",
    "whsec_",
    "npm_",
    "pypi-",
    "AKIA",
    "ASIA",
    "AIza",
    "eyJ",
];

pub(super) fn is_secret_word(word: &str) -> bool {
    SECRET_WORDS.iter().any(|secret| secret.eq_ignore_ascii_case(word))
}

/// Whether a flag, variable or key is named as secrets are: `--api-key` is, and `--token-file` is not.
pub(super) fn is_secret_name(name: &str) -> bool {
    let ends_in = |end: &str| {
        let ending = name.bytes().rev().map(|byte| byte.to_ascii_lowercase());
        name.len() >= end.len() && ending.zip(end.bytes().rev()).all(|(a, b)| a == b)
    };
    // This rules out most names before any is split into words.
    if name.len() > 64 || !(ends_in("key") || SECRET_WORDS.iter().any(|word| ends_in(word))) {
        return false;
    }
    let words = identifier::words(name);
    let is_variable = !name.contains(char::is_lowercase);
    match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [.., before, "token"] if PAGING.contains(before) => false,
        [.., before, "key"] if SECRET_KEYS.contains(before) => true,
        ["pwd"] if is_variable => false,
        // A variable's words may be run together, as in `PGPASSWORD`.
        [.., last] => {
            is_variable || is_secret_word(last) || ends_in("password") || ends_in("token")
        }
        [] => false,
    }
}

/// Whether the text has a random-looking run of letters and digits, or a key with a well-known prefix.
pub(super) fn looks_random(text: &str) -> bool {
    let bytes = text.as_bytes();
    bytes.split(|byte| !byte.is_ascii_alphanumeric()).any(is_random_run)
        || (bytes.len() >= MIN_KEY_BYTES
            && bytes.split(|byte| !is_name_byte(byte)).any(is_known_key))
}

/// Whether a run of characters mixes capitals, lower case and digits, as passwords do and names seldom do, or is long
/// and jumbled.
fn is_random_run(run: &[u8]) -> bool {
    let mut capitals = 0;
    let mut digits = 0;
    for byte in run {
        capitals += usize::from(byte.is_ascii_uppercase());
        digits += usize::from(byte.is_ascii_digit());
    }
    let is_mixed = capitals > 0 && digits > 0 && capitals + digits < run.len();
    is_mixed || (run.len() >= 20 && (digits >= 3 || (run.len() / 3..run.len()).contains(&capitals)))
}

/// Whether it looks random, or is one word of letters with digits or signs, such as `hunter2`.
pub(super) fn may_hold_password(text: &str) -> bool {
    let is_one_word = text.len() >= 6 && !text.contains([' ', '\n', '/']);
    looks_random(text)
        || (is_one_word
            && text.contains(char::is_alphabetic)
            && text.contains(|it: char| it.is_ascii_digit() || "!@#$%".contains(it)))
}

/// Eight bits of the digest of a possible secret. That is enough to tell most calls apart, and too little to
/// confirm a guess: one in 256 of all guesses fits.
pub(super) fn hint(text: &str) -> u8 {
    Digest::of(text).0 as u8
}

/// Eight bits that stand for all known secrets in one call. `None` if it has none.
///
/// It is a weighted sum of the [`hint`] of each word, and covers nothing around a secret. So `PASSWORD`,
/// `ada:PASSWORD` and `Bearer PASSWORD` give away the same eight bits, however many calls hold them.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Hints(pub Option<u8>);

impl Hints {
    pub fn note(&mut self, secret: &str) {
        let words = secret.split(|it: char| it.is_whitespace() || it == ':');
        words.filter(|word| !word.is_empty()).for_each(|word| self.add(Self(Some(hint(word)))));
    }

    pub fn add(&mut self, more: Self) {
        if let Some(more) = more.0 {
            // Multiplying by an odd number is reversible modulo 256, so no bit of the earlier hints is lost.
            self.0 = Some(self.0.unwrap_or(0).wrapping_mul(37).wrapping_add(more));
        }
    }

    /// Like [`without_secrets`], and notes each secret.
    pub fn take_from<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        replace_secrets(text, |secret| {
            self.note(secret);
            MASK.to_owned()
        })
    }
}

/// Masks the secrets in a text: values under a secret's name, passwords in URLs, and keys with a well-known prefix.
pub(super) fn without_secrets(text: &str) -> Cow<'_, str> {
    replace_secrets(text, |_| MASK.to_owned())
}

/// Replaces each secret in a tool's output with a mask and its [`hint`]. Outputs that differ only in a token then still
/// differ, since a new token may mean progress.
pub(super) fn output(text: &str) -> Cow<'_, str> {
    /// Longer output is not searched. Its digest is still safe: to confirm a guess at a secret inside it, an attacker
    /// would need all the rest of the output.
    const MAX_SEARCHED_BYTES: usize = 2048;
    let hinted = |secret: &str| format!("{MASK}{}", hint(secret));
    if text.len() > MAX_SEARCHED_BYTES { text.into() } else { replace_secrets(text, hinted) }
}

fn replace_secrets(text: &str, mut replacement: impl FnMut(&str) -> String) -> Cow<'_, str> {
    let mut kept = String::new();
    let mut copied = 0;
    let bytes = text.as_bytes();
    let mut at = 0;
    while let Some(skipped) = bytes[at..].iter().position(is_name_byte) {
        let start = at + skipped;
        at = start + bytes[start..].iter().take_while(|byte| is_name_byte(byte)).count();
        let secret = if is_known_key(&bytes[start..at]) {
            start..at
        } else if may_precede_value(&bytes[start..at], &bytes[at..]) {
            let is_in_query = text[..start].ends_with(['?', '&']);
            let rest = &text[at..text.floor_char_boundary(at + limits::SEARCHED_BYTES)];
            match secret_after(&text[start..at], rest, is_in_query) {
                Some((skip, length)) if length > 0 => at + skip..at + skip + length,
                _ => continue,
            }
        } else {
            continue;
        };
        kept.extend([&text[copied..secret.start], &replacement(&text[secret.clone()])]);
        at = secret.end;
        copied = secret.end;
    }
    if copied == 0 { text.into() } else { (kept + &text[copied..]).into() }
}

/// A quick test that rules out most words before [`secret_after`] looks at them.
fn may_precede_value(name: &[u8], rest: &[u8]) -> bool {
    matches!(
        rest,
        [b'=' | b':' | b'\\' | b'"' | b'\'', ..] | [b' ', b'=' | b':' | b' ' | b'\'', ..]
    ) || name == b"Bearer"
}

/// Where in `rest` the secret that `name` announces begins, and its length.
fn secret_after(name: &str, rest: &str, is_in_query: bool) -> Option<(usize, usize)> {
    let until = |text: &str, ends: &[char]| text.find(ends).unwrap_or(text.len());
    if let Some(address) = rest.strip_prefix("://") {
        let address = &address[..until(address, &[' ', '\n', '"', '\''])];
        return credentials(address).map(|user| ("://".len(), user.len()));
    }
    let after_name = rest.trim_start_matches(['\\', '"', '\'']).trim_start_matches(' ');
    let value = match after_name.strip_prefix(['=', ':']) {
        Some(value) if value.starts_with(['=', ':', '>']) => return None,
        Some(value) => value.trim_start_matches(' '),
        // As in `Bearer VALUE`, and in SQL's `PASSWORD 'VALUE'` and `IDENTIFIED BY 'VALUE'`.
        None if name == "Bearer" || rest.starts_with(" '") => after_name,
        None => return None,
    };
    let is_secret = is_secret_name(name)
        || matches!(name, "Bearer" | "BY")
        || (is_in_query
            && matches!(name, "key" | "sig" | "code" | "signature" | "X-Amz-Signature"));
    if !is_secret {
        return None;
    }
    let value = value.trim_start_matches('\\');
    let is_header = ["authorization", "cookie"].iter().any(|it| it.eq_ignore_ascii_case(name));
    let (value, length) = match value.strip_prefix(['"', '\'']) {
        Some(quoted) => (quoted, until(quoted, &[char::from(value.as_bytes()[0]), '\n'])),
        None if is_header => (value, until(value, &['"', '\'', '\n'])),
        None => (value, until(value, &[' ', '\n', '\r', '&', ';', ',', '"', '\''])),
    };
    // A value with a bracket, as in `token = next()`, is code and not a secret.
    let is_secret = length >= MIN_SECRET_BYTES && !value[..length].contains('(');
    is_secret.then_some((rest.len() - value.len(), length))
}

/// The user and password at the start of what follows a URL's `://`. They may hold any sign, even `/` and `@`.
pub(super) fn credentials(address: &str) -> Option<&str> {
    let (user, _) = address.rsplit_once('@')?;
    let is_host = |start: &str| {
        let (name, port) = start.split_once(':').unwrap_or((start, ""));
        (name.contains('.') || name == "localhost")
            && !name.contains('@')
            && port.bytes().all(|byte| byte.is_ascii_digit())
    };
    // Otherwise the `@` is in the path, as in `example.com/@ada`.
    user.split_once('/').is_none_or(|(start, _)| !is_host(start)).then_some(user)
}

fn is_name_byte(byte: &u8) -> bool {
    // A table is much faster than comparisons, and this runs for every byte of most tool output.
    const IS_NAME_BYTE: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0_u8;
        while byte.is_ascii() {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
            byte += 1;
        }
        table
    };
    IS_NAME_BYTE[usize::from(*byte)]
}

fn is_known_key(word: &[u8]) -> bool {
    word.len() >= MIN_KEY_BYTES
        && KEY_PREFIXES.iter().any(|prefix| word.starts_with(prefix.as_bytes()))
        && word.iter().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
}
