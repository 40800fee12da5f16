//! Keeps or hides one word of a command, and gathers a digest of what it hides.

use driftgate_model::Digest;

use super::{Context, Nesting, expects_secret, is_parameter_name};
use crate::reduce::secrets::{self, Hints, MASK};
use crate::reduce::shapes;
use crate::reduce::shell::lexer::{GROUP, Word};
use crate::reduce::shell::programs::is_flag;
use crate::reduce::vocabulary::{self, Takes};

/// Longer text is a script or a file's body, and too long to guess.
const MAX_GUESSABLE_BYTES: usize = 200;
/// Flags whose value is the password, in a command that logs in.
const PASSWORD_FLAGS: [&str; 9] =
    ["-p", "-P", "-a", "-w", "-k", "-N", "--body", "--value", "-Value"];

/// How sure it is that a hidden value is a secret. That decides how much of it reaches the digest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Secrecy {
    /// Nothing marks the value as a secret. All of it is hashed, unless it looks like a password.
    Unknown,
    /// The value may be a secret. Only its [`secrets::hint`] is hashed.
    Likely,
    /// The value is input to a program that handles secrets. It counts as `Known` if one bare word, else as `Likely`.
    Input,
    /// The value is a secret. None of it is hashed.
    Known,
}

pub(super) struct Masker<'a> {
    named: &'a [String],
    pub commands: Vec<String>,
    /// A digest of the hidden values, in their order.
    pub digest: Digest,
    /// Whether `digest` leaves out all or part of some value, because it may be a secret.
    pub has_secret: bool,
    /// The hints of the known secrets, which the digest leaves out altogether.
    pub hints: Hints,
}

impl<'a> Masker<'a> {
    pub fn new(named: &'a [String]) -> Self {
        Self {
            named,
            commands: Vec::new(),
            digest: Digest::default(),
            has_secret: false,
            hints: Hints::default(),
        }
    }

    /// Masks words about which nothing is known, such as a wrapper's.
    pub fn values(&mut self, words: &[Word], context: Context) -> Vec<String> {
        (0..words.len()).map(|at| self.argument(&words[at], &words[..at], context)).collect()
    }

    /// Masks all that `echo` prints with a single mask.
    pub fn text(&mut self, words: &[Word], secrecy: Secrecy, context: Context) -> Option<String> {
        for word in words {
            self.groups(word, context);
        }
        let printed = words.iter().filter(|word| word.text != "-n" && word.text != "%s");
        let text = printed.map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ");
        self.note(&text, secrecy);
        (!words.is_empty()).then(|| mask_of(&text))
    }

    /// Masks one argument, using the `earlier` words of its command to decide whether it is a secret.
    pub fn argument(&mut self, word: &Word, earlier: &[Word], context: Context) -> String {
        let text = word.text.as_str();
        let previous = earlier.last().map_or("", |word| word.text.as_str());
        let may_take_secrets = !matches!(context.takes, Takes::Names | Takes::Patterns);
        let is_port = text.len() <= 5 && text.bytes().all(|byte| byte.is_ascii_digit());
        let is_login = may_take_secrets && context.logs_in && !is_port;
        // As in `aws configure set aws_secret_access_key VALUE`. A bare `secret` or `auth` is a subcommand.
        let follows_name = may_take_secrets
            && !previous.contains(['=', '/', '$', ' '])
            && !vocabulary::is_common(previous)
            && !vocabulary::is_common(text)
            && secrets::is_secret_name(previous);
        let is_secret = expects_secret(previous)
            || (follows_name && previous.contains(['_', '.', ':']))
            || (is_login && PASSWORD_FLAGS.contains(&previous))
            || (matches!(previous, "-u" | "--user") && may_take_secrets && text.contains(':'));
        let is_next_flag =
            shapes::is_flag_name(text) && (text.starts_with("--") || text.len() == 2);
        if is_secret && !is_next_flag {
            return self.secret(word);
        }
        if follows_name && !is_next_flag {
            return self.hide(text, Secrecy::Likely);
        }
        match text.split_once('=') {
            _ if text == "=" => text.to_owned(),
            Some((name, value)) if is_setting(name, value) => {
                let value = Word { quoted: false, ..word.part(value) };
                let is_secret = secrets::is_secret_name(name) || name == "--from-literal";
                let takes =
                    if vocabulary::is_plain_flag(name) { context.takes } else { Takes::Anything };
                let value = match value.text.as_str() {
                    "" => String::new(),
                    _ if is_secret && name != "--from-literal" => self.secret(&value),
                    _ if is_secret => self.hide(&value.text, Secrecy::Likely),
                    _ => self.value(&value, Context { takes, ..context }),
                };
                format!("{name}={value}")
            }
            _ if is_flag(word) && !word.quoted && word.groups.is_empty() => {
                self.flag(text, context)
            }
            _ if may_take_secrets && previous == "-p" && !is_always_kept(word) => {
                self.hide(text, Secrecy::Likely)
            }
            _ => self.value(word, context),
        }
    }

    fn flag(&mut self, text: &str, context: Context) -> String {
        let is_plain = match context.takes {
            Takes::Names | Takes::Patterns => shapes::is_plain(text),
            // In `mysql -pmypassword` the password itself may look like the name of a flag.
            _ if context.logs_in && text.starts_with("-p") && text.len() > 2 => {
                return match secrets::is_secret_word(&text[1..]) {
                    true => text.to_owned(),
                    false => format!("-p{}", self.hide(&text[2..], Secrecy::Known)),
                };
            }
            _ => is_parameter_name(text) && secrets::is_secret_name(text) && text.len() > 6,
        };
        if is_plain || shapes::is_flag_name(text) {
            return text.to_owned();
        }
        let letter = text.get(..2).filter(|flag| is_parameter_name(flag)).unwrap_or_default();
        let is_password = context.logs_in && PASSWORD_FLAGS.contains(&letter);
        let secrecy = if is_password { Secrecy::Known } else { Secrecy::Likely };
        format!("{letter}{}", self.hide(&text[letter.len()..], secrecy))
    }

    /// Masks a word that is neither a flag nor in a position where a secret is expected.
    pub fn value(&mut self, word: &Word, context: Context) -> String {
        let text = word.text.as_str();
        if !word.groups.is_empty() {
            return self.groups(word, context);
        }
        if let Some(url) = shapes::url(text).filter(|_| !text.contains(char::is_whitespace)) {
            if url != text {
                self.note(text, Secrecy::Unknown);
            }
            return url;
        }
        let is_allowed = match context.takes {
            Takes::Names => shapes::is_plain(text),
            Takes::Patterns => shapes::is_pattern(text),
            _ => false,
        };
        if is_allowed || is_always_kept(word) {
            spell(word)
        } else {
            self.hide(
                text,
                if context.handles_secrets { Secrecy::Likely } else { Secrecy::Unknown },
            )
        }
    }

    /// Masks a word where a secret is expected. A variable such as `$TOKEN` is kept, as it only names the secret.
    pub fn secret(&mut self, word: &Word) -> String {
        let is_variable = word.computed
            && shapes::is_variable(&word.text)
            && !word.text.trim_start_matches("$env:").contains(char::is_lowercase);
        if is_variable {
            return word.text.clone();
        }
        // `$(cat FILE)` only says where a secret is, so hash a hint of it: two commands may differ in just that.
        let secrecy = if word.groups.is_empty() { Secrecy::Known } else { Secrecy::Likely };
        word.groups.iter().for_each(|(_, code)| self.note(code, secrecy));
        self.note(&word.text, secrecy);
        MASK.to_owned()
    }

    /// Masks a word that has code in brackets: the code as a command line, and the text around it as a value.
    fn groups(&mut self, word: &Word, context: Context) -> String {
        let mut kept = String::new();
        if word.groups.is_empty() {
            return kept;
        }
        let mut groups = word.groups.iter();
        for around in word.text.splitn(word.groups.len() + 1, GROUP) {
            if around.is_empty() || around == "@" || vocabulary::is_common(around) {
                kept += around;
            } else {
                self.note(around, Secrecy::Unknown);
                kept += MASK;
            }
            let Some((bracket, code)) = groups.next() else { break };
            let may_be_values = !matches!(*bracket, "$(" | "<(");
            let nesting = Nesting { depth: context.nesting.depth + 1, may_be_values };
            let code = self.line(code, context.dialect, nesting);
            kept.extend([*bracket, &*code, if *bracket == "{" { "}" } else { ")" }]);
        }
        kept
    }

    /// The mask for a value, with any of the `named` words that it holds.
    pub fn hide(&mut self, text: &str, secrecy: Secrecy) -> String {
        /// A longer quotation is a message or a script, in which a word means nothing by itself.
        const MAX_WORDS: usize = 3;
        self.note(text, secrecy);
        let is_searched = secrecy <= Secrecy::Likely
            && !self.named.is_empty()
            && text.split_whitespace().nth(MAX_WORDS).is_none()
            && secrets::without_secrets(text) == text;
        if !is_searched {
            return mask_of(text);
        }
        let mut words: Vec<String> = text.split_whitespace().map(|it| self.named_in(it)).collect();
        words.dedup_by(|next, word| next == MASK && word == MASK);
        let words = words.join(" ");
        if text.contains(char::is_whitespace) { format!("'{words}'") } else { words }
    }

    fn named_in(&self, word: &str) -> String {
        let lower = word.to_ascii_lowercase();
        let found = self.named.iter().filter(|name| name.len() >= 3 || **name == lower);
        let found = found.filter_map(|name| Some((name.len(), lower.find(name.as_str())?))).max();
        found.map_or(MASK.to_owned(), |(length, start)| {
            let rest = |is_any: bool| if is_any { MASK } else { "" };
            let end = start + length;
            format!("{}{}{}", rest(start > 0), &word[start..end], rest(end < word.len()))
        })
    }

    /// Adds a hidden value to the digest, leaving out as much of it as `secrecy` requires.
    pub fn note(&mut self, text: &str, secrecy: Secrecy) {
        let is_bare_word = !text.trim().contains(|it: char| it.is_whitespace() || it == '=');
        let is_known = secrecy == Secrecy::Known || (secrecy == Secrecy::Input && is_bare_word);
        if is_known && text.len() >= secrets::MIN_SECRET_BYTES {
            self.has_secret = true;
            self.hints.note(text);
            return;
        }
        let rest = self.hints.take_from(text);
        let is_hinted = text.len() <= MAX_GUESSABLE_BYTES
            && (secrecy != Secrecy::Unknown || secrets::may_hold_password(&rest));
        self.has_secret |= is_hinted || rest != text;
        self.digest = if is_hinted {
            self.digest.and([secrets::hint(&rest)])
        } else {
            self.digest.and(&*rest)
        };
    }
}

/// Whether a word is kept whichever program it is given to.
fn is_always_kept(word: &Word) -> bool {
    let text = word.text.as_str();
    let is_small_number = text.len() <= 3 && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_sign = text.len() <= 2 && text.bytes().all(|byte| byte.is_ascii_punctuation());
    let is_cmdlet = text.starts_with(char::is_uppercase)
        && vocabulary::is_program(&text.to_ascii_lowercase())
        && text.split('-').nth(1).is_some_and(|noun| noun.starts_with(char::is_uppercase));
    is_small_number
        || is_sign
        || is_cmdlet
        || text == MASK
        || vocabulary::is_common(text)
        || shapes::is_path(text)
        || (word.computed && shapes::is_variable(text))
}

/// Whether `name=value` sets a flag or a variable, and is not one value with a `=` in it, as Base64 is.
fn is_setting(name: &str, value: &str) -> bool {
    let is_variable = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_.-".contains(&it))
        && shapes::is_wordy(name)
        && !matches!(value, "" | "=")
        && (!name.contains(char::is_lowercase)
            || name.contains(['_', '.'])
            || name.len() <= 3
            || vocabulary::is_common(name)
            || secrets::is_secret_name(name));
    let is_flag = name.starts_with('-')
        && (shapes::is_flag_name(name) || (is_parameter_name(name) && value.len() > 1));
    !name.is_empty() && (is_flag || is_variable || shapes::is_variable(name))
}

fn mask_of(text: &str) -> String {
    if text.contains(char::is_whitespace) { format!("'{MASK}'") } else { MASK.to_owned() }
}

/// A word that is kept, in quotation marks if it had or needs them.
pub(super) fn spell(word: &Word) -> String {
    let text = &word.text;
    let needs_quotes =
        word.quoted || text.is_empty() || text.contains([' ', ';', '|', '(', ')', '&']);
    if needs_quotes && !word.computed { format!("'{text}'") } else { text.clone() }
}
