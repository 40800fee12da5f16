//! Runs a child in its own process group, so that it can be killed together with every process that it started.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::signal::{SigSet, Signal, killpg};
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};
use signal_hook::iterator::Signals;

const FORWARDED: [Signal; 6] = [
    Signal::SIGINT,
    Signal::SIGTERM,
    Signal::SIGHUP,
    Signal::SIGQUIT,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
];
/// How long the group gets to end after SIGTERM.
const TERM_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A running program and its process group. Dropping it ends the group if the program still runs.
pub struct Child {
    /// The id of both the process and its group.
    id: Pid,
    signals: Signals,
    /// The terminal's modes before the child started.
    modes: Option<Termios>,
    exit_code: Option<u8>,
}

impl Child {
    /// Starts `command` in the foreground: it gets our terminal, and [`Child::wait`] forwards our signals.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let forwarded = FORWARDED.into_iter().filter(|signal| !is_ignored(*signal));
        let signals = Signals::new(forwarded.map(|signal| signal as i32))?;
        let modes = terminal().and_then(|terminal| tcgetattr(terminal).ok());
        let id = Pid::from_raw(command.process_group(0).spawn()?.id() as i32);
        let child = Self { id, signals, modes, exit_code: None };
        child.bring_forward();
        Ok(child)
    }

    /// Starts `command` without our terminal or our signals, so that several can run at once.
    pub fn spawn_apart(command: &mut Command) -> io::Result<Self> {
        let signals = Signals::new([0; 0])?;
        let id = Pid::from_raw(command.process_group(0).spawn()?.id() as i32);
        Ok(Self { id, signals, modes: None, exit_code: None })
    }

    /// Waits for up to `time`, and returns the exit code if the program has ended. As in a shell, a
    /// program that a signal ended has the code 128 plus the signal's number.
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
                // Ctrl-Z stops only the child. The shell is waiting for this process, or for a launcher in our process
                // group, so we stop our own group too.
                WaitStatus::Stopped(_, Signal::SIGTSTP) if pass_terminal(self.id, getpgrp()) => {
                    killpg(getpgrp(), Signal::SIGTSTP)?;
                    self.bring_forward();
                }
                _ if Instant::now() >= deadline => break,
                _ => std::thread::sleep(POLL_INTERVAL),
            }
        }
        Ok(self.exit_code)
    }

    /// Ends the whole group with SIGTERM, and with SIGKILL if any of it is left after five seconds.
    pub fn end(&mut self) -> io::Result<()> {
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            let deadline = Instant::now() + TERM_TIMEOUT;
            if killpg(self.id, signal).is_err() {
                break;
            }
            // After SIGKILL only zombies can be left, which are not ours to reap or to wait for.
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

    /// Resets the terminal, which a full-screen program has no chance to do when it is killed.
    fn restore_terminal(&self) {
        /// Leaves the alternate screen, ends mouse, focus, paste and key reports, and shows the cursor.
        const RESET: &[u8] = b"\x1b[?1049l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[<u\x1b[?25h";
        if let Some(modes) = &self.modes
            && let Some(mut terminal) = terminal()
            && pass_terminal(self.id, getpgrp())
            && tcgetattr(&terminal).is_ok_and(|now| now != *modes)
        {
            let _ = tcsetattr(&terminal, SetArg::TCSANOW, modes);
            let _ = terminal.write_all(RESET);
        }
    }

    /// Gives the child the terminal, and resumes the child in case it was stopped for reading the terminal before then.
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

pub(super) fn interrupting_signals() -> impl Iterator<Item = i32> {
    let signals = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP].into_iter();
    signals.filter(|signal| !is_ignored(*signal)).map(|signal| signal as i32)
}

fn terminal() -> Option<File> {
    File::options().read(true).write(true).open("/dev/tty").ok()
}

/// Whether this process ignores a signal, as it does SIGHUP under `nohup`. Installing a handler would
/// undo that, for the child too. Outside Linux this is always false.
fn is_ignored(signal: Signal) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal as i32 - 1) & 1 == 1)
}

/// Moves the terminal from one process group to another. Returns false if `from` did not have it.
fn pass_terminal(from: Pid, to: Pid) -> bool {
    let Some(terminal) = terminal().filter(|terminal| tcgetpgrp(terminal) == Ok(from)) else {
        return false;
    };
    // A background process that takes the terminal is stopped by SIGTTOU, unless it blocks that signal.
    let stopping = SigSet::from(Signal::SIGTTOU);
    let _ = stopping.thread_block().and_then(|()| tcsetpgrp(&terminal, to));
    let _ = stopping.thread_unblock();
    true
}
