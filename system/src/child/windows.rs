//! Runs a child in a job object, which holds every process that it starts.

use std::io;
use std::process::Command;
use std::time::{Duration, Instant};

use process_wrap::std::{ChildWrapper, CommandWrap, JobObject, KillOnDrop};

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A running program and its job. Dropping it ends the job, and so does the end of this process.
pub struct Child(Box<dyn ChildWrapper>);

impl Child {
    /// Starts `command` on our console, where Ctrl-C reaches it too.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let program = command.get_program().to_owned();
        let command = std::mem::replace(command, Command::new(&program));
        let child = CommandWrap::from(command).wrap(KillOnDrop).wrap(JobObject).spawn();
        // The error names the program, as it may be the shell, which the user never named and may not have installed.
        let named = |cause: io::Error| {
            io::Error::new(cause.kind(), format!("{}: {cause}", program.display()))
        };
        child.map(Self).map_err(named)
    }

    /// The same as [`Child::spawn`], since any number of programs can share a console.
    pub fn spawn_apart(command: &mut Command) -> io::Result<Self> {
        Self::spawn(command)
    }

    /// Waits for up to `time`, and returns the exit code if the program has ended. A code that does
    /// not fit in a byte, such as that of a crash, becomes 255.
    pub fn wait(&mut self, time: Duration) -> io::Result<Option<u8>> {
        let deadline = Instant::now() + time;
        loop {
            // The job's own `try_wait` would also wait for whatever the program has left running.
            if let Some(status) = self.0.inner_mut().try_wait()? {
                let code = status.code().and_then(|code| u8::try_from(code).ok());
                return Ok(Some(code.unwrap_or(u8::MAX)));
            }
            if Instant::now() >= deadline {
                return Ok(None);
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    /// Ends the whole job at once.
    pub fn end(&mut self) -> io::Result<()> {
        self.0.kill()
    }
}

pub(super) fn interrupting_signals() -> impl Iterator<Item = i32> {
    std::iter::once(signal_hook::consts::SIGINT)
}
