//! What PowerShell's cmdlets, expressions and assignments do.

use driftgate_model::fact::Access;

use super::lexer::{self, Command, Dialect, GROUP, Word};
use super::programs::{Action, is_flag};
use super::scope::Scope;
use crate::reduce::vocabulary::is_cmdlet;
use crate::word_list::WordList;

/// Parameters of the file cmdlets that take no value.
static SWITCHES: WordList = WordList::new(
    "raw force append nonewline noclobber recurse wait passthru asbytestream whatif confirm \
    verbose",
);
const PATHS: [&str; 4] = ["path", "literalpath", "filepath", "lp"];
/// The drives that hold variables, registry keys and the like.
const OTHER_DRIVES: [&str; 9] =
    ["env", "variable", "function", "alias", "hklm", "hkcu", "registry", "cert", "wsman"];

/// Whether a path such as `Env:PATH` names something other than a file.
pub(super) fn is_on_other_drive(path: &Word) -> bool {
    let drive = path.text.split_once(':').map_or("", |(drive, _)| drive);
    OTHER_DRIVES.iter().any(|other| other.eq_ignore_ascii_case(drive))
}

/// Whether a command, split as a POSIX shell would, can only be PowerShell.
pub(super) fn is_powershell(command: &Command<'_>) -> bool {
    let Some((first, rest)) = command.words.split_first() else { return false };
    let text = first.text.as_str();
    // Require a capital, as Unix programs such as `update-alternatives` look like cmdlets in lower case.
    let is_own_name = match text {
        "gc" | "gci" | "sls" | "foreach" | "get-content" | "set-content" | "add-content"
        | "out-file" | "get-childitem" | "select-string" | "set-location" => true,
        _ => text.starts_with(|first: char| first.is_ascii_uppercase()) && is_cmdlet(text),
    };
    let assigns = text.starts_with('$')
        && !text.starts_with("${")
        && (text.contains('=') || rest.first().is_some_and(|word| word.text == "="));
    let is_text = first.quoted
        && !first.computed
        && rest.is_empty()
        && (command.stdout.is_some() || text.ends_with('\n'));
    is_own_name || assigns || is_text || (text.starts_with('[') && text.contains("]::"))
}

/// Strips a leading `$name =` from a command's words. In `$name=value` with no spaces, the word is left whole.
pub(super) fn after_assignment(words: &[Word]) -> &[Word] {
    match words {
        [_, operator, value @ ..] if matches!(&*operator.text, "=" | "+=") => value,
        [name, value @ ..] if name.text.starts_with('$') && name.text.ends_with('=') => value,
        _ => words,
    }
}

/// Notes `$name = 'text'` and `foreach ($name in 'a','b')`. Any other value makes the variable unknown.
pub(super) fn assign(words: &[Word], scope: &mut Scope) {
    let Some(first) = words.first() else { return };
    let Some(variable) = first.text.strip_prefix('$') else { return };
    let (name, attached) = variable.split_once('=').unwrap_or((variable, ""));
    let value = match words {
        [_] if !attached.is_empty() => vec![first.part(attached)],
        [_, operator, value @ ..] if matches!(&*operator.text, "=" | "in") => value.to_vec(),
        _ if variable.contains('=') => Vec::new(),
        _ => return,
    };
    let is_literal = words.len() == 1 || value.iter().all(|word| word.quoted);
    let items = value.iter().filter(|_| is_literal).flat_map(items);
    scope.set(name, &items.collect::<Vec<_>>());
}

/// The items of `a,b`.
pub(super) fn items(list: &Word) -> impl Iterator<Item = Word> {
    list.text.split(',').filter(|item| !item.is_empty()).map(|item| list.part(item))
}

/// The file of a call such as `[IO.File]::ReadAllText('a')`.
pub(super) fn file_method(word: &Word) -> Option<(Access, Word)> {
    let text = word.text.to_ascii_lowercase();
    let (_, method) = text.split_once("io.file]::")?;
    let access = [("read", Access::Read), ("writeall", Access::Write), ("append", Access::Append)]
        .into_iter()
        .find_map(|(start, access)| method.starts_with(start).then_some(access))?;
    let arguments = lexer::commands(&word.groups.first()?.1, Dialect::PowerShell)?;
    Some((access, items(arguments.first()?.words.first()?).next()?))
}

/// What a PowerShell cmdlet, keyword or expression does. `None` for an external program. `is_called` is true if `&` or
/// a wrapper precedes it.
pub(super) fn action<'a>(name: &str, words: &'a [Word], is_called: bool) -> Option<Action<'a>> {
    let given = Parameters::of(&words[1..]);
    let writes = |access| match given.value(&["value", "inputobject"], 1) {
        Some(_) => Action::Writes(access, given.files()),
        None => Action::Touches(access, given.files()),
    };
    let paths: Vec<Word> = given.files().into_iter().flat_map(items).collect();
    let names_no_file = !paths.is_empty() && paths.iter().all(is_on_other_drive);
    Some(match name.strip_suffix(GROUP).unwrap_or(name) {
        "get-childitem" | "gci" | "ls" | "dir" | "new-item" | "ni" | "remove-item" | "ri"
        | "rm" | "del"
            if names_no_file =>
        {
            Action::Looks
        }
        "get-content" | "gc" | "cat" | "type" => Action::Touches(Access::Read, given.files()),
        "add-content" | "ac" => writes(Access::Append),
        "out-file" | "tee-object" if given.has("append") => writes(Access::Append),
        "set-content" | "out-file" | "tee-object" => writes(Access::Write),
        "new-item" | "ni" if given.has("value") && !given.has("name") => writes(Access::Write),
        "clear-content" => Action::Writes(Access::Write, given.files()),
        "copy-item" | "move-item" | "cpi" | "mi" => {
            let ends = [given.value(&PATHS, 0), given.value(&["destination"], 1)];
            Action::Copies(ends.into_iter().flatten().collect())
        }
        "new-item" | "ni" | "remove-item" | "ri" | "rename-item" | "expand-archive" => {
            Action::ChangesFiles
        }
        "get-childitem" | "gci" | "select-string" | "sls" => {
            Action::Searches { fails_on_no_match: false }
        }
        "set-location" | "push-location" | "sl" => Action::ChangesFolder(given.value(&PATHS, 0)),
        "write-output" | "write" => Action::Prints,
        "get-item" | "get-command" | "resolve-path" => Action::Looks,
        "if" | "elseif" | "else" | "for" | "foreach" | "while" | "do" | "try" | "catch"
        | "finally" | "switch" | "function" | "param" | "return" | "break" | "continue" | "%"
        | "?" | "select" | "where" | "measure" | "test-path" | "join-path" | "split-path"
        | "get-location" | "pop-location" | "get-date" | "start-sleep" | "write-host"
        | "out-string" | "out-null" => Action::Idles,
        _ if name.ends_with("-object") && is_cmdlet(name) => Action::Idles,
        _ if (name.starts_with("format-") || name.starts_with("convert")) && is_cmdlet(name) => {
            Action::Idles
        }
        _ if !is_called && is_expression(&words[0], name) => Action::Prints,
        _ => return None,
    })
}

/// Whether a statement that starts with this word is a value, which PowerShell prints.
fn is_expression(word: &Word, name: &str) -> bool {
    let starts_value = |first: char| "$[@-".contains(first) || first.is_ascii_digit();
    let sets_only = word.text.starts_with('$') && word.text.contains(['/', '\\', '\n']);
    word.quoted || sets_only || name.starts_with(starts_value) || name.is_empty()
}

/// A cmdlet's arguments. Their names are in lower case, and each value is the words of a list such as `a, b`.
struct Parameters<'a> {
    named: Vec<(String, &'a [Word])>,
    positional: Vec<&'a [Word]>,
}

impl<'a> Parameters<'a> {
    fn of(arguments: &'a [Word]) -> Self {
        let mut all = Self { named: Vec::new(), positional: Vec::new() };
        let mut lists = arguments.chunk_by(|a, b| a.text.ends_with(',') || b.text.starts_with(','));
        while let Some(list) = lists.next() {
            if is_flag(&list[0]) && !list[0].quoted {
                let name = list[0].text[1..].to_ascii_lowercase();
                all.named.push(match name.split_once(':') {
                    Some((name, _attached)) => (name.to_owned(), &[]),
                    None if SWITCHES.contains(&name) => (name, &[]),
                    None => (name, lists.next().unwrap_or_default()),
                });
            } else {
                all.positional.push(list);
            }
        }
        all
    }

    fn has(&self, name: &str) -> bool {
        self.named.iter().any(|(given, _)| given == name)
    }

    /// The value of the parameter with one of these `names`, or else of the one at `position`, where the path is at 0.
    fn list(&self, names: &[&str], position: usize) -> &'a [Word] {
        let named = |names: &[&str]| {
            self.named.iter().find(|(name, _)| names.contains(&&**name)).map(|(_, list)| *list)
        };
        let position = position.saturating_sub(usize::from(named(&PATHS).is_some()));
        named(names).or_else(|| self.positional.get(position).copied()).unwrap_or_default()
    }

    /// The first word of that [list](Self::list).
    fn value(&self, names: &[&str], position: usize) -> Option<&'a Word> {
        self.list(names, position).first()
    }

    fn files(&self) -> Vec<&'a Word> {
        self.list(&PATHS, 0).iter().collect()
    }
}
