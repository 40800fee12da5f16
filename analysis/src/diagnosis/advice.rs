//! Describes each cause of failure in words, and says what to do about it.

use driftgate_model::Agent;
use driftgate_model::fact::Fault;

use crate::trajectory::FailureCause;

/// How avoidable a failure is when the set-up or the instructions cause it: it recurs until they change.
const BY_SETUP: f64 = 1.0;
/// How avoidable a failure is when the agent slips: an instruction makes that rarer.
const BY_HABIT: f64 = 0.3;
/// How avoidable a failure is when the agent guesses wrong: a guess is often the quickest way to find out.
const BY_GUESS: f64 = 0.1;
/// How avoidable a failure is when it is an ordinary part of the work, such as a failing test.
const BY_WORK: f64 = 0.0;

pub(super) struct Advice {
    pub summary: String,
    pub remedy: Option<String>,
    /// How much of the cause the user can remove, from 0 to 1.
    pub avoidable: f64,
}

/// Describes a failure in words that follow the program's or tool's name, such as "times out".
pub(super) fn predicate(cause: FailureCause<'_>) -> &'static str {
    match cause.fault {
        Fault::NotRead => "is used on a file that was not read first",
        Fault::TextNotFound => "does not find the text to replace",
        Fault::NotUnique => "finds the text to replace more than once",
        Fault::StaleFile => "is used on a file that has changed since it was read",
        Fault::TooLarge => "is used on a file that is too large",
        Fault::MissingProgram if cause.program.is_some() => "is not found",
        Fault::MissingProgram => "needs a program that is not found",
        Fault::MissingTask => "has no such script or task",
        Fault::NoTests => "finds no test to run",
        Fault::MissingModule => "cannot find a module",
        Fault::MissingFile => "is given a path that does not exist",
        Fault::UnmatchedGlob => "has a pattern that the shell cannot match",
        Fault::MissingOther => "is asked for something that does not exist",
        Fault::BadUsage => "rejects a subcommand, flag or value",
        Fault::BadArguments => "is called with arguments that it does not take",
        Fault::ShellSyntax => "has a command that the shell cannot parse",
        Fault::Denied => "is denied permission",
        Fault::Unauthorized => "is not logged in, or lacks the right",
        Fault::Timeout => "times out",
        Fault::Network => "cannot reach a host",
        Fault::RateLimit => "hits a rate limit",
        Fault::Conflict => "meets a conflict",
        Fault::Build => "reports errors in the code",
        Fault::Lint => "reports lint or format errors",
        Fault::Test => "reports failing tests",
        Fault::Other => "fails for another reason",
    }
}

pub(super) fn of(cause: FailureCause<'_>, agent: &str) -> Advice {
    let name = format!("`{}`", cause.program.unwrap_or(cause.tool));
    let agent = agent.parse::<Agent>().ok();
    let file = match agent {
        Some(Agent::ClaudeCode) => "CLAUDE.md",
        Some(Agent::GeminiCli) => "GEMINI.md",
        _ => "AGENTS.md",
    };
    let add = |line: &str| Some(format!("Add to {file}: \"{line}\""));
    let (avoidable, remedy) = match cause.fault {
        Fault::NotRead => (
            BY_HABIT,
            add(
                "Read a file with the read tool before you edit it. A search or `cat` does not count.",
            ),
        ),
        Fault::TextNotFound => (
            BY_HABIT,
            add(
                "Just before an edit, read the lines again and copy the old text exactly, tabs included. Keep it short.",
            ),
        ),
        Fault::NotUnique => (
            BY_HABIT,
            add(
                "Give an edit enough lines around the change to match once, or replace all matches on purpose.",
            ),
        ),
        Fault::StaleFile => (
            BY_HABIT,
            add(
                "After a formatter, a linter or git has changed files, read a file again before you edit it.",
            ),
        ),
        Fault::TooLarge => {
            (BY_HABIT, add("Search a large file first, and read only the lines that you need."))
        }
        Fault::MissingProgram if cause.program.is_none() => (
            BY_SETUP,
            Some(format!(
                "Install the program that the error names, or say in {file} that it is not there."
            )),
        ),
        Fault::MissingProgram => (
            BY_SETUP,
            Some(format!(
                "Install {name} or put it on the agent's PATH. Or add to {file}: \"{name} is not installed; use … instead.\""
            )),
        ),
        Fault::MissingTask => (
            BY_SETUP,
            Some(format!(
                "List the project's {name} scripts in {file}, with the folder to run them in, and take out any that are gone."
            )),
        ),
        Fault::MissingModule => (
            BY_SETUP,
            Some(format!(
                "Install the project's dependencies before the agent starts, or give the command that does in {file}."
            )),
        ),
        Fault::MissingFile if cause.program == Some("cd") => (
            BY_HABIT,
            add("The shell stays in the folder of the last command. Use absolute paths with `cd`."),
        ),
        Fault::MissingFile => (
            BY_GUESS,
            Some(format!(
                "Check that the paths in {file} still exist, and add: \"Look a path up before you use it.\""
            )),
        ),
        Fault::NoTests => (BY_GUESS, Some(format!("Show in {file} how to run a single test."))),
        Fault::UnmatchedGlob => {
            (BY_SETUP, add("The shell is zsh. Quote any argument that holds `*`, `?` or brackets."))
        }
        Fault::BadUsage => (
            BY_SETUP,
            Some(format!(
                "If {file} asks for this use of {name}, correct it there. Otherwise add the form that works, as in: \
             \"{name} does not take …; run … instead.\""
            )),
        ),
        Fault::BadArguments => {
            (BY_GUESS, Some(format!("Show a correct call of {name} in {file}.")))
        }
        Fault::ShellSyntax => (
            BY_HABIT,
            add(
                "Put a script or a text of several lines in a file, and do not quote it on the command line.",
            ),
        ),
        Fault::Denied => (
            BY_SETUP,
            Some(match agent {
                Some(Agent::Codex) => format!(
                    "If {name} should write there, add the folder to `sandbox_workspace_write.writable_roots` in Codex's config.toml."
                ),
                _ => format!(
                    "Give {name} the access that it needs, or say in {file} which paths are off limits."
                ),
            }),
        ),
        Fault::Unauthorized => (
            BY_SETUP,
            Some(format!(
                "Log {name} in before the agent starts, or give it a token with the rights that it needs."
            )),
        ),
        Fault::Timeout => (
            BY_SETUP,
            match (agent, cause.program) {
                (Some(Agent::ClaudeCode), Some(_)) => Some(format!(
                    "Raise BASH_DEFAULT_TIMEOUT_MS, or add to {file}: \"{name} is slow; run it in the background.\""
                )),
                _ => add(&format!(
                    "{name} is slow; give it a longer timeout, or less to do at once."
                )),
            },
        ),
        Fault::Network => (
            BY_SETUP,
            Some(match agent {
                Some(Agent::Codex) => format!(
                    "If the sandbox blocks {name}, set `sandbox_workspace_write.network_access = true` in Codex's config.toml."
                ),
                _ => format!(
                    "Start the service that {name} needs before the agent, or say in {file} that it cannot be reached."
                ),
            }),
        ),
        Fault::RateLimit => (
            BY_SETUP,
            add(&format!("{name} is rate-limited. Batch its calls, and wait before a retry.")),
        ),
        Fault::MissingOther
        | Fault::Conflict
        | Fault::Build
        | Fault::Lint
        | Fault::Test
        | Fault::Other => (BY_WORK, None),
    };
    Advice { summary: format!("{name} {}", predicate(cause)), remedy, avoidable }
}
