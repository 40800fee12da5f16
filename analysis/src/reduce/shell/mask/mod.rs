//! Rewrites a command line with only what is on an allow-list: programs, subcommands, flag names and paths.
//!
//! The line is built anew from its words, so that nothing is kept by oversight. Any other word
//! becomes `***`, and text of several words `'***'`.

#[cfg(test)]
mod tests;
mod words;

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use driftgate_model::Digest;

use self::words::{Masker, Secrecy};
use super::invocation::{Invocation, MAX_NESTING, parse};
use super::lexer::{Command, Connector, Dialect, Word};
use super::programs::{self, Action};
use super::wrappers;
use crate::reduce::secrets::{self, Hints, MASK};
use crate::reduce::shapes;
use crate::reduce::vocabulary::{self, Takes};

/// Parts of the names of programs, subcommands and flags that take a password.
static LOGINS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    matcher(
        "login passw sshpass secret mysql mariadb mongo redis sqlcmd ldap keygen zip 7z openssl gpg",
    )
});
/// Substrings, such as `token`, that suggest that a command handles secrets, but are common in harmless words too.
static KEYS: LazyLock<AhoCorasick> =
    LazyLock::new(|| matcher("pass token auth credential secure key .env"));
/// Flags of `git` and `gh` that take free text.
const TEXT_FLAGS: [&str; 8] = ["-m", "-am", "--message", "-S", "--grep", "--body", "--title", "-H"];

/// What stands for a line that is too long to read.
const UNREAD: &str = "…";
/// The most extra forms that are listed for one command, each with more of its leading wrappers removed.
const MAX_FORMS: usize = 16;

/// What is kept of a command line.
pub(in crate::reduce) struct Masked {
    pub line: String,
    /// Each simple command without its redirections, both as written and without wrappers such as `sudo`.
    pub commands: Vec<String>,
    /// A digest of the line that leaves out its secrets. `None` if it has none.
    pub digest: Option<Digest>,
    pub hints: Hints,
}

/// Masks a command line. `named` are lower-case words to keep even though they are on no allow-list.
pub(in crate::reduce) fn command(line: &str, dialect: Dialect, named: &[String]) -> Masked {
    let mut masker = Masker::new(named);
    let line = masker.line(line, dialect, Nesting::default());
    let digest = masker.has_secret.then(|| masker.digest.and(&line));
    Masked { line, commands: masker.commands, digest, hints: masker.hints }
}

/// How a line is nested within the whole command line.
#[derive(Default, Clone, Copy)]
struct Nesting {
    depth: usize,
    /// Whether the line is in brackets that may hold values, so that only a well-known name is taken for a program.
    may_be_values: bool,
}

/// What decides how a command's words are treated.
#[derive(Clone, Copy)]
struct Context {
    dialect: Dialect,
    nesting: Nesting,
    takes: Takes,
    /// Whether the command's pipeline has a word of [`LOGINS`] or [`KEYS`], so that any value in it may be a secret.
    handles_secrets: bool,
    /// Whether the command's pipeline has a word of [`LOGINS`], so that `-p` and standard input carry a password.
    logs_in: bool,
}

impl Masker<'_> {
    fn line(&mut self, line: &str, dialect: Dialect, nesting: Nesting) -> String {
        if nesting.depth > MAX_NESTING {
            return self.hide(line, Secrecy::Likely);
        }
        let Some((commands, dialect)) = parse(line, dialect) else {
            self.note(line, Secrecy::Likely);
            self.commands.push(UNREAD.to_owned());
            return UNREAD.to_owned();
        };
        let mut kept = String::new();
        let mut depth = 0;
        let mut separator = "";
        for pipeline in commands.chunk_by(|_, next| next.connector == Connector::Pipe) {
            let words: Vec<&str> = pipeline.iter().flat_map(telling_words).collect();
            let mentions = |signs: &AhoCorasick| words.iter().any(|word| signs.is_match(word));
            let logs_in = mentions(&LOGINS) || pipeline.iter().any(asks_sudo_to_read);
            let handles_secrets = logs_in || mentions(&KEYS);
            let context =
                Context { dialect, nesting, takes: Takes::Anything, handles_secrets, logs_in };
            for (stage, command) in pipeline.iter().enumerate() {
                kept += &")".repeat(usize::saturating_sub(depth, command.depth));
                kept += match command.connector {
                    _ if kept.is_empty() => "",
                    Connector::Then => separator,
                    Connector::And => " && ",
                    Connector::Or => " || ",
                    Connector::Pipe => " | ",
                };
                kept += &"(".repeat(command.depth.saturating_sub(depth));
                kept += &self.command(command, stage + 1 < pipeline.len(), context);
                depth = command.depth;
                separator = if command.is_background { " & " } else { "; " };
            }
        }
        kept + &")".repeat(depth) + if separator == " & " { " &" } else { "" }
    }

    fn command(&mut self, command: &Command<'_>, is_piped_on: bool, context: Context) -> String {
        let invocation = Invocation::of(&command.words, context.dialect);
        let start = command.words.len() - invocation.as_ref().map_or(0, |it| it.words.len());
        let (before, own) = command.words.split_at(start);
        let mut kept = self.lead_in(&command.words, start, context);
        if let Some(invocation) = &invocation {
            let printed = match (is_piped_on, &command.stdout) {
                (true, _) if context.logs_in => Secrecy::Input,
                (false, None) => Secrecy::Unknown,
                _ => Secrecy::Likely,
            };
            kept.push(self.program(before, own, printed, context));
            kept.extend(self.arguments(invocation, printed, context));
            self.note_forms(&kept, start, invocation);
        }
        let input = if context.logs_in { Secrecy::Input } else { Secrecy::Likely };
        for (operator, target) in &command.redirections {
            let target = match *operator {
                "<<<" => self.hide(&target.text, input),
                _ => self.value(target, Context { takes: Takes::Names, ..context }),
            };
            let is_tight = operator.ends_with('&') || target == "/dev/null";
            kept.push(format!("{operator}{}{target}", if is_tight { "" } else { " " }));
        }
        if let Some(document) = command.here_document {
            self.hide(document, input);
            let mark = format!("<<'{MASK}'");
            self.commands.push(mark.clone());
            kept.push(mark);
        }
        kept.join(" ")
    }

    /// The assignments and wrappers that stand before the program, which is at `start`.
    fn lead_in(&mut self, words: &[Word], start: usize, context: Context) -> Vec<String> {
        let wrappers = wrappers::places(words);
        let mask = |at: usize| match words.split_at(at) {
            (before, own) if wrappers.contains(&at) => {
                self.program(before, own, Secrecy::Unknown, context)
            }
            (before, own) => self.argument(&own[0], before, context),
        };
        (0..start).map(mask).collect()
    }

    /// Adds a command to `commands` as written and in simpler forms, such as `git push` for
    /// `sudo /usr/bin/git -C app push`.
    fn note_forms(&mut self, kept: &[String], start: usize, invocation: &Invocation<'_>) {
        self.commands.push(kept.join(" "));
        let starts = (1..=start).filter(|at| *at == start || vocabulary::is_program(&kept[*at]));
        for at in starts.rev().take(MAX_FORMS) {
            self.commands.push(kept[at..].join(" "));
        }
        let options = if invocation.name == "git" { subcommand_at(invocation) } else { 0 };
        if vocabulary::takes(&invocation.name).is_some() {
            let arguments = kept.iter().skip(start + 1 + options).map(String::as_str);
            let words: Vec<&str> = [&*invocation.name].into_iter().chain(arguments).collect();
            self.commands.push(words.join(" "));
        }
    }

    /// Masks the program, which is the first word of `own`. An unknown word that stands alone or may be a value is
    /// masked, as it may be a password typed at a prompt.
    fn program(
        &mut self,
        before: &[Word],
        own: &[Word],
        printed: Secrecy,
        context: Context,
    ) -> String {
        let word = &own[0];
        let is_value_of_flag = before.last().is_some_and(|last| {
            programs::is_flag(last) && !matches!(&*last.text, "--" | "-m" | "-y" | "--yes")
        });
        let is_assigned_secret = matches!(before, [name, ..] if name.text.starts_with('$')
            && secrets::is_secret_name(name.text.trim_end_matches('=')));
        let is_stray = own.len() == 1 || is_value_of_flag || context.nesting.may_be_values;
        if word.quoted && is_assigned_secret {
            self.secret(word)
        } else if word.quoted && !word.computed && !shapes::is_path(&word.text) {
            self.hide(&word.text, printed.max(Secrecy::Likely))
        } else if vocabulary::is_program(&word.text.to_ascii_lowercase())
            || (!is_stray && shapes::is_program_name(&word.text))
        {
            word.text.clone()
        } else {
            self.values(&own[..1], Context { handles_secrets: true, ..context }).concat()
        }
    }

    /// Masks a program's arguments, one entry for each. Text to print, as for `echo`, becomes a single entry.
    fn arguments(
        &mut self,
        invocation: &Invocation<'_>,
        printed: Secrecy,
        context: Context,
    ) -> Vec<String> {
        let Invocation { name, action, .. } = invocation;
        let arguments = invocation.arguments();
        let listed = vocabulary::takes(name).unwrap_or(Takes::Anything);
        if listed == Takes::Text {
            return self.text(arguments, printed, context).into_iter().collect();
        }
        let is_cmdlet = vocabulary::takes(name).is_none() && vocabulary::is_program(name);
        let has_word_flags = vocabulary::has_word_flags(name);
        let subcommand_at = subcommand_at(invocation);
        let subcommand = arguments.get(subcommand_at).map_or("", |word| &word.text);
        let files = match action {
            Action::Touches(_, files) | Action::Writes(_, files) | Action::Copies(files) => {
                &files[..]
            }
            Action::ChangesFolder(folder) => folder.as_slice(),
            _ => &[],
        };
        let takes_only_names = vocabulary::takes_only_names(name, subcommand);
        // Set once the remaining arguments are meant for another program or a script, as after `find -exec`.
        let mut passes_on = false;
        let mut kept = Vec::with_capacity(arguments.len());
        for (at, word) in arguments.iter().enumerate() {
            let earlier = &arguments[..at];
            let previous = earlier.last().map_or("", |word| word.text.as_str());
            passes_on |= match previous {
                "-exec" | "-execdir" | "--exec" | "-args" | "--arg" | "--argjson" | "foreach" => {
                    true
                }
                "--" => listed == Takes::Subcommand && name != "git",
                "run" => name == "git",
                _ => false,
            };
            let follows_custom_flag = previous.starts_with("--")
                && !previous.contains('=')
                && !vocabulary::is_plain_flag(previous)
                && vocabulary::has_custom_flags(name);
            let is_file = files.iter().any(|file| std::ptr::eq(*file, word));
            let takes = match listed {
                _ if is_file => Takes::Names,
                _ if passes_on || follows_custom_flag => Takes::Anything,
                // Git's short flags may have text attached, as `-S` and `-m` do.
                _ if name == "git" && programs::is_flag(word) && !word.text.starts_with("--") => {
                    Takes::Anything
                }
                Takes::Subcommand if at <= subcommand_at => listed,
                Takes::Subcommand if !takes_only_names => Takes::Anything,
                Takes::Subcommand if subcommand == "grep" => Takes::Patterns,
                Takes::Subcommand => Takes::Names,
                _ => listed,
            };
            let is_name = listed == Takes::Subcommand
                && (at == subcommand_at
                    || (at == subcommand_at + 1 && vocabulary::has_second_name(name, subcommand)));
            let is_message =
                matches!(&**name, "git" | "gh" | "glab") && TEXT_FLAGS.contains(&previous);
            let is_word_flag = has_word_flags
                && !(passes_on || context.logs_in || expects_secret(previous))
                && shapes::is_word_flag(&word.text);
            kept.push(if let Some(dialect) = script_dialect(invocation, at) {
                let nesting = Nesting { depth: context.nesting.depth + 1, may_be_values: false };
                format!("\"{}\"", self.line(&word.text, dialect, nesting))
            } else if is_message && word.groups.is_empty() {
                self.hide(&word.text, Secrecy::Unknown)
            } else if (is_name && shapes::is_name(&word.text))
                || is_word_flag
                || (is_file && shapes::is_file(&word.text))
                || (name == "for" && at == 0 && shapes::is_wordy(&word.text))
                || (name == "git" && takes == Takes::Names && is_commit_id(&word.text))
                || (name == "sed" && shapes::is_line_range(&word.text))
                || (is_cmdlet && is_parameter_name(&word.text) && !expects_secret(previous))
            {
                words::spell(word)
            } else {
                self.argument(word, earlier, Context { takes, ..context })
            });
        }
        kept
    }
}

/// Where the subcommand is among the arguments. Only git's own options are known well enough to be skipped.
fn subcommand_at(invocation: &Invocation<'_>) -> usize {
    let arguments = invocation.arguments();
    match &*invocation.name {
        "git" => arguments.len() - programs::skip_flags(arguments, &["-C", "-c"]).len(),
        _ => 0,
    }
}

/// If the argument `at` is a command line of its own, its dialect.
fn script_dialect(invocation: &Invocation<'_>, at: usize) -> Option<Dialect> {
    let arguments = invocation.arguments();
    let word = &arguments[at];
    if let Action::RunsShell(script, dialect) = invocation.action {
        return std::ptr::eq(script, word).then_some(dialect);
    }
    let follows_shell = matches!(&arguments[..at], [.., shell, flag]
        if matches!(&*programs::name(&shell.text), "sh" | "bash") && flag.text.ends_with('c'));
    let is_run = matches!(&*invocation.name, "ssh" | "eval" | "watch") && at + 1 == arguments.len();
    ((follows_shell || is_run) && word.text.contains(' ')).then_some(Dialect::Posix)
}

fn is_commit_id(text: &str) -> bool {
    (7..=12).contains(&text.len()) && text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
}

/// Whether the text has the form of a PowerShell cmdlet's parameter, such as `-Encoding`.
fn is_parameter_name(text: &str) -> bool {
    text.strip_prefix('-').is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_alphabetic()))
}

/// Whether the word after this one is a secret, as after `--password`.
fn expects_secret(flag: &str) -> bool {
    flag.starts_with('-') && !flag.contains('=') && secrets::is_secret_name(flag)
}

fn asks_sudo_to_read(command: &Command<'_>) -> bool {
    matches!(&command.words[..], [sudo, flag, ..] if sudo.text == "sudo" && flag.text == "-S")
}

/// Finds any of these space-separated parts in a word, in any case.
fn matcher(parts: &str) -> AhoCorasick {
    // An NFA is the quickest kind to build, and each hook call builds its own.
    let kind = Some(AhoCorasickKind::ContiguousNFA);
    let matcher = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .kind(kind)
        .prefilter(false)
        .build(parts.split(' '));
    matcher.expect("the lists are far below the matcher's limits")
}

/// The words of a command that may show that it handles secrets.
fn telling_words<'a>(command: &'a Command<'_>) -> impl Iterator<Item = &'a str> {
    let targets = command.redirections.iter().map(|(_, target)| target);
    let (own, _) = wrappers::unwrap(&command.words);
    // Skip assignments: in `TOKEN=x make` the secret is plainly `x`, which says nothing about the other words.
    let wrappers = &command.words[..command.words.len() - own.len()];
    let wrappers = wrappers.iter().filter(|word| !programs::is_assignment(&word.text));
    let words = wrappers.chain(own).chain(targets);
    words.filter(|word| !word.quoted && word.text.len() < 48).map(|word| word.text.as_str())
}
