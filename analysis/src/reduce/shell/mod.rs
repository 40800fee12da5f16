//! Works out which files a shell command reads and edits, and what else it does.

mod checking;
mod checks;
mod invocation;
mod lexer;
pub(super) mod mask;
mod powershell;
mod programs;
mod scope;
#[cfg(test)]
mod tests;
mod waiting;
mod wrappers;

use driftgate_model::fact::{Access, Effects, NoMatch, Pace, Touch};

pub(super) use self::checking::CheckWalk;
use self::invocation::{Invocation, MAX_NESTING, parse};
pub(super) use self::lexer::Dialect;
use self::lexer::{Command, Connector, Word};
use self::programs::Action;
use self::scope::Scope;
pub(super) use self::waiting::sleeps;
use super::{limits, patch};

/// Subshells nested deeper than this share one scope.
const MAX_SUBSHELLS: usize = 16;

/// Works out what a command line does, and adds its checks to `checks`. A line that is plainly PowerShell is read as
/// PowerShell, whatever the `dialect`.
pub(super) fn effects(
    line: &str,
    dialect: Dialect,
    cwd: Option<&str>,
    checks: &mut CheckWalk,
) -> Effects {
    let mut walk = Walk { checks: std::mem::take(checks), ..Walk::default() };
    walk.line(line, dialect, &mut Scope::new(cwd), 0);
    *checks = walk.checks;
    walk.effects.no_match = match walk.chain {
        Chain { greps: false, .. } => NoMatch::Never,
        Chain { may_fail: true, .. } => NoMatch::IfSilent,
        Chain { may_fail: false, .. } => NoMatch::IfFilesExist,
    };
    // In `make > log; tail log`, `tail` shows the command's own output and is no poll.
    if walk.works && walk.effects.pace == Pace::Steps {
        walk.effects.pace = Pace::Once;
    }
    walk.effects
}

/// The words of each simple command in a POSIX shell line. A file read through `<` is the command's last word. Commands
/// in substitutions follow the command that contains them. A variable stays in a word as `$name`.
pub fn simple_commands(line: &str) -> Vec<Vec<String>> {
    let mut all = Vec::new();
    for command in lexer::commands(line, Dialect::Posix).unwrap_or_default() {
        let words = || command.words.iter().chain(&command.stdin);
        all.push(words().map(|word| word.text.clone()).collect());
        all.extend(
            words().flat_map(|word| &word.groups).flat_map(|(_, code)| simple_commands(code)),
        );
    }
    all
}

/// The first program in a command line that edits a file: `sed` in `cd src && sed -i s/a/b/ c`.
pub fn editing_program(line: &str) -> Option<String> {
    editor_in(line, Dialect::Posix, 0)
}

fn editor_in(line: &str, dialect: Dialect, nesting: usize) -> Option<String> {
    let (commands, dialect) = parse(line, dialect)?;
    commands.iter().find_map(|command| {
        let Invocation { name, action, .. } = Invocation::of(&command.words, dialect)?;
        let is_redirected = command.stdout.as_ref().is_some_and(|(file, _)| is_file(file));
        let edits = match action {
            Action::RunsShell(script, dialect) if nesting < MAX_NESTING => {
                return editor_in(&script.text, dialect, nesting + 1);
            }
            Action::Touches(Access::Read, _) | Action::Prints => is_redirected,
            Action::Touches(access, _) | Action::Writes(access, _) => access.is_edit(),
            Action::AppliesPatch | Action::AppliesDiff | Action::EditsUnseenFiles => true,
            _ => false,
        };
        edits.then(|| name.into_owned())
    })
}

/// Turns a list of words back into a command line. For `bash -lc SCRIPT`, the result is just the script.
pub(super) fn join(words: &[&str]) -> String {
    let parsed: Vec<Word> = words.iter().map(|text| Word::plain(text)).collect();
    let action = parsed
        .split_first()
        .map(|(program, rest)| programs::action(&programs::name(&program.text), rest));
    match action {
        Some(Action::RunsShell(script, _)) if Some(script) == parsed.last() => script.text.clone(),
        _ => {
            let is_plain = |word: &str| {
                !word.is_empty()
                    && word.chars().all(|c| c.is_alphanumeric() || "-_./=,:@+".contains(c))
            };
            let quote = |word: &&str| {
                if is_plain(word) {
                    (*word).to_owned()
                } else {
                    format!("'{}'", word.replace('\'', r"'\''"))
                }
            };
            words.iter().map(quote).collect::<Vec<_>>().join(" ")
        }
    }
}

/// What is known of the line's last `a && b && c` chain, which sets its exit code. In a pipeline, only the last stage
/// counts.
#[derive(Default, Clone, Copy)]
struct Chain {
    greps: bool,
    may_fail: bool,
}

/// What the earlier stages of a pipeline pass to a command.
#[derive(Default, Clone, Copy)]
struct Input<'a> {
    is_piped: bool,
    /// A here-document or a here-string.
    document: Option<&'a str>,
    /// Whether the input is text that the agent wrote, rather than a program's output.
    is_written: bool,
    /// How many touches there were before the pipeline began.
    first_touch: usize,
}

#[derive(Default)]
struct Walk {
    effects: Effects,
    checks: CheckWalk,
    chain: Chain,
    /// Whether the line runs a program that does more than check on progress.
    works: bool,
}

impl Walk {
    fn line(&mut self, line: &str, dialect: Dialect, scope: &mut Scope, nesting: usize) {
        let Some((commands, dialect)) = parse(line, dialect) else { return self.run(false) };
        // The saved scope outside each open subshell, so that a `cd` inside `( … )` is undone at the closing bracket.
        let mut outer = Vec::new();
        let mut input = Input::default();
        for (index, command) in commands.iter().enumerate() {
            let depth = command.depth.min(MAX_SUBSHELLS);
            if let Some(restored) = outer.drain(depth.min(outer.len())..).next() {
                *scope = restored;
            }
            outer.resize_with(depth, || scope.clone());
            if command.connector != Connector::Pipe {
                input = Input { first_touch: self.effects.touches.len(), ..Input::default() };
            }
            if matches!(command.connector, Connector::Then | Connector::Or) {
                self.chain = Chain::default();
            }
            if index > 0 {
                self.checks.connect(command.connector);
            }
            let chain_before = self.chain;
            if dialect == Dialect::PowerShell {
                self.brackets(command, scope, nesting);
            }
            input = self.command(command, dialect, input, scope, nesting);
            self.effects.touches.truncate(limits::TOUCHES);
            if commands.get(index + 1).is_some_and(|next| next.connector == Connector::Pipe) {
                self.chain = chain_before;
            }
        }
    }

    /// Follows the code in a PowerShell command's brackets, and the variables that it sets.
    fn brackets(&mut self, command: &Command<'_>, scope: &mut Scope, nesting: usize) {
        powershell::assign(&command.words, scope);
        for word in &command.words {
            if let Some((access, file)) = powershell::file_method(word) {
                self.touch_all(access, [&file], false, scope);
            }
            for (_, code) in word.groups.iter().filter(|_| nesting < MAX_NESTING) {
                // A hash table such as `@{ name = 1 }` holds fields, and not commands.
                if !word.text.contains("@$(") || word.groups[0].0 != "{" {
                    self.line(code, Dialect::PowerShell, scope, nesting + 1);
                }
            }
        }
    }

    /// Records the effects of one simple command, and returns the input that the next stage of its pipeline would get.
    fn command<'a>(
        &mut self,
        command: &'a Command<'a>,
        dialect: Dialect,
        piped: Input<'a>,
        scope: &mut Scope,
        nesting: usize,
    ) -> Input<'a> {
        if waiting::opens_port(command) {
            self.effects.pace = Pace::Waits;
        }
        let Some(invocation) = Invocation::of(&command.words, dialect) else {
            for word in &command.words {
                if let Some((name, value)) = word.text.split_once('=') {
                    scope.set(name, &[word.part(value)]);
                }
            }
            return Input { is_piped: true, ..piped };
        };
        self.checks.command(command, &invocation);
        let arguments = invocation.arguments();
        let Invocation { name, words, action, has_more_arguments: more_arguments } = invocation;
        let pace = waiting::pace(&name, arguments, piped.is_piped);
        self.effects.pace = self.effects.pace.max(pace);
        let here_string = command.redirections.iter().find(|(operator, _)| *operator == "<<<");
        let own_document = command
            .here_document
            .or(here_string.map(|(_, word)| &*word.text))
            .or(Some(&*words[0].text).filter(|text| text.contains('\n')));
        let input = own_document.or(piped.document);
        let output = command.stdout.as_ref().filter(|(file, _)| is_file(file));
        // PowerShell's filters pass on what they were given, or what `Get-Content` read.
        let passes_text_on = dialect == Dialect::PowerShell
            && matches!(action, Action::Idles | Action::Prints | Action::Touches(Access::Read, _));
        let is_written = if passes_text_on {
            piped.is_written || !piped.is_piped
        } else {
            own_document.is_some() || action == Action::Prints
        };
        match action {
            Action::Touches(Access::Read, files) => match output {
                None if dialect == Dialect::PowerShell => {
                    let files: Vec<Word> = files.into_iter().flat_map(powershell::items).collect();
                    self.touch_all(
                        Access::Read,
                        &files,
                        piped.is_piped && name.contains('-'),
                        scope,
                    );
                }
                None => {
                    let files = files.into_iter().chain(&command.stdin);
                    self.touch_all(Access::Read, files, more_arguments, scope);
                }
                Some(output) if input.is_some() => self.write(output, scope),
                Some(_) => self.effects.changes_files = true,
            },
            // `make | tee log` keeps a log; only text that the agent wrote makes it an edit.
            Action::Touches(Access::Write | Access::Append, _)
                if input.is_none() && !piped.is_written => {}
            Action::Touches(access @ (Access::Write | Access::Append), files)
            | Action::Writes(access, files) => {
                let files: Vec<Word> = match dialect {
                    Dialect::PowerShell => files.into_iter().flat_map(powershell::items).collect(),
                    Dialect::Posix => files.into_iter().cloned().collect(),
                };
                self.touch_all(access, &files, more_arguments, scope);
                self.join_read_and_write(piped.first_touch);
            }
            Action::Touches(access, files) => self.touch_all(access, files, more_arguments, scope),
            Action::Searches { fails_on_no_match } => {
                self.effects.searches += u32::from(!piped.is_piped);
                self.chain.greps |= fails_on_no_match;
            }
            Action::Prints => {
                if let Some(output) = output {
                    self.write(output, scope);
                }
            }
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
                self.effects.touches.extend(scope.touches(Access::Read, &Word::plain(file)));
            }
            Action::Looks | Action::ShowsFile(_) => self.chain.may_fail = true,
            Action::RunsShell(script, dialect) if nesting < MAX_NESTING => {
                self.line(&script.text, dialect, &mut scope.clone(), nesting + 1)
            }
            Action::RunsShell(..) => self.run(false),
            Action::ChangesFiles => self.change_files(),
            Action::Idles | Action::Loops(_) => {}
            Action::Runs { changes_files } => {
                let mut code = arguments.iter().map(|word| word.text.as_str()).chain(input);
                self.works |= pace == Pace::Once && !piped.is_piped;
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
        Input { is_piped: true, document: own_document, is_written, ..piped }
    }

    /// Merges a pipeline's read and write of one file into an edit in place, like `sed -i`. In
    /// `(Get-Content a) -replace … | Set-Content a`, the agent never sees the file.
    fn join_read_and_write(&mut self, first_touch: usize) {
        let touches = &mut self.effects.touches;
        if let [read, write] = &touches[first_touch.min(touches.len())..]
            && (read.access, write.access) == (Access::Read, Access::Write)
            && read.path == write.path
        {
            touches.pop();
            touches[first_touch].access = Access::Edit;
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
            .take(limits::TOUCHES.saturating_sub(self.effects.touches.len()))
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
        && !powershell::is_on_other_drive(word)
        && !["nul", "$null"].iter().any(|sink| word.text.eq_ignore_ascii_case(sink))
}

/// Whether inline Python or JavaScript looks as if it writes a file.
fn writes_files(code: &str) -> bool {
    [".write_text(", "writeFileSync(", "f.write(", ").write("]
        .iter()
        .any(|call| code.contains(call))
}
