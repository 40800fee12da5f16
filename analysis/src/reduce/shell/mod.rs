//! Works out which files a shell command reads and edits, and what else it does.

mod lexer;
mod programs;
#[cfg(test)]
mod tests;

use driftgate_model::fact::{Access, Effects, NoMatch, Touch};
use driftgate_model::path;

use self::lexer::{Command, Joint, Word};
use self::programs::Action;
use super::{patch, touch};

/// How often a shell may start a shell before the rest counts as just another program.
const DEEPEST: usize = 4;

pub(super) fn effects(line: &str, cwd: Option<&str>) -> Effects {
    let mut walk = Walk::default();
    walk.line(line, Folder::Known(cwd.map(str::to_owned)), 0);
    walk.effects.no_match = match walk.chain {
        Chain { greps: false, .. } => NoMatch::Never,
        Chain { may_fail: true, .. } => NoMatch::IfSilent,
        Chain { may_fail: false, .. } => NoMatch::IfFilesExist,
    };
    walk.effects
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

#[derive(Clone)]
enum Folder {
    Known(Option<String>),
    /// After `cd "$somewhere"`.
    Lost,
}

impl Folder {
    fn path(&self) -> Option<&str> {
        match self {
            Self::Known(path) => path.as_deref(),
            Self::Lost => None,
        }
    }

    fn touch(&self, access: Access, file: &Word) -> Touch {
        let is_lost = matches!(self, Self::Lost) && !file.text.starts_with('/');
        let is_pattern = access != Access::Read && file.text.contains(['*', '?']);
        if file.computed || is_lost || is_pattern || file.text.contains('{') {
            return Touch { access, path: None };
        }
        touch(access, &file.text, self.path())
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
    chain: Chain,
}

impl Walk {
    fn line(&mut self, line: &str, folder: Folder, nesting: usize) {
        let commands = lexer::commands(line);
        // One folder for each open subshell, so that a `cd` ends with its bracket.
        let mut folders = vec![folder];
        for (index, command) in commands.iter().enumerate() {
            let innermost = folders[folders.len() - 1].clone();
            folders.resize(command.depth + 1, innermost);
            let feeder = index
                .checked_sub(1)
                .map(|before| &commands[before])
                .filter(|_| command.joint == Joint::Pipe);
            if matches!(command.joint, Joint::Then | Joint::Or) {
                self.chain = Chain::default();
            }
            let chain_before = self.chain;
            self.command(command, feeder, &mut folders[command.depth], nesting);
            if commands.get(index + 1).is_some_and(|next| next.joint == Joint::Pipe) {
                self.chain = chain_before;
            }
        }
    }

    fn command(
        &mut self,
        command: &Command<'_>,
        feeder: Option<&Command<'_>>,
        folder: &mut Folder,
        nesting: usize,
    ) {
        let (words, more_arguments) = programs::unwrap(&command.words);
        let Some((program, arguments)) = words.split_first() else { return };
        let input = command.here_document.or_else(|| feeder?.here_document);
        let output = command.stdout.as_ref().filter(|(file, _)| is_file(file));
        match programs::action(&program.text, arguments) {
            Action::Touches(Access::Read, files) => match output {
                None => {
                    let files = files.into_iter().chain(&command.stdin);
                    self.touch_all(Access::Read, files, more_arguments, folder);
                }
                Some(output) if input.is_some() => self.write(output, folder),
                Some(_) => self.effects.changes_files = true,
            },
            // `make | tee log` keeps a log; only text that the agent wrote makes it an edit.
            Action::Touches(Access::Write | Access::Append, _)
                if input.is_none() && !feeder.is_some_and(prints) => {}
            Action::Touches(access, files) => self.touch_all(access, files, more_arguments, folder),
            Action::Searches { fails_on_no_match } => {
                self.effects.searches += u32::from(feeder.is_none());
                self.chain.greps |= fails_on_no_match;
            }
            Action::Prints => output.into_iter().for_each(|output| self.write(output, folder)),
            Action::Copies(files) => {
                if let [from, to] = files[..] {
                    self.effects.touches.extend([
                        folder.touch(Access::CopyFrom, from),
                        folder.touch(Access::CopyTo, to),
                    ]);
                }
                self.change_files();
            }
            Action::AppliesPatch => {
                let text = input.or_else(|| Some(&arguments.first()?.text)).unwrap_or_default();
                self.edit(patch::touches(text, folder.path()));
            }
            Action::AppliesDiff => {
                self.edit(patch::diff_touches(input.unwrap_or_default(), folder.path()));
                self.change_files();
            }
            Action::ChangesFolder(target) => {
                let target = target.and_then(|target| folder.touch(Access::Read, target).path);
                *folder = target.map_or(Folder::Lost, |target| {
                    Folder::Known(Some(path::resolve(&target, None)))
                });
            }
            Action::RunsShell(script) if nesting < DEEPEST => {
                self.line(script, folder.clone(), nesting + 1)
            }
            Action::RunsShell(_) => self.run(false),
            Action::ChangesFiles => self.change_files(),
            Action::Idles => {}
            Action::Runs { changes_files } => {
                let mut code = arguments.iter().map(|word| word.text.as_str()).chain(input);
                self.run(changes_files || code.any(writes_files));
            }
        }
    }

    fn touch_all<'a>(
        &mut self,
        access: Access,
        files: impl IntoIterator<Item = &'a Word>,
        more: bool,
        folder: &Folder,
    ) {
        let mut touches: Vec<Touch> = files
            .into_iter()
            .filter(|file| is_file(file))
            .map(|file| folder.touch(access, file))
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

    fn write(&mut self, (file, append): &(Word, bool), folder: &Folder) {
        self.edit(vec![folder.touch(if *append { Access::Append } else { Access::Write }, file)]);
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
