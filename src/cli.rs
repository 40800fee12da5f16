//! The command line: every command, and how `--help` lists them.

use std::io::Write;

use anyhow::{Result, bail};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use driftgate_config::Config;
use driftgate_engine::Location;

use crate::Exit;
use crate::args::Global;
use crate::commands::{
    backtest, baseline, calibration, changes, check, compare, decisions, demo, diagnose, doctor,
    explain, export, findings, halt, hook, hygiene, ingest, judge, maintenance, manual, metrics,
    outcomes, preflight, report, route, run, serve, sessions, setup, show, sql, status, suite,
    token,
};
use crate::context::Context;

const AFTER_HELP: &str = "\
Examples:
  driftgate demo                       # see a verdict on a synthetic incident
  driftgate ingest && driftgate check  # get a verdict on your own agents
  driftgate setup --write              # halt bad runs as they happen
  driftgate help check                 # show one command's options and examples

Exit codes: 0 pass, 1 degraded or halted, 2 could not run, 3 undecided.";

/// The headings of `driftgate --help`, and the commands under each. Add every new command here.
const GROUPS: &[(&str, &[&str])] = &[
    ("Get started", &["demo", "serve", "ingest", "diagnose", "doctor"]),
    ("Detect drift", &["check", "status", "changes", "baseline", "backtest", "explain"]),
    ("Halt bad runs", &["setup", "run", "halt", "resume", "decisions", "hook"]),
    ("Look at sessions", &["sessions", "show", "metrics", "sql", "export", "report"]),
    ("Evaluate an agent", &["suite", "outcomes", "compare"]),
    ("Verify a change", &["preflight", "judge", "hygiene", "route"]),
    ("Review findings", &["findings", "calibration"]),
    ("Administer", &["backup", "prune", "copy", "token", "completions", "manual"]),
];

/// Tells you whether your AI agent got worse, and fails the build when it did.
#[derive(Debug, Parser)]
#[command(version, after_help = AFTER_HELP, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Debug, Parser)]
struct HookCli {
    #[command(flatten)]
    options: hook::Options,
    #[command(flatten)]
    global: Global,
}

impl Cli {
    /// An agent waits for its hook, so a well-formed one is parsed without building the other commands.
    pub fn read() -> Result<Self, clap::Error> {
        let mut words = std::env::args_os().skip(1).peekable();
        let is_hook = words.peek().is_some_and(|word| word == "hook");
        match is_hook.then(|| HookCli::try_parse_from(words)) {
            Some(Ok(HookCli { options, global })) => {
                Ok(Self { command: Command::Hook(options), global })
            }
            _ => Self::from_arg_matches(&with_grouped_help(Self::command()).try_get_matches()?),
        }
    }
}

/// Lists the commands under the headings of [`GROUPS`], as clap has only one heading for them all.
fn with_grouped_help(cli: clap::Command) -> clap::Command {
    let heading = cli.get_styles().get_header();
    let literal = cli.get_styles().get_literal();
    let width = cli.get_subcommands().map(|command| command.get_name().len()).max().unwrap_or(0);

    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (title, names) in GROUPS {
        template += &format!("\n{heading}{title}:{heading:#}\n");
        for command in names.iter().filter_map(|name| cli.find_subcommand(name)) {
            let name = command.get_name();
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            template += &format!("  {literal}{name:width$}{literal:#}  {about}\n");
        }
    }
    template += &format!("\n{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    cli.help_template(template)
}

// Every command. A new one also needs a place in `GROUPS`.
#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run the daemon: collect sessions, serve the dashboard and API
    #[command(after_help = "Examples:
  driftgate serve                            # follow your agents, and receive OpenTelemetry
  driftgate serve --no-watch                 # do not read session files
  driftgate serve --http 14318 --grpc 14317  # listen on other ports")]
    Serve(serve::Options),
    /// Read agents' session files into the store
    ///
    /// Each file is recognised by its content, also inside gzip or zstd:
    ///   logs of Claude Code, Codex, Pi, Gemini CLI, Copilot CLI, Qwen Code, Cursor, Cline and OpenHands
    ///   OpenCode's database and exports
    ///   the output of claude -p --output-format stream-json, codex exec --json and pi --mode json
    ///   trajectories of Harbor (ATIF), SWE-agent and mini-swe-agent
    ///   OTLP JSON, as an OpenTelemetry Collector writes it
    ///   the gate's own events, one to a line
    #[command(verbatim_doc_comment)]
    #[command(after_help = "Examples:
  driftgate ingest                       # read the agents' own folders
  driftgate ingest logs/ --project shop  # read a folder into one project
  driftgate ingest - < run.jsonl         # read standard input")]
    Ingest(ingest::Options),
    /// Say whether an agent got worse, and exit 1 if it did
    #[command(after_help = "Examples:
  driftgate check                             # the project that this folder is in
  driftgate check --all                       # every recently active cohort
  driftgate check logs/ --allow-insufficient  # one CI job's sessions
  driftgate check --write junit=drift.xml     # also write a report for CI")]
    Check(check::Options),
    /// Print the verdict, today's spend and the top problem in a line
    ///
    /// It is made for a status line or a prompt, so it exits 0 on any verdict.
    Status(status::Options),
    /// Say why calls fail, what that costs, and what to do
    ///
    /// Without --since, it covers the 30 days up to the newest session.
    #[command(after_help = "Examples:
  driftgate diagnose                             # what is most worth fixing
  driftgate diagnose --project shop --errors     # with the errors, read from the logs
  driftgate diagnose --since all --format json")]
    Diagnose(diagnose::Options),
    /// List findings, import a reviewer's, and rule on them
    #[command(after_help = r#"Examples:
  driftgate findings --open
  driftgate findings show 5a37
  driftgate findings rule 5a37 wrong --by lead --because "docs/api.md:1 was the whole task.""#)]
    Findings(findings::Options),
    /// Show how often each rule has been right
    Calibration(calibration::Options),
    /// Find when metrics changed, and what else changed then
    #[command(after_help = "Examples:
  driftgate changes --project shop --since 30d")]
    Changes(changes::Options),
    /// Show, pin or export baselines, or accept a new level
    #[command(after_help = r#"Examples:
  driftgate baseline show
  driftgate baseline accept 5a37 --reason "We chose the cheaper model."
  driftgate baseline export --out baseline.json"#)]
    Baseline(baseline::Options),
    /// Measure false alarms and sensitivity on your own history
    #[command(after_help = "Examples:
  driftgate backtest --project shop
  driftgate backtest --decline thinking_depth=-50% --false-alarms 1")]
    Backtest(backtest::Options),
    /// Run a fixed suite of tasks against an agent
    #[command(after_help = "Examples:
  driftgate suite run suite.toml --arm current --repeats 3
  driftgate suite run suite.toml --arm small --against current --budget 20")]
    Suite(suite::Options),
    /// Record, import or list which tasks passed and failed
    Outcomes(outcomes::Options),
    /// Compare two arms, models, versions or periods
    #[command(after_help = "Examples:
  driftgate compare careful hasty
  driftgate compare model:claude-opus-4-5 model:claude-opus-4-6
  driftgate compare 2026-03-01..2026-03-14 2026-03-15..2026-03-28")]
    Compare(compare::Options),
    /// Run your checks and tests, and fail only on new errors
    #[command(after_help = "Examples:
  driftgate preflight snapshot  # before the work
  driftgate preflight check     # after it")]
    Preflight(preflight::Options),
    /// Mint questions on a diff, and have models review a diff or a run
    #[command(after_help = "Examples:
  driftgate judge --diff main --questions  # needs no model
  driftgate judge --diff main --task login --spec TASK.md
  driftgate judge --session 0696ef34")]
    Judge(judge::Options),
    /// Find self-review, unverified passes and too much rework
    Hygiene(hygiene::Options),
    /// Say whether a change needs a person, and exit 3 if it does
    #[command(after_help = "Examples:
  driftgate route --diff main --cost 1.20 --confidence 0.9 --compare old new")]
    Route(route::Options),
    /// Print or install the hooks that put an agent under the gate
    #[command(after_help = "Examples:
  driftgate setup                      # find your agents, and show what would change
  driftgate setup --write              # install their hooks, and the daemon as a service
  driftgate setup --remove             # undo that
  driftgate setup claude-code          # print one agent's settings
  driftgate setup claude-code --write  # install its hooks")]
    Setup(setup::Options),
    /// Run a command under the gate; exit 1 if halted or degraded
    #[command(after_help = r#"Examples:
  driftgate run -- claude -p "fix the bug"
  driftgate run --label task=login -- codex exec "fix the login""#)]
    Run(run::Options),
    /// Halt a running session
    #[command(after_help = r#"Examples:
  driftgate halt 0696ef34 --reason "Wrong branch.""#)]
    Halt(halt::Options),
    /// Lift the halt of a session
    Resume(halt::Target),
    /// List the gate's warnings and halts
    Decisions(decisions::Options),
    /// Answer one hook event of an agent (installed by `setup`)
    Hook(hook::Options),
    /// List sessions
    #[command(after_help = "Examples:
  driftgate sessions --agent codex --since 7d
  driftgate sessions --format json")]
    Sessions(sessions::Options),
    /// Show one session as a timeline
    #[command(after_help = "Examples:
  driftgate show 0696ef34           # every step
  driftgate show 0696ef34 --marked  # only prompts, failures and marked steps")]
    Show(show::Options),
    /// Show metrics by session, period, model, project or label
    #[command(after_help = "Examples:
  driftgate metrics cost_usd --by week
  driftgate metrics read_edit_ratio error_rate --by model --since 30d")]
    Metrics(metrics::Options),
    /// Run a read-only SQL query on the store's views
    #[command(after_help = r#"Examples:
  driftgate sql
  driftgate sql "SELECT model, sum(cost_usd) FROM sessions GROUP BY model""#)]
    Sql(sql::Options),
    /// Write a view of the store as Parquet, CSV or JSON Lines
    #[command(after_help = "Examples:
  driftgate export events --since 30d --out events.parquet")]
    Export(export::Options),
    /// Write the dashboard's charts to one HTML file
    Report(report::Options),
    /// Explain a metric, a detector or a loop rule, or list them all
    Explain(explain::Options),
    /// Show what each source has sent, and how to fill the gaps
    Doctor(doctor::Options),
    /// Ingest and check a synthetic incident, in a temporary folder
    Demo(demo::Options),
    /// Back up the store to a new file, even while it is in use
    Backup(maintenance::Backup),
    /// Copy the store into ClickHouse
    Copy(maintenance::Copy),
    /// Drop old sessions' events; keep metrics, findings and rulings
    Prune(maintenance::Prune),
    /// Make a token for a shared daemon
    Token(token::Options),
    /// Print the completions for a shell
    Completions(manual::Completions),
    /// Write the man pages to a folder
    Manual(manual::Manual),
}

/// Whether a command line that does not parse was meant for `hook`, and not for another command.
pub fn names_hook() -> bool {
    let mut commands = std::env::args_os()
        .skip(1)
        .filter(|word| word.to_str().is_some_and(Command::has_subcommand));
    commands.next().is_some_and(|command| command == "hook")
}

/// Runs the command that was given.
pub fn run(cli: Cli, out: &mut dyn Write) -> Result<Exit> {
    let context = || Context::new(&cli.global);
    match cli.command {
        Command::Run(_) | Command::Suite(_) if cfg!(windows) => bail!(
            "`run` and `suite run` do not work on Windows; use WSL, or put the agent under the gate with `driftgate setup`"
        ),
        Command::Serve(options) => serve::run(options, context()?),
        Command::Doctor(options) => doctor::run(&options, &context()?, out),
        Command::Ingest(options) => ingest::run(options, &context()?, out),
        Command::Check(options) => check::run(options, &context()?, out),
        Command::Status(options) => status::run(&options, &context()?, out),
        Command::Diagnose(options) => diagnose::run(options, &context()?, out),
        Command::Changes(options) => changes::run(options, &context()?, out),
        Command::Baseline(options) => baseline::run(options, &context()?, out),
        Command::Backtest(options) => backtest::run(options, &context()?, out),
        Command::Suite(options) => suite::run(options, &context()?, out),
        Command::Outcomes(options) => outcomes::run(options, &context()?, out),
        Command::Compare(options) => compare::run(options, &context()?, out),
        Command::Findings(options) => findings::run(options, &context()?, out),
        Command::Calibration(options) => calibration::run(options, &context()?, out),
        Command::Preflight(options) => preflight::run(options, &context()?, out),
        Command::Judge(options) => judge::run(options, &context()?, out),
        Command::Hygiene(options) => hygiene::run(&options, &context()?, out),
        Command::Route(options) => route::run(options, &context()?, out),
        Command::Sessions(options) => sessions::run(options, &context()?, out),
        Command::Show(options) => show::run(&options, &context()?, out),
        Command::Metrics(options) => metrics::run(options, &context()?, out),
        Command::Sql(options) => sql::run(options, &context()?, out),
        Command::Export(options) => export::run(options, &context()?, out),
        Command::Explain(options) => explain::run(&options, &context()?, out),
        Command::Setup(options) if options.remove => {
            // A broken config must not keep anyone from taking the hooks out.
            let bare = |_| Context::with(Location::usual()?, Config::default(), None);
            setup::run(options, &context().or_else(bare)?, out)
        }
        Command::Setup(options) => setup::run(options, &context()?, out),
        Command::Run(options) => run::run(options, &context()?),
        Command::Halt(options) => halt::halt(&options, &context()?, out),
        Command::Resume(target) => halt::resume(&target, &context()?, out),
        Command::Decisions(options) => decisions::run(options, &context()?, out),
        Command::Hook(_) => unreachable!("`main` runs it, as it has exit codes of its own"),
        Command::Report(options) => report::run(options, &context()?, out),
        Command::Demo(options) => demo::run(&options, out),
        Command::Backup(options) => maintenance::backup(&options, &context()?, out),
        Command::Copy(options) => maintenance::copy(options, &context()?, out),
        Command::Prune(options) => maintenance::prune(&options, &context()?, out),
        Command::Token(options) => token::run(options, out),
        Command::Completions(options) => manual::completions(&options, Cli::command(), out),
        Command::Manual(options) => manual::manual(&options, Cli::command()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_listed_once_in_the_help() {
        let help = with_grouped_help(Cli::command()).render_help().to_string();
        for command in Cli::command().get_subcommands() {
            let name = command.get_name();
            let listed = help.matches(&format!("\n  {name} ")).count();
            assert_eq!(listed, 1, "put `{name}` in exactly one of GROUPS");
        }
    }

    #[test]
    fn the_groups_name_only_commands() {
        for name in GROUPS.iter().flat_map(|(_, names)| *names) {
            assert!(Command::has_subcommand(name), "`{name}` is not a command");
        }
    }

    #[test]
    fn every_example_parses() {
        for command in Cli::command().get_subcommands() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            for line in help.lines().skip(1) {
                // Drop a comment or a redirection. Only the last argument is ever quoted.
                let example = line.split(['#', '<']).next().unwrap();
                let mut parts = example.split('"');
                let words = parts.next().unwrap().split_whitespace().chain(parts.next());
                if let Err(error) = Cli::try_parse_from(words) {
                    panic!("{line}\n{error}");
                }
            }
        }
    }
}
