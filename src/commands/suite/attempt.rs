//! One attempt at one task: a fresh working copy, the agent under the gate, and the grader.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use driftgate_config as config;
use driftgate_eval::suite::{Suite, SuiteRun, Task};
use driftgate_model::batch::UserAttributes;
use driftgate_model::outcome::{ARM_LABEL, Outcome, SUITE_LABEL, TASK_LABEL};
use driftgate_system::child::Child;
use driftgate_system::keys::keyless;
use driftgate_system::workspace;

use crate::context::Context;
use crate::gated::Gated;
use crate::output::text;

/// What a shell exits with when it cannot run a program, or cannot find it.
const NOT_STARTED: [u8; 2] = [126, 127];
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct Bench<'a> {
    pub context: &'a Context,
    pub suite: &'a Suite,
    pub run: &'a SuiteRun,
    pub project: Option<String>,
    /// Where the attempts' folders go.
    pub folder: PathBuf,
    pub keeps: bool,
    pub interrupted: Arc<AtomicBool>,
}

pub struct Ended {
    pub outcome: Outcome,
    /// The last line of output, which is shown and never stored.
    pub last_words: Option<String>,
}

struct Attempt<'a> {
    bench: &'a Bench<'a>,
    task: &'a Task,
    repeat: usize,
    copy: PathBuf,
    log: File,
}

/// Whether it passed, and if not why.
type Grade = (Option<bool>, Option<String>);

impl Bench<'_> {
    /// `None` if it was interrupted, and so is still to be done.
    pub fn attempt(&self, task: &Task, repeat: usize) -> Result<Option<Ended>> {
        if self.is_interrupted() {
            return Ok(None);
        }
        let name: String = task
            .name
            .chars()
            .take(40)
            .map(|letter| if letter.is_alphanumeric() { letter } else { '-' })
            .collect();
        let folder = tempfile::Builder::new()
            .prefix(&format!("{name}-{repeat}-"))
            .disable_cleanup(self.keeps)
            .tempdir_in(&self.folder);
        let folder = folder
            .with_context(|| format!("cannot create a folder in {}", self.folder.display()))?;
        let log = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(folder.path().join("output.log"))?;
        let mut attempt =
            Attempt { bench: self, task, repeat, copy: folder.path().join("work"), log };
        fs::create_dir(&attempt.copy)?;
        if let Some(original) = &task.workspace {
            workspace::copy(original, &attempt.copy, |path| self.leaves_out(path))?;
        }
        let labels =
            [(SUITE_LABEL, &self.run.suite), (ARM_LABEL, &self.run.arm), (TASK_LABEL, &task.name)];
        let labels = labels.map(|(key, value)| (key.to_owned(), value.clone())).into();
        let mut gated =
            Gated::start(self.context, UserAttributes { project: self.project.clone(), labels })?;
        let (passed, note) = attempt.grade(&mut gated)?;
        let outcome = Outcome {
            arm: self.run.arm.clone(),
            repeat: self.run.repeat(repeat),
            case: task.name.clone(),
            commit: self.run.commit.clone(),
            suite: Some(self.run.suite.clone()),
            run_id: Some(gated.run_id.clone()),
            passed,
            note,
            ..Outcome::default()
        };
        Ok((!self.is_interrupted()).then(|| Ended { outcome, last_words: attempt.last_words() }))
    }

    /// Whether a path is left out of the working copy. The store is, because opening and closing it as a
    /// plain file would drop SQLite's locks.
    fn leaves_out(&self, path: &Path) -> bool {
        self.context.store.files().iter().any(|file| file == path)
            || path == self.folder
            || self.suite.exclude.iter().any(|name| path.ends_with(name))
    }

    fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}

impl Attempt<'_> {
    fn grade(&self, gated: &mut Gated) -> Result<Grade> {
        let task = self.task;
        let ungraded = |note: String| Ok((None, Some(note)));
        let failed = |note: String| Ok((Some(false), Some(note)));
        match task.setup.as_ref().map_or(Ok(0), |setup| self.plainly(setup)) {
            Ok(0) => {}
            Ok(code) => return ungraded(format!("the setup exited {code}")),
            Err(cause) => return ungraded(format!("the setup {cause}")),
        }

        let words = self.words(&task.agent);
        let mut command = gated.command(&words)?;
        let mut child = match self.prepare(&mut command).and_then(Child::spawn_apart) {
            Ok(child) => child,
            Err(cause) => return ungraded(format!("the agent could not start: {cause}")),
        };
        let start = Instant::now();
        let exit_code = gated.supervise(&mut child, || {
            self.bench.is_interrupted() || start.elapsed() >= task.timeout
        })?;
        // Whatever it has left running must not change the copy while that is graded.
        child.end()?;
        gated.stop_collector();
        match (gated.halt()?, exit_code) {
            (Some((_, halt)), _) => {
                return failed(halt.statement());
            }
            (None, None) => {
                return failed(format!(
                    "the agent timed out after {} s",
                    task.timeout.as_secs_f64()
                ));
            }
            (None, Some(code)) if NOT_STARTED.contains(&code) && gated.sessions()?.is_empty() => {
                return ungraded(format!("the agent could not start, and exited {code}"));
            }
            (None, Some(_)) => {}
        }

        let agent = exit_code
            .filter(|code| *code != 0)
            .map(|code| format!(", after the agent exited {code}"))
            .unwrap_or_default();
        match self.plainly(&task.grader) {
            Ok(0) => Ok((Some(true), None)),
            Ok(code) => failed(format!("the grader exited {code}{agent}")),
            // The agent may have left a program that hangs, or none at all.
            Err(cause) => failed(format!("the grader {cause}{agent}")),
        }
    }

    /// Runs the setup or the grader, outside the gate. The error says what became of it.
    fn plainly(&self, command: &config::Command) -> std::result::Result<u8, String> {
        let words = self.words(command);
        let mut command = keyless(words.first().ok_or("is an empty list")?);
        let mut child = self
            .prepare(command.args(&words[1..]))
            .and_then(Child::spawn_apart)
            .map_err(|cause| format!("could not start: {cause}"))?;
        let (start, mut exit_code) = (Instant::now(), None);
        while exit_code.is_none()
            && start.elapsed() < self.task.grader_timeout
            && !self.bench.is_interrupted()
        {
            exit_code = child.wait(POLL_INTERVAL).map_err(|cause| format!("was lost: {cause}"))?;
        }
        let _ = child.end();
        exit_code.ok_or(format!("timed out after {} s", self.task.grader_timeout.as_secs_f64()))
    }

    fn words(&self, command: &config::Command) -> Vec<OsString> {
        command
            .words(|word| {
                word.replace("{suite_dir}", &self.bench.suite.folder.to_string_lossy())
                    .replace("{prompt}", &self.task.prompt)
            })
            .into_iter()
            .map(OsString::from)
            .collect()
    }

    fn prepare<'c>(&self, command: &'c mut Command) -> std::io::Result<&'c mut Command> {
        let own = [
            ("DRIFTGATE_PROMPT", &self.task.prompt),
            ("DRIFTGATE_TASK", &self.task.name),
            ("DRIFTGATE_ARM", &self.bench.run.arm),
            ("DRIFTGATE_REPEAT", &self.repeat.to_string()),
        ];
        command
            .envs(&self.task.env)
            .envs(own)
            .env("DRIFTGATE_SUITE_DIR", &self.bench.suite.folder)
            .env("PWD", &self.copy);
        Ok(command
            .current_dir(&self.copy)
            .stdin(Stdio::null())
            .stdout(self.log.try_clone()?)
            .stderr(self.log.try_clone()?))
    }

    fn last_words(&mut self) -> Option<String> {
        let mut end = Vec::new();
        self.log
            .seek(SeekFrom::Start(self.log.metadata().ok()?.len().saturating_sub(4096)))
            .and_then(|_| self.log.read_to_end(&mut end))
            .ok()?;
        String::from_utf8_lossy(&end)
            .lines()
            .map(str::trim)
            .rfind(|line| !line.is_empty())
            .map(|line| text::cut(line, 160))
    }
}
