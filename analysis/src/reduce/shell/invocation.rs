//! Parses a command line, and finds the program and arguments of each of its commands.

use std::borrow::Cow;

use super::lexer::{self, Command, Dialect, Word};
use super::programs::{self, Action};
use super::{powershell, wrappers};

/// How deeply shells and brackets may nest before the rest counts as just another program.
pub(super) const MAX_NESTING: usize = 6;

/// The simple commands of a line, and the dialect that they turned out to be in. `None` if it is too long to read.
pub(super) fn parse(line: &str, dialect: Dialect) -> Option<(Vec<Command<'_>>, Dialect)> {
    let commands = lexer::commands(line, dialect)?;
    if dialect == Dialect::Posix && commands.iter().any(powershell::is_powershell) {
        Some((lexer::commands(line, Dialect::PowerShell)?, Dialect::PowerShell))
    } else {
        Some((commands, dialect))
    }
}

/// A simple command without the assignments and wrappers, such as `CI=1` or `sudo`, before its program.
pub(super) struct Invocation<'a> {
    /// The program's [`programs::name`].
    pub name: Cow<'a, str>,
    /// The program and its arguments.
    pub words: &'a [Word],
    pub action: Action<'a>,
    /// `xargs` or the like adds arguments that cannot be seen.
    pub has_more_arguments: bool,
}

impl<'a> Invocation<'a> {
    /// Finds the program and arguments among a command's words. `None` if the command only sets variables.
    pub fn of(all: &'a [Word], dialect: Dialect) -> Option<Self> {
        let is_powershell = dialect == Dialect::PowerShell;
        let value = if is_powershell { powershell::after_assignment(all) } else { all };
        let (words, has_more_arguments) = wrappers::unwrap(value);
        let (program, arguments) = words.split_first()?;
        let before = &value[..value.len() - words.len()];
        let name = wrappers::program_name(before, program, is_powershell);
        let action = is_powershell
            .then(|| powershell::action(&name, words, !before.is_empty()))
            .flatten()
            .unwrap_or_else(|| programs::action(&name, arguments));
        Some(Self { name, words, action, has_more_arguments })
    }

    pub fn arguments(&self) -> &'a [Word] {
        &self.words[1..]
    }
}
