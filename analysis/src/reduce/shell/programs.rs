//! What each well-known program does with its arguments.

use std::borrow::Cow;

use driftgate_model::fact::Access;

use super::lexer::{Dialect, Word};

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Action<'a> {
    Touches(Access, Vec<&'a Word>),
    /// Searches or lists files. `fails_on_no_match` is true for `grep`, and false for `find`.
    Searches {
        fails_on_no_match: bool,
    },
    /// Writes its arguments to standard output.
    Prints,
    Copies(Vec<&'a Word>),
    /// Writes text that is among its arguments, as `Set-Content -Value` does.
    Writes(Access, Vec<&'a Word>),
    AppliesPatch,
    AppliesDiff,
    ChangesFolder(Option<&'a Word>),
    RunsShell(&'a Word, Dialect),
    /// A `for` loop, with the words after `for`.
    Loops(&'a [Word]),
    EditsUnseenFiles,
    /// Prints a file from git's history, as `git show REVISION:PATH` does.
    ShowsFile(&'a str),
    /// Changes files, and checks nothing.
    ChangesFiles,
    /// Neither changes nor checks anything, but can fail.
    Looks,
    /// Neither changes nor checks anything, and hardly ever fails.
    Idles,
    Runs {
        changes_files: bool,
    },
}

/// A program's name without its folder and `.exe`, in lower case.
pub(super) fn name(program: &str) -> Cow<'_, str> {
    if program.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')) {
        return program.into();
    }
    let mut name = program.rsplit(['/', '\\']).next().unwrap_or(program).to_ascii_lowercase();
    if name.ends_with(".exe") || name.ends_with(".cmd") {
        name.truncate(name.len() - ".exe".len());
    }
    name.into()
}

/// What a program does with these arguments. `program` is a [`name`].
pub(super) fn action<'a>(program: &str, arguments: &'a [Word]) -> Action<'a> {
    let has = |flags: &[&str]| arguments.iter().any(|word| flags.contains(&word.text.as_str()));
    let reads = |valued: &[&str]| Action::Touches(Access::Read, operands(arguments, valued));
    match program {
        "cat" | "tac" | "less" | "more" => reads(&[]),
        "head" | "tail" => reads(&["-n", "-c", "--lines", "--bytes"]),
        "nl" => reads(&["-b", "-w", "-s", "-v", "-n", "-i"]),
        "bat" | "batcat" => reads(&["-r", "--line-range", "-l", "--language", "--style"]),
        "rtk read" => reads(&["-l", "--level", "-m", "--max-lines", "--tail-lines"]),
        // In `cmd`, `type` prints a file. In a POSIX shell it looks up a program, whose name has no `.` or `\`.
        "type" if arguments.iter().any(|word| word.text.contains(['.', '\\'])) => reads(&[]),
        "sed" | "gsed" => {
            let access = if arguments.iter().any(|word| is_in_place(word, "nErsuz")) {
                Access::Edit
            } else {
                Access::Read
            };
            Action::Touches(
                access,
                files_after_script(arguments, &["-e", "-f", "--expression", "-ne", "-Ee"], &[]),
            )
        }
        "awk" | "gawk" => {
            let access = if has(&["inplace"]) { Access::Edit } else { Access::Read };
            Action::Touches(access, files_after_script(arguments, &["-f"], &["-F", "-v", "-i"]))
        }
        "perl" if arguments.iter().any(|word| is_in_place(word, "0123456789pnlaw")) => {
            Action::Touches(
                Access::Edit,
                files_after_script(arguments, &["-e", "-E", "-pe", "-ne", "-0pe"], &[]),
            )
        }
        "tee" => Action::Touches(
            if has(&["-a", "--append"]) { Access::Append } else { Access::Write },
            operands(arguments, &[]),
        ),
        "rg" | "grep" | "egrep" | "fgrep" | "ag" | "ack" | "findstr" => {
            Action::Searches { fails_on_no_match: true }
        }
        "find"
            if has(&["sed", "perl"])
                && arguments.iter().any(|word| word.text == "-i" || word.text == "-pi") =>
        {
            Action::EditsUnseenFiles
        }
        "find" if has(&["-delete", "rm"]) => Action::ChangesFiles,
        "for" => Action::Loops(arguments),
        "find" | "fd" | "fdfind" | "ls" | "tree" | "dir" => {
            Action::Searches { fails_on_no_match: false }
        }
        "echo" | "printf" => Action::Prints,
        "mv" | "cp" => Action::Copies(operands(arguments, &[])),
        "move" | "copy" => Action::Copies(without_switches(arguments)),
        "apply_patch" | "applypatch" => Action::AppliesPatch,
        "patch" if !has(&["--dry-run"]) => Action::AppliesDiff,
        // Take the last operand, as Windows' `cmd` has `cd /d FOLDER`.
        "cd" | "chdir" | "pushd" => Action::ChangesFolder(operands(arguments, &[]).pop()),
        "bash" | "sh" | "zsh" | "dash" | "ksh" | "fish" | "pwsh" | "powershell" | "cmd"
        | "nix-shell" | "lean-ctx" | "su" => match inline_script(program, arguments) {
            Some([script, ..]) => Action::RunsShell(script, dialect_of(program)),
            _ => Action::Runs { changes_files: false },
        },
        "git" => git(skip_flags(arguments, &["-C", "-c"])),
        "rm" | "rmdir" | "mkdir" | "touch" | "ln" | "chmod" | "rsync" | "unzip" | "del"
        | "erase" | "rd" | "md" | "ren" | "xcopy" | "robocopy" => Action::ChangesFiles,
        "pwd" | "true" | ":" | "sleep" | "wc" | "sort" | "uniq" | "cut" | "tr" | "jq"
        | "column" | "export" | "set" | "popd" | "stat" | "file" | "date" | "done" | "fi" | "}" => {
            Action::Idles
        }
        "black" | "rustfmt" | "isort" => Action::Runs { changes_files: !has(&["--check"]) },
        _ => {
            let rewrites =
                has(&["--fix", "--write"]) || (program.starts_with("gofmt") && has(&["-w"]));
            let verbs = ["fmt", "format", "install", "add", "tidy", "generate"];
            let changes = arguments.iter().take(2).any(|word| verbs.contains(&word.text.as_str()))
                && !has(&["--check"]);
            Action::Runs { changes_files: rewrites || changes }
        }
    }
}

fn git(arguments: &[Word]) -> Action<'_> {
    let Some((verb, rest)) = arguments.split_first() else { return Action::Idles };
    match verb.text.as_str() {
        "grep" => Action::Searches { fails_on_no_match: true },
        "ls-files" => Action::Searches { fails_on_no_match: false },
        "show" => {
            let file = operands(rest, &[])
                .into_iter()
                .find_map(|word| Some(word.text.split_once(':').filter(|_| !word.computed)?.1));
            file.map_or(Action::Looks, Action::ShowsFile)
        }
        "status" | "diff" | "log" | "add" | "branch" | "blame" | "remote" | "rev-parse"
        | "fetch" => Action::Looks,
        "mv" => Action::Copies(operands(rest, &[])),
        "apply" if !rest.iter().any(|word| word.text == "--check") => Action::AppliesDiff,
        "checkout" | "switch" | "restore" | "reset" | "stash" | "merge" | "rebase" | "pull"
        | "revert" | "cherry-pick" | "clean" | "rm" => Action::ChangesFiles,
        _ => Action::Runs { changes_files: false },
    }
}

/// The arguments from `SCRIPT` onwards, in `bash -lc SCRIPT`, `pwsh -Command SCRIPT` or `cmd /c SCRIPT`.
pub(super) fn inline_script<'a>(shell: &str, arguments: &'a [Word]) -> Option<&'a [Word]> {
    let takes_script = |word: &Word| {
        let flag = word.text.to_ascii_lowercase();
        matches!(&*flag, "-command" | "--command" | "--run" | "/c" | "//c" | "/k")
            || (is_flag(word) && flag.len() <= 4 && flag.ends_with('c') && flag != "-enc")
    };
    // Any other operand is a script's file, and the flags after it are that script's.
    let is_option = |(at, word): &(usize, &Word)| {
        let is_value = arguments[..*at].last().is_some_and(|flag| {
            let flag = flag.text.to_ascii_lowercase();
            matches!(&*flag, "-executionpolicy" | "-ep" | "-windowstyle" | "-o" | "-euo" | "-eo")
        });
        is_flag(word) || is_value || matches!(shell, "cmd" | "su" | "nix-shell")
    };
    let mut options = arguments.iter().enumerate().take_while(is_option);
    options.find(|(_, word)| takes_script(word)).map(|(at, _)| &arguments[at + 1..])
}

fn dialect_of(shell: &str) -> Dialect {
    if matches!(shell, "pwsh" | "powershell") { Dialect::PowerShell } else { Dialect::Posix }
}

/// The operands that are not switches of cmd, such as `/Y`.
fn without_switches(arguments: &[Word]) -> Vec<&Word> {
    let mut files = operands(arguments, &[]);
    files.retain(|word| !(word.text.starts_with('/') && word.text.len() == 2));
    files
}

/// The file operands of a program such as `sed`, whose first operand is a script unless one of `script_flags` gives
/// that.
fn files_after_script<'a>(
    arguments: &'a [Word],
    script_flags: &[&str],
    valued: &[&str],
) -> Vec<&'a Word> {
    let flagged = arguments.iter().any(|word| script_flags.contains(&word.text.as_str()));
    let mut operands = operands(arguments, &[script_flags, valued].concat());
    // On macOS the suffix of `sed -i .bak` is a word of its own.
    operands.retain(|word| !matches!(&*word.text, ".bak" | ".orig" | ".tmp"));
    // Leave out scripts such as `s/a/b/` and assignments. A path is stored as it is, and these may hold private text.
    let is_file = |word: &&Word| {
        let is_substitution = matches!(word.text.as_bytes(), [b's', sign, ..]
            if !sign.is_ascii_alphanumeric() && word.text.bytes().filter(|it| it == sign).count() == 3);
        !is_substitution && !is_assignment(&word.text)
    };
    operands.into_iter().skip(usize::from(!flagged)).filter(is_file).collect()
}

/// The words that are neither flags nor the values of the `valued` flags.
pub(super) fn operands<'a>(mut words: &'a [Word], valued: &[&str]) -> Vec<&'a Word> {
    let mut operands = Vec::new();
    while let [operand, rest @ ..] = skip_flags(words, valued) {
        // An empty word is the backup suffix that `sed -i ''` needs on macOS.
        if operand.computed || !operand.text.is_empty() {
            operands.push(operand);
        }
        words = rest;
    }
    operands
}

pub(super) fn skip_flags<'a>(mut words: &'a [Word], valued: &[&str]) -> &'a [Word] {
    while let Some(flag) = words.first().filter(|word| is_flag(word)) {
        let length = if valued.contains(&flag.text.as_str()) { 2 } else { 1 };
        words = words.get(length..).unwrap_or_default();
    }
    words
}

pub(super) fn is_flag(word: &Word) -> bool {
    word.text.starts_with('-')
}

/// Whether this is `-i`, alone, with a suffix, or behind some of the other one-letter flags.
fn is_in_place(word: &Word, other_flags: &str) -> bool {
    let letters = word.text.strip_prefix('-').unwrap_or_default();
    letters.starts_with("-in-place")
        || letters.trim_start_matches(|flag| other_flags.contains(flag)).starts_with('i')
}

pub(super) fn is_assignment(text: &str) -> bool {
    text.split_once('=').is_some_and(|(name, _)| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}
