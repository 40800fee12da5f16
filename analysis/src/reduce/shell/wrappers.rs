//! Finds the program behind keywords, assignments and wrappers such as `sudo` or `uv run`.

use std::borrow::Cow;

use super::lexer::Word;
use super::programs::{self, is_assignment, is_flag, skip_flags};
use crate::reduce::vocabulary;

/// Flags of `uv run`, `npx` and the like that take a value.
const RUNNER_FLAGS: &[&str] = &[
    "-n",
    "-p",
    "-e",
    "-C",
    "-F",
    "--name",
    "--prefix",
    "--package",
    "--with",
    "--from",
    "--python",
    "--project",
    "--directory",
    "--extra",
    "--group",
    "--env-file",
    "--filter",
    "--dir",
];
/// Programs whose own `cat` or `grep` works on something other than local files.
const REMOTE: [&str; 9] =
    ["gsutil", "mc", "rclone", "s5cmd", "hdfs", "ipfs", "svn", "hg", "wrangler"];

/// The program and its arguments, and whether `xargs` or the like will add more that cannot be seen.
pub(super) fn unwrap(words: &[Word]) -> (&[Word], bool) {
    let mut has_more_arguments = false;
    let own = peel(words, |name, _| has_more_arguments |= name == "xargs");
    (own, has_more_arguments)
}

/// The indexes of the wrappers' names among the words: 0 and 3 in `sudo -u ada stdbuf -oL make`.
pub(super) fn places(words: &[Word]) -> Vec<usize> {
    let mut places = Vec::new();
    let own = peel(words, |_, remaining| places.push(words.len() - remaining));
    places.retain(|at| *at < words.len() - own.len());
    places
}

/// Strips the wrappers and returns the innermost command. `visit` gets each program's name, and the number of words
/// from that program to the end.
fn peel(mut words: &[Word], mut visit: impl FnMut(&str, usize)) -> &[Word] {
    while let [first, rest @ ..] = words {
        words = if is_assignment(&first.text) {
            rest
        } else {
            let name = programs::name(&first.text);
            visit(&name, words.len());
            match wrapped(&name, rest) {
                Some(inner) if !inner.is_empty() => inner,
                _ => break,
            }
        };
    }
    words
}

/// The name of the program that comes after the words `before`.
pub(super) fn program_name<'a>(
    before: &[Word],
    program: &'a Word,
    is_powershell: bool,
) -> Cow<'a, str> {
    let text = match program.text.split_once('=') {
        Some((variable, text)) if is_powershell && variable.starts_with('$') => text,
        _ => &program.text,
    };
    match programs::name(text) {
        name if name == "read" && before.iter().any(|word| programs::name(&word.text) == "rtk") => {
            "rtk read".into()
        }
        name => name,
    }
}

/// The command that a wrapper runs, or `None` if it is no wrapper.
fn wrapped<'a>(name: &str, rest: &'a [Word]) -> Option<&'a [Word]> {
    let after = |valued: &[&str], operands: usize| skip_flags(rest, valued).get(operands..);
    let after_verb = |verbs: &[&str]| {
        let (verb, rest) = skip_flags(rest, RUNNER_FLAGS).split_first()?;
        verbs.contains(&verb.text.as_str()).then(|| skip_flags(rest, RUNNER_FLAGS))
    };
    let after_mark = |marks: &[&str]| {
        rest.iter().position(|word| marks.contains(&word.text.as_str())).map(|at| &rest[at + 1..])
    };
    match name {
        "if" | "then" | "else" | "elif" | "while" | "until" | "do" | "!" | "{" | "&" | "nohup"
        | "exec" | "builtin" | "noglob" | "setsid" | "chronic" | "unbuffer" | "caffeinate"
        | "busybox" | "winpty" | "call" | "cross-env" | "xvfb-run" | "proxychains" => after(&[], 0),
        "command" if !rest.first().is_some_and(is_flag) => Some(rest),
        "time" => after(&["-f", "-o"], 0),
        "sudo" | "doas" | "env" => after(&["-u", "-g", "-p", "-C", "-D", "--user"], 0),
        "nice" | "ionice" => after(&["-n", "-c"], 0),
        "stdbuf" => after(&["-i", "-o", "-e"], 0),
        "strace" | "ltrace" => after(&["-e", "-o", "-s"], 0),
        "sshpass" => after(&["-p", "-f", "-P"], 0),
        // Windows's `timeout /t 5` only waits.
        "timeout" if rest.first()?.text.starts_with('/') => None,
        "timeout" | "gtimeout" => after(&["-k", "-s", "--signal", "--kill-after"], 1),
        "flock" | "taskset" | "chrt" => after(&["-w", "-E"], 1),
        "xargs" => after(&["-I", "-n", "-P", "-L", "-d"], 0),
        "wsl" => after(&["-d", "--distribution", "-u", "--user", "--cd"], 0),
        "npx" | "bunx" | "pnpx" | "uvx" | "dotenv" => after(RUNNER_FLAGS, 0),
        "rtk" => after_verb(&["proxy", "test", "err", "summary"]).or_else(|| after(&[], 0)),
        "uv" | "poetry" | "pipenv" | "pdm" | "hatch" | "pipx" | "rye" | "pixi" | "conda"
        | "mamba" | "micromamba" | "devbox" => after_verb(&["run"]),
        "bundle" | "npm" | "pnpm" | "yarn" | "asdf" | "rbenv" | "pyenv" => {
            after_verb(&["exec", "dlx"])
        }
        "direnv" => after_verb(&["exec"])?.get(1..),
        "mise" | "op" | "doppler" | "infisical" | "dotenvx" | "aws-vault" | "fnm" | "opam" => {
            after_verb(if name == "mise" { &["exec", "x"] } else { &["exec", "run"] })?;
            after_mark(&["--"])
        }
        "nix" => after_mark(&["-c", "--command"]),
        // A single word after the flag is a script, which is parsed as a line of its own and not unwrapped here.
        "cmd" | "pwsh" | "powershell" => {
            programs::inline_script(name, rest).filter(|words| words.len() > 1)
        }
        _ if name.starts_with("python") && rest.first()?.text == "-m" => rest.get(1..),
        _ if vocabulary::is_program(name) || REMOTE.contains(&name) => None,
        _ => behind_unknown(rest),
    }
}

/// The command that an unknown program wraps, if its arguments are a well-known file command such as `cat a.rs`.
fn behind_unknown(rest: &[Word]) -> Option<&[Word]> {
    let is_lead_in = |word: &Word| is_flag(word) || matches!(&*word.text, "run" | "exec" | "proxy");
    let inner = &rest[rest.iter().position(|word| !is_lead_in(word))?..];
    let names_file = |word: &Word| word.text.contains(['.', '/']) && !word.text.contains("://");
    let is_command = match inner[0].text.as_str() {
        "rg" | "grep" | "sed" | "awk" | "git" => inner.len() > 1,
        "cat" | "head" | "tail" | "nl" => inner.iter().any(names_file),
        _ => false,
    };
    is_command.then_some(inner)
}
