//! One attempt at one task: a fresh working copy, the agent under the gate, and the grader.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use driftgate_eval::suite::{self, Ending, Step, SuiteRun, Task};
use driftgate_model::batch::UserAttributes;
use driftgate_model::outcome::{ARM_LABEL, Outcome, SUITE_LABEL, TASK_LABEL};
use driftgate_system::child::Child;
use driftgate_system::keys::keyless;
use driftgate_system::workspace;
use tempfile::TempDir;

use crate::context::Context;
use crate::gated::Gated;
use crate::output::text;

/// What a shell exits with when it cannot run a program, or cannot find it.
const NOT_STARTED: [u8; 2] = [126, 127];
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How much of the end of a step's output is looked at.
const END_BYTES: u64 = 8 << 10;

/// What all attempts share.
pub struct Site {
    pub context: Context,
    /// The names, or ends of paths, that are not copied from a workspace.
    pub exclude: Vec<String>,
    pub project: Option<String>,
    /// Where the attempts' folders go.
    pub folder: PathBuf,
    pub keeps: bool,
    pub interrupted: Arc<AtomicBool>,
}

/// One attempt that is to be made.
pub struct Job<'a> {
    pub run: &'a SuiteRun,
    pub task: &'a Task,
    pub repeat: usize,
}

pub struct Ended {
    pub outcome: Outcome,
    /// The last line of output, which is shown and never stored.
    pub last_words: Option<String>,
}

struct Attempt<'a> {
    site: &'a Site,
    job: &'a Job<'a>,
    copy: PathBuf,
    log: File,
    _folder: TempDir,
}

/// Whether it passed, and if not why.
type Grade = (Option<bool>, Option<String>);

impl Job<'_> {
    pub fn gave(&self, outcome: &Outcome) -> bool {
        outcome.case == self.task.name && outcome.repeat == self.run.repeat(self.repeat)
    }
}

impl Site {
    /// `None` if it was interrupted, and so is still to be done.
    pub fn attempt(&self, job: &Job) -> Result<Option<Ended>> {
        if self.is_interrupted() {
            return Ok(None);
        }
        let Job { run, task, repeat } = job;
        let attempt = Attempt::new(self, job, self.keeps)?;
        let labels = [(SUITE_LABEL, &run.suite), (ARM_LABEL, &run.arm), (TASK_LABEL, &task.name)];
        let labels = labels.map(|(key, value)| (key.to_owned(), value.clone())).into();
        let mut gated =
            Gated::start(&self.context, UserAttributes { project: self.project.clone(), labels })?;
        let (passed, note) = attempt.grade(&mut gated)?;
        let outcome = Outcome {
            arm: run.arm.clone(),
            repeat: run.repeat(*repeat),
            case: task.name.clone(),
            commit: run.commit.clone(),
            suite: Some(run.suite.clone()),
            run_id: Some(gated.run_id.clone()),
            passed,
            note,
            ..Outcome::default()
        };
        let last_words = attempt.last_line()?;
        Ok((!self.is_interrupted()).then_some(Ended { outcome, last_words }))
    }

    /// Whether a path is left out of the working copy. The store is, because opening and closing it as a
    /// plain file would drop SQLite's locks.
    fn leaves_out(&self, path: &Path) -> bool {
        self.context.store.files().iter().any(|file| file == path)
            || path == self.folder
            || self.exclude.iter().any(|name| path.ends_with(name))
    }

    fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}

impl<'a> Attempt<'a> {
    fn new(site: &'a Site, job: &'a Job<'a>, keeps: bool) -> Result<Self> {
        let letters = job.task.name.chars().take(40);
        let name: String = letters.map(|it| if it.is_alphanumeric() { it } else { '-' }).collect();
        let folder = tempfile::Builder::new()
            .prefix(&format!("{name}-{}-", job.repeat))
            .disable_cleanup(keeps)
            .tempdir_in(&site.folder)
            .with_context(|| format!("cannot create a folder in {}", site.folder.display()))?;
        let log = folder.path().join("output.log");
        let log = File::options().read(true).append(true).create(true).open(log)?;
        let copy = folder.path().join("work");
        fs::create_dir(&copy)?;
        if let Some(original) = &job.task.workspace {
            workspace::copy(original, &copy, |path| site.leaves_out(path))?;
        }
        Ok(Self { site, job, copy, log, _folder: folder })
    }

    fn grade(&self, gated: &mut Gated) -> Result<Grade> {
        let task = self.job.task;
        let ungraded = |note: String| Ok((None, Some(note)));
        let failed = |note: String| Ok((Some(false), Some(note)));
        match self.set_up() {
            Ok(0) => {}
            Ok(code) => return ungraded(format!("the setup exited {code}")),
            Err(cause) => return ungraded(format!("the setup {cause}")),
        }

        let words: Vec<OsString> =
            task.agent.words(&task.prompt).into_iter().map(Into::into).collect();
        let mut command = gated.command(&words)?;
        let files_before = workspace::listing(&self.copy);
        let output_start = self.log.metadata()?.len();
        let mut child = match self.prepare(&mut command, &task.agent).and_then(Child::spawn_apart) {
            Ok(child) => child,
            Err(cause) => return ungraded(format!("the agent could not start: {cause}")),
        };
        let start = Instant::now();
        let exit_code = gated.supervise(&mut child, || {
            self.site.is_interrupted() || start.elapsed() >= task.agent.timeout
        })?;
        // Whatever it has left running must not change the copy while that is graded.
        child.end()?;
        gated.stop_collector();
        if let Some((_, halt)) = gated.halt()? {
            return failed(halt.statement());
        }
        let sessions = suite::end_sessions(&mut *gated.api, &gated.run_id)?;
        if let Some(code) = exit_code.filter(|it| NOT_STARTED.contains(it) && sessions.is_empty()) {
            return ungraded(format!("the agent could not start, and exited {code}"));
        }
        let ending = Ending {
            exit_code,
            output: &self.output_from(output_start)?,
            sessions: &sessions,
            has_written: workspace::listing(&self.copy) != files_before,
        };
        if let Some(outage) = ending.outage() {
            return ungraded(outage);
        }
        let after = match exit_code {
            None => {
                let limit = task.agent.timeout.as_secs_f64();
                return failed(format!("the agent timed out after {limit} s"));
            }
            Some(0) => String::new(),
            Some(code) => format!(", after the agent exited {code}"),
        };

        match self.plainly(&task.grader) {
            Ok(0) => Ok((Some(true), None)),
            Ok(code) => {
                if NOT_STARTED.contains(&code) {
                    self.require_grader()?;
                }
                failed(format!("the grader exited {code}{after}"))
            }
            // The agent may have left a program that hangs, or none at all.
            Err(cause) => failed(format!("the grader {cause}{after}")),
        }
    }

    /// Ends the run if the grader lacks a program in a copy that no agent has touched too, as it would then
    /// fail every attempt. A program named by a relative path may be the agent's to make.
    fn require_grader(&self) -> Result<()> {
        let untouched = Self::new(self.site, self.job, false)?;
        let code = untouched.set_up().and_then(|_| untouched.plainly(&self.job.task.grader));
        let complaint = untouched.last_line()?.unwrap_or_default();
        let program = complaint.rsplit(": ").nth(1).unwrap_or_default();
        let is_of_work = program.contains('/') && Path::new(program).is_relative();
        if code.is_ok_and(|code| NOT_STARTED.contains(&code)) && !is_of_work {
            let name = &self.job.task.name;
            bail!("the grader of `{name}` cannot start: {}", text::clean(&complaint));
        }
        Ok(())
    }

    fn set_up(&self) -> std::result::Result<u8, String> {
        self.job.task.setup.as_ref().map_or(Ok(0), |setup| self.plainly(setup))
    }

    /// Runs the setup or the grader, outside the gate. The error says what became of it.
    fn plainly(&self, step: &Step) -> std::result::Result<u8, String> {
        let words = step.words(&self.job.task.prompt);
        let mut command = keyless(words.first().ok_or("is an empty list")?);
        let mut child = self
            .prepare(command.args(&words[1..]), step)
            .and_then(Child::spawn_apart)
            .map_err(|cause| format!("could not start: {cause}"))?;
        let (start, mut exit_code) = (Instant::now(), None);
        while exit_code.is_none() && start.elapsed() < step.timeout && !self.site.is_interrupted() {
            exit_code = child.wait(POLL_INTERVAL).map_err(|cause| format!("was lost: {cause}"))?;
        }
        let _ = child.end();
        exit_code.ok_or(format!("timed out after {} s", step.timeout.as_secs_f64()))
    }

    fn prepare<'c>(&self, command: &'c mut Command, step: &Step) -> io::Result<&'c mut Command> {
        let Job { run, task, repeat } = self.job;
        let own = [
            ("DRIFTGATE_PROMPT", &task.prompt),
            ("DRIFTGATE_TASK", &task.name),
            ("DRIFTGATE_ARM", &run.arm),
            ("DRIFTGATE_REPEAT", &repeat.to_string()),
        ];
        command
            .envs(&step.env)
            .envs(own)
            .env("DRIFTGATE_SUITE_DIR", &step.suite_dir)
            .env("PWD", &self.copy);
        Ok(command
            .current_dir(&self.copy)
            .stdin(Stdio::null())
            .stdout(self.log.try_clone()?)
            .stderr(self.log.try_clone()?))
    }

    /// The end of what was printed from this offset on.
    fn output_from(&self, start: u64) -> io::Result<String> {
        let (mut log, mut end) = (&self.log, Vec::new());
        log.seek(SeekFrom::Start(start.max(log.metadata()?.len().saturating_sub(END_BYTES))))?;
        log.read_to_end(&mut end)?;
        Ok(String::from_utf8_lossy(&end).into_owned())
    }

    fn last_line(&self) -> io::Result<Option<String>> {
        let output = self.output_from(0)?;
        Ok(output
            .lines()
            .map(str::trim)
            .rfind(|line| !line.is_empty())
            .map(|it| text::cut(it, 160)))
    }
}
