//! Walks a command line to find the checks that it runs, and whether the line's exit code is that of a check.

use driftgate_model::fact::{Check, Checking, ExitMeans};

use super::invocation::Invocation;
use super::lexer::{Command, Connector};
use super::programs::{self, Action};
use super::{checks, wrappers};
use crate::reduce::test_source::is_test_file;

const MAX_PROGRAMS: usize = 8;
/// How many names may turn out to be masked before the search for programs ends.
const MAX_MASKED: usize = 64;

/// What has been seen so far of one or more command lines.
#[derive(Default)]
pub(in crate::reduce) struct CheckWalk {
    check: Option<Check>,
    /// The words of the command that runs the check.
    words: Vec<String>,
    /// Whether something after the check, such as `; echo` or `| tail`, has discarded its exit code.
    is_exit_hidden: bool,
    has_pipefail: bool,
    /// How many commands other than test runs could make the line fail.
    fallible: usize,
    /// Each program, with how likely it is to be the one that does the line's work.
    programs: Vec<(u8, String)>,
    deletes_tests: bool,
}

impl CheckWalk {
    /// Notes how the next command is joined to the one before.
    pub(super) fn connect(&mut self, connector: Connector) {
        self.is_exit_hidden |= match connector {
            Connector::And => false,
            Connector::Pipe => !self.has_pipefail,
            Connector::Then | Connector::Or => true,
        };
    }

    pub(super) fn command(&mut self, command: &Command<'_>, invocation: &Invocation<'_>) {
        let Invocation { name, action, .. } = invocation;
        let arguments = invocation.arguments();
        let has = |text: &str| arguments.iter().any(|word| word.text == text);
        self.has_pipefail |= name == "set" && has("pipefail");
        self.deletes_tests |= (name == "rm" || (name == "git" && has("rm")))
            && arguments
                .iter()
                .any(|word| is_test_file(&word.text) && !word.text.starts_with("/tmp"));
        if matches!(action, Action::RunsShell(..)) {
            return;
        }
        let is_run = matches!(action, Action::Runs { .. });
        let check = is_run.then(|| checks::of(name, arguments)).flatten();
        if check.is_some() && check >= self.check {
            // If an earlier check of this kind lost its exit code, it stays lost, unless this command reruns that
            // check.
            let words: Vec<String> = command.words.iter().map(|it| it.text.to_string()).collect();
            let is_lost = check == self.check && self.is_exit_hidden && words != self.words;
            self.words = words;
            self.is_exit_hidden = command.is_background || is_lost;
            self.check = check;
        }
        self.fallible += usize::from(is_run && check != Some(Check::Tests));
        let rank = match action {
            _ if check == Some(Check::Tests) => 4,
            _ if check.is_some() => 3,
            Action::Idles | Action::Prints | Action::ChangesFolder(_) | Action::Loops(_) => 0,
            _ if command.connector == Connector::Pipe => 0,
            Action::Runs { .. } => 2,
            _ => 1,
        };
        self.programs.push((rank, name.trim_end_matches(" read").to_owned()));
        let places = wrappers::places(&command.words).into_iter();
        self.programs.extend(places.map(|at| (0, programs::name(&command.words[at].text).into())));
    }

    /// Marks the command as one that its tool runs in the background.
    pub fn hide_exit(&mut self) {
        self.is_exit_hidden = true;
    }

    /// Sums up the walk. A program is listed only if `is_kept` accepts it, as masking decides which words may be
    /// stored.
    pub fn finish(mut self, is_kept: impl Fn(&str) -> bool) -> Checking {
        self.programs.sort_by_key(|(rank, _)| std::cmp::Reverse(*rank));
        let mut programs: Vec<String> = Vec::new();
        let mut masked: Vec<String> = Vec::new();
        for (_, name) in self.programs {
            if programs.len() == MAX_PROGRAMS || masked.len() == MAX_MASKED {
                break;
            } else if !programs.contains(&name) && !masked.contains(&name) {
                if is_kept(&name) { &mut programs } else { &mut masked }.push(name);
            }
        }
        let exit = match self.fallible {
            _ if self.is_exit_hidden || self.check.is_none() => ExitMeans::Nothing,
            0 => ExitMeans::PassOrFailure,
            _ => ExitMeans::Pass,
        };
        Checking { check: self.check, exit, programs, weakens_tests: self.deletes_tests }
    }
}
