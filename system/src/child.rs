//! A child in a process group of its own, which gets our terminal and our signals.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getpgrp, getpid, tcgetpgrp, tcsetpgrp};
use signal_hook::iterator::Signals;

const PASSED_ON: [Signal; 6] = [
    Signal::SIGINT,
    Signal::SIGTERM,
    Signal::SIGHUP,
    Signal::SIGQUIT,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
];
/// How long the group gets to end after SIGTERM.
const GRACE: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct Child {
    /// Of the process and of its group.
    id: Pid,
    signals: Signals,
    /// The terminal's, before the child had it.
    modes: Option<Termios>,
    exit_code: Option<u8>,
}

impl Child {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let signals = Signals::new(
            PASSED_ON.into_iter().filter(|signal| !is_ignored(*signal)).map(|signal| signal as i32),
        )?;
        let modes = terminal().and_then(|terminal| tcgetattr(terminal).ok());
        let id = Pid::from_raw(command.process_group(0).spawn()?.id() as i32);
        let child = Self { id, signals, modes, exit_code: None };
        child.bring_forward();
        Ok(child)
    }

    /// It gets neither our terminal nor our signals, so that several can run at once.
    pub fn spawn_apart(command: &mut Command) -> io::Result<Self> {
        let signals = Signals::new([0; 0])?;
        Ok(Self {
            id: Pid::from_raw(command.process_group(0).spawn()?.id() as i32),
            signals,
            modes: None,
            exit_code: None,
        })
    }

    /// Waits for up to `time`. The exit code of a process that a signal ended is 128 more than that signal.
    pub fn wait(&mut self, time: Duration) -> io::Result<Option<u8>> {
        let deadline = Instant::now() + time;
        while self.exit_code.is_none() {
            for signal in self.signals.pending().filter_map(|number| Signal::try_from(number).ok())
            {
                let _ = killpg(self.id, signal);
            }
            match waitpid(self.id, Some(WaitPidFlag::WNOHANG | WaitPidFlag::WUNTRACED))? {
                WaitStatus::Exited(_, code) => self.exit_code = Some(code as u8),
                WaitStatus::Signaled(_, signal, _) => self.exit_code = Some(128 + signal as u8),
                // Ctrl-Z reaches only the child, and the shell waits for us.
                WaitStatus::Stopped(_, Signal::SIGTSTP) if pass_terminal(self.id, getpgrp()) => {
                    kill(getpid(), Signal::SIGTSTP)?;
                    self.bring_forward();
                }
                _ if Instant::now() >= deadline => break,
                _ => std::thread::sleep(POLL_INTERVAL),
            }
        }
        Ok(self.exit_code)
    }

    /// Ends the whole group: with SIGTERM, and whatever outlasts that with SIGKILL.
    pub fn end(&mut self) -> io::Result<()> {
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            let deadline = Instant::now() + GRACE;
            if killpg(self.id, signal).is_err() {
                break;
            }
            // After SIGKILL all that can be left are the dead, whom others must collect.
            let lives_on = |id| signal == Signal::SIGTERM && killpg(id, None).is_ok();
            while (self.wait(Duration::ZERO)?.is_none() || lives_on(self.id))
                && Instant::now() < deadline
            {
                std::thread::sleep(POLL_INTERVAL);
            }
        }
        self.restore_terminal();
        Ok(())
    }

    /// A full-screen program that is killed leaves the terminal as it had set it.
    fn restore_terminal(&self) {
        /// Leaves the alternate screen, ends mouse, focus, paste and key reports, and shows the cursor.
        const RESET: &[u8] = b"\x1b[?1049l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[<u\x1b[?25h";
        if let Some((modes, mut terminal)) =
            self.modes.as_ref().zip(terminal()).filter(|_| pass_terminal(self.id, getpgrp()))
            && tcgetattr(&terminal).is_ok_and(|now| now != *modes)
        {
            let _ = tcsetattr(&terminal, SetArg::TCSANOW, modes);
            let _ = terminal.write_all(RESET);
        }
    }

    /// It may have been stopped for reading the terminal before that was its own.
    fn bring_forward(&self) {
        pass_terminal(getpgrp(), self.id);
        let _ = killpg(self.id, Signal::SIGCONT);
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.exit_code.is_none() {
            let _ = self.end();
        }
        pass_terminal(self.id, getpgrp());
    }
}

/// From now on, a signal that would end this process only sets the flag.
pub fn interruption() -> io::Result<Arc<AtomicBool>> {
    interruption_unless(&Arc::default())
}

/// The same, but that it ends the process as usual while `is_idle` is set.
pub(crate) fn interruption_unless(is_idle: &Arc<AtomicBool>) -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::<AtomicBool>::default();
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]
        .into_iter()
        .filter(|signal| !is_ignored(*signal))
    {
        signal_hook::flag::register_conditional_default(signal as i32, is_idle.clone())?;
        signal_hook::flag::register(signal as i32, flag.clone())?;
    }
    Ok(flag)
}

fn terminal() -> Option<File> {
    File::options().read(true).write(true).open("/dev/tty").ok()
}

/// As SIGHUP is under `nohup`. A handler would undo that, for the child too. Only Linux tells.
fn is_ignored(signal: Signal) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal as i32 - 1) & 1 == 1)
}

/// Says whether `from` had the terminal.
fn pass_terminal(from: Pid, to: Pid) -> bool {
    let Some(terminal) = terminal().filter(|terminal| tcgetpgrp(terminal) == Ok(from)) else {
        return false;
    };
    // To ask for it from the background would otherwise stop us.
    let stopping = SigSet::from(Signal::SIGTTOU);
    let _ = stopping.thread_block().and_then(|()| tcsetpgrp(&terminal, to));
    let _ = stopping.thread_unblock();
    true
}
