//! What each well-known program does with its arguments.

use driftgate_model::fact::Access;

use super::lexer::Word;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Action<'a> {
    Touches(Access, Vec<&'a Word>),
    /// `fails_on_no_match` is true of `grep`, and not of `find`.
    Searches {
        fails_on_no_match: bool,
    },
    /// Writes its arguments to standard output.
    Prints,
    Copies(Vec<&'a Word>),
    AppliesPatch,
    AppliesDiff,
    ChangesFolder(Option<&'a Word>),
    RunsShell(&'a str),
    /// The words after `for`.
    Loops(&'a [Word]),
    EditsUnseenFiles,
    /// `git show REVISION:PATH`.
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

/// Drops what stands before the program: keywords, assignments, and wrappers such as `sudo`.
/// Also says whether `xargs` or the like will add arguments that cannot be seen.
pub(super) fn unwrap(mut words: &[Word]) -> (&[Word], bool) {
    let mut more_arguments = false;
    while let [first, rest @ ..] = words {
        let valued: &[&str] = match first.text.as_str() {
            "if" | "then" | "else" | "elif" | "while" | "until" | "do" | "!" | "{" | "time"
            | "nohup" | "exec" | "builtin" => &[],
            "command" if !rest.first().is_some_and(is_flag) => &[],
            "sudo" | "env" => &["-u"],
            "nice" => &["-n"],
            "timeout" => {
                words = skip_flags(rest, &["-k", "-s"]).get(1..).unwrap_or_default();
                continue;
            }
            "xargs" => {
                more_arguments = true;
                &["-I", "-n", "-P", "-L", "-d"]
            }
            text if is_assignment(text) => &[],
            _ => break,
        };
        words = skip_flags(rest, valued);
    }
    (words, more_arguments)
}

pub(super) fn action<'a>(program: &str, arguments: &'a [Word]) -> Action<'a> {
    let program = program.rsplit(['/', '\\']).next().unwrap_or(program).to_ascii_lowercase();
    let has = |flags: &[&str]| arguments.iter().any(|word| flags.contains(&word.text.as_str()));
    let reads = |valued: &[&str]| Action::Touches(Access::Read, operands(arguments, valued));
    match program.trim_end_matches(".exe") {
        "cat" | "tac" | "less" | "more" => reads(&[]),
        "head" | "tail" => reads(&["-n", "-c", "--lines", "--bytes"]),
        "nl" => reads(&["-b", "-w", "-s", "-v", "-n", "-i"]),
        "bat" | "batcat" => reads(&["-r", "--line-range", "-l", "--language", "--style"]),
        "get-content" | "gc" => reads(&["-TotalCount", "-Tail", "-Head", "-First", "-Encoding"]),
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
        "rg" | "grep" | "egrep" | "fgrep" | "ag" | "ack" => {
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
        "find" | "fd" | "fdfind" | "ls" | "tree" | "get-childitem" | "select-string" => {
            Action::Searches { fails_on_no_match: false }
        }
        "echo" | "printf" => Action::Prints,
        "mv" | "cp" => Action::Copies(operands(arguments, &[])),
        "apply_patch" | "applypatch" => Action::AppliesPatch,
        "patch" if !has(&["--dry-run"]) => Action::AppliesDiff,
        "cd" | "pushd" | "set-location" => {
            Action::ChangesFolder(operands(arguments, &[]).first().copied())
        }
        "bash" | "sh" | "zsh" | "dash" | "pwsh" | "powershell" => inline_script(arguments)
            .map_or(Action::Runs { changes_files: false }, Action::RunsShell),
        "git" => git(skip_flags(arguments, &["-C", "-c"])),
        "rm" | "rmdir" | "mkdir" | "touch" | "ln" | "chmod" | "rsync" | "unzip" => {
            Action::ChangesFiles
        }
        "pwd" | "true" | ":" | "sleep" | "wc" | "sort" | "uniq" | "cut" | "tr" | "jq"
        | "column" | "export" | "set" | "popd" | "stat" | "file" | "date" | "done" | "fi" | "}"
        | "select-object" => Action::Idles,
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

/// The script of `bash -lc SCRIPT` and its kin.
pub(super) fn inline_script(arguments: &[Word]) -> Option<&str> {
    let takes_script = |word: &Word| {
        word.text == "-Command"
            || (is_flag(word) && word.text.len() <= 4 && word.text.ends_with('c'))
    };
    let flag = arguments.iter().take_while(|word| is_flag(word)).position(takes_script)?;
    Some(&arguments.get(flag + 1)?.text)
}

/// The files of a program whose first operand is a script, unless one of `script_flags` brings it.
fn files_after_script<'a>(
    arguments: &'a [Word],
    script_flags: &[&str],
    valued: &[&str],
) -> Vec<&'a Word> {
    let flagged = arguments.iter().any(|word| script_flags.contains(&word.text.as_str()));
    let operands = operands(arguments, &[script_flags, valued].concat());
    operands.into_iter().skip(usize::from(!flagged)).collect()
}

/// The words that are neither flags nor the values of the `valued` flags.
fn operands<'a>(mut words: &'a [Word], valued: &[&str]) -> Vec<&'a Word> {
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

fn skip_flags<'a>(mut words: &'a [Word], valued: &[&str]) -> &'a [Word] {
    while let Some(flag) = words.first().filter(|word| is_flag(word)) {
        let length = if valued.contains(&flag.text.as_str()) { 2 } else { 1 };
        words = words.get(length..).unwrap_or_default();
    }
    words
}

fn is_flag(word: &Word) -> bool {
    word.text.starts_with('-')
}

/// Whether this is `-i`, alone, with a suffix, or behind some of the other one-letter flags.
fn is_in_place(word: &Word, other_flags: &str) -> bool {
    let letters = word.text.strip_prefix('-').unwrap_or_default();
    letters.starts_with("-in-place")
        || letters.trim_start_matches(|flag| other_flags.contains(flag)).starts_with('i')
}

fn is_assignment(text: &str) -> bool {
    text.split_once('=').is_some_and(|(name, _)| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}
