//! Works out which files a shell command reads and edits, and what else it does.

mod lexer;
mod programs;
mod scope;
#[cfg(test)]
mod tests;
mod waiting;

use driftgate_model::fact::{Access, Effects, NoMatch, Pace, Touch};

use self::lexer::{Command, Joint, Word};
use self::programs::Action;
use self::scope::Scope;
pub(super) use self::waiting::sleeps;
use super::patch;

/// How often a shell may start a shell before the rest counts as just another program.
const DEEPEST: usize = 4;

pub(super) fn effects(line: &str, cwd: Option<&str>) -> Effects {
    read(line, cwd).0
}

/// Also gives each simple command, without the text that it prints or writes.
pub(super) fn read(line: &str, cwd: Option<&str>) -> (Effects, Vec<String>) {
    let mut walk = Walk::default();
    walk.line(line, Scope::new(cwd), 0);
    walk.effects.no_match = match walk.chain {
        Chain { greps: false, .. } => NoMatch::Never,
        Chain { may_fail: true, .. } => NoMatch::IfSilent,
        Chain { may_fail: false, .. } => NoMatch::IfFilesExist,
    };
    // In `make > log; tail log` the look is at its own work.
    if walk.works && walk.effects.pace == Pace::Steps {
        walk.effects.pace = Pace::Once;
    }
    (walk.effects, walk.commands)
}

/// Turns a list of words back into a command line. That of `bash -lc SCRIPT` is the script.
pub(super) fn join(words: &[String]) -> String {
    let parsed: Vec<Word> =
        words.iter().map(|text| Word { text: text.clone(), computed: false }).collect();
    match parsed.split_first().map(|(program, rest)| (programs::action(&program.text, rest), rest))
    {
        Some((Action::RunsShell(script), _)) => script.to_owned(),
        _ => {
            let is_plain = |word: &str| {
                !word.is_empty()
                    && word.chars().all(|c| c.is_alphanumeric() || "-_./=,:@+".contains(c))
            };
            let quote = |word: &String| {
                if is_plain(word) {
                    word.clone()
                } else {
                    format!("'{}'", word.replace('\'', r"'\''"))
                }
            };
            words.iter().map(quote).collect::<Vec<_>>().join(" ")
        }
    }
}

/// The last `a && b && c` of the line, whose exit code is the line's. A pipeline's is its last stage's.
#[derive(Default, Clone, Copy)]
struct Chain {
    greps: bool,
    may_fail: bool,
}

#[derive(Default)]
struct Walk {
    effects: Effects,
    commands: Vec<String>,
    chain: Chain,
    /// It runs a program that is more than a look at how something is getting on.
    works: bool,
}

impl Walk {
    fn line(&mut self, line: &str, scope: Scope, nesting: usize) {
        let commands = lexer::commands(line);
        // One scope for each open subshell, so that a `cd` ends with its bracket.
        let mut scopes = vec![scope];
        for (index, command) in commands.iter().enumerate() {
            if scopes.len() != command.depth + 1 {
                scopes.resize(command.depth + 1, scopes[scopes.len() - 1].clone());
            }
            let feeder = index
                .checked_sub(1)
                .map(|before| &commands[before])
                .filter(|_| command.joint == Joint::Pipe);
            if matches!(command.joint, Joint::Then | Joint::Or) {
                self.chain = Chain::default();
            }
            let chain_before = self.chain;
            self.command(command, feeder, &mut scopes[command.depth], nesting);
            if commands.get(index + 1).is_some_and(|next| next.joint == Joint::Pipe) {
                self.chain = chain_before;
            }
        }
    }

    fn command(
        &mut self,
        command: &Command<'_>,
        feeder: Option<&Command<'_>>,
        scope: &mut Scope,
        nesting: usize,
    ) {
        let (words, more_arguments) = programs::unwrap(&command.words);
        let Some((program, arguments)) = words.split_first() else {
            for (word, (name, value)) in
                command.words.iter().filter_map(|word| Some((word, word.text.split_once('=')?)))
            {
                scope.set(name, &[Word { text: value.to_owned(), ..*word }]);
            }
            return;
        };
        let pace = waiting::pace(&program.text, arguments, feeder.is_some());
        self.effects.pace = self.effects.pace.max(pace);
        let input = command.here_document.or_else(|| feeder?.here_document);
        let output = command.stdout.as_ref().filter(|(file, _)| is_file(file));
        let action = programs::action(&program.text, arguments);
        let has_content = matches!(
            action,
            Action::Prints | Action::AppliesPatch | Action::EditsUnseenFiles | Action::Loops(_)
        ) || matches!(action, Action::Touches(access, _) if access.is_edit());
        let kept = &command.words
            [..command.words.len().saturating_sub(if has_content { arguments.len() } else { 0 })];
        let kept = kept
            .iter()
            .map(|word| if word.text.contains(char::is_whitespace) { "''" } else { &word.text });
        self.commands.push(kept.collect::<Vec<_>>().join(" "));
        match action {
            Action::Touches(Access::Read, files) => match output {
                None => {
                    let files = files.into_iter().chain(&command.stdin);
                    self.touch_all(Access::Read, files, more_arguments, scope);
                }
                Some(output) if input.is_some() => self.write(output, scope),
                Some(_) => self.effects.changes_files = true,
            },
            // `make | tee log` keeps a log; only text that the agent wrote makes it an edit.
            Action::Touches(Access::Write | Access::Append, _)
                if input.is_none() && !feeder.is_some_and(prints) => {}
            Action::Touches(access, files) => self.touch_all(access, files, more_arguments, scope),
            Action::Searches { fails_on_no_match } => {
                self.effects.searches += u32::from(feeder.is_none());
                self.chain.greps |= fails_on_no_match;
            }
            Action::Prints => output.into_iter().for_each(|output| self.write(output, scope)),
            Action::Copies(files) => {
                if let [from, to] = files[..] {
                    let pairs = scope
                        .touches(Access::CopyFrom, from)
                        .into_iter()
                        .zip(scope.touches(Access::CopyTo, to));
                    self.effects.touches.extend(pairs.flat_map(<[Touch; 2]>::from));
                }
                self.change_files();
            }
            Action::AppliesPatch => {
                let text = input.or_else(|| Some(&arguments.first()?.text)).unwrap_or_default();
                self.edit(patch::touches(text, scope.folder()));
            }
            Action::AppliesDiff => {
                self.edit(patch::diff_touches(input.unwrap_or_default(), scope.folder()));
                self.change_files();
            }
            Action::ChangesFolder(target) => scope.change_folder(target),
            Action::Loops([name, _in, values @ ..]) => scope.set(&name.text, values),
            Action::EditsUnseenFiles => self.edit(vec![Touch { access: Access::Edit, path: None }]),
            Action::ShowsFile(file) if output.is_none() => {
                self.effects.touches.extend(
                    scope.touches(Access::Read, &Word { text: file.to_owned(), computed: false }),
                );
            }
            Action::Looks | Action::ShowsFile(_) => self.chain.may_fail = true,
            Action::RunsShell(script) if nesting < DEEPEST => {
                self.line(script, scope.clone(), nesting + 1)
            }
            Action::RunsShell(_) => self.run(false),
            Action::ChangesFiles => self.change_files(),
            Action::Idles | Action::Loops(_) => {}
            Action::Runs { changes_files } => {
                let mut code = arguments.iter().map(|word| word.text.as_str()).chain(input);
                self.works |= pace == Pace::Once && feeder.is_none();
                if code.clone().any(sleeps) {
                    self.effects.pace = Pace::Waits;
                }
                if code.any(writes_files) {
                    self.change_files();
                } else {
                    self.run(changes_files);
                }
            }
        }
    }

    fn touch_all<'a>(
        &mut self,
        access: Access,
        files: impl IntoIterator<Item = &'a Word>,
        more: bool,
        scope: &Scope,
    ) {
        let mut touches: Vec<Touch> = files
            .into_iter()
            .filter(|file| is_file(file))
            .flat_map(|file| scope.touches(access, file))
            .collect();
        if more && touches.is_empty() {
            touches.push(Touch { access, path: None });
        }
        if access.is_edit() {
            self.edit(touches);
        } else {
            self.effects.touches.extend(touches);
        }
    }

    fn write(&mut self, (file, append): &(Word, bool), scope: &Scope) {
        self.edit(scope.touches(if *append { Access::Append } else { Access::Write }, file));
    }

    fn edit(&mut self, touches: Vec<Touch>) {
        self.effects.runs &= touches.is_empty();
        self.chain.may_fail = true;
        self.effects.touches.extend(touches);
    }

    fn change_files(&mut self) {
        self.effects.changes_files = true;
        self.chain.may_fail = true;
    }

    fn run(&mut self, changes_files: bool) {
        self.effects.runs = true;
        self.effects.changes_files |= changes_files;
        self.chain.may_fail = true;
    }
}

fn is_file(word: &Word) -> bool {
    !word.text.starts_with("/dev/")
}

fn prints(command: &Command<'_>) -> bool {
    let (words, _) = programs::unwrap(&command.words);
    words
        .split_first()
        .is_some_and(|(program, rest)| programs::action(&program.text, rest) == Action::Prints)
}

/// Whether inline Python or JavaScript looks as if it writes a file.
fn writes_files(code: &str) -> bool {
    [".write_text(", "writeFileSync(", "f.write(", ").write("]
        .iter()
        .any(|call| code.contains(call))
}
