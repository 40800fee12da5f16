//! Finds the agent's process from inside one of its hooks, and interrupts it.

use std::fs::OpenOptions;
use std::io::Write;
#[cfg(unix)]
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::process::Command;

use driftgate_model::fact::Mode;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

const SHELLS: [&str; 9] = ["sh", "bash", "dash", "zsh", "fish", "ash", "cmd", "powershell", "pwsh"];
/// How many shells may lie between a hook and its agent. A process further up is not the agent.
const MAX_SHELLS: usize = 3;

/// Unattended if the agent was given its prompt on its command line, and otherwise interactive if it
/// reads from a terminal.
pub(crate) fn starting_mode() -> Option<Mode> {
    let agent = Process::agent()?;
    if agent.has_prompt_option() {
        Some(Mode::Unattended)
    } else {
        agent.has_terminal().then_some(Mode::Interactive)
    }
}

/// Whether [`starting_mode`] is interactive.
pub(crate) fn started_interactively() -> bool {
    starting_mode() == Some(Mode::Interactive)
}

/// A running process.
#[derive(Debug)]
pub(crate) struct Process {
    id: u32,
    parent: u32,
    pub arguments: Vec<String>,
}

impl Process {
    /// The process that started this hook: the nearest ancestor that is not a shell.
    pub fn agent() -> Option<Self> {
        let own = Self::of(std::process::id());
        let ancestors = std::iter::successors(own, |process| Self::of(process.parent)).skip(1);
        ancestors.take(MAX_SHELLS + 1).find(|process| !SHELLS.contains(&process.name()))
    }

    /// The program's file name, without `.exe` or the dash that marks a login shell.
    pub fn name(&self) -> &str {
        let program = self.arguments.first().map_or("", String::as_str);
        let name = program.rsplit(std::path::is_separator).next().unwrap_or(program);
        name.trim_start_matches('-').trim_end_matches(".exe")
    }

    /// Whether the process has `-p` or `--prompt`, which makes Gemini CLI, Copilot CLI and Qwen Code run headless.
    pub fn has_prompt_option(&self) -> bool {
        let is_prompt = |word: &String| word == "-p" || word.split('=').next() == Some("--prompt");
        self.arguments.iter().any(is_prompt)
    }

    /// Whether the process reads from a terminal. Windows cannot tell us, so there the answer is always yes.
    fn has_terminal(&self) -> bool {
        if cfg!(windows) {
            return true;
        }
        if cfg!(target_os = "linux") {
            let input = std::fs::read_link(format!("/proc/{}/fd/0", self.id)).unwrap_or_default();
            let input = input.to_string_lossy();
            return input.starts_with("/dev/pts/") || input.starts_with("/dev/tty");
        }
        let listed =
            Command::new("/bin/ps").args(["-o", "tty=", "-p", &self.id.to_string()]).output();
        listed.is_ok_and(|ps| ps.stdout.trim_ascii().first().is_some_and(|first| *first != b'?'))
    }

    /// Sends SIGINT. The process will exit before it shows the hook's reply, so `reason` is first
    /// written to its standard error.
    pub fn interrupt(&self, reason: &str) -> std::io::Result<()> {
        self.write_to_stderr(reason);
        #[cfg(unix)]
        return Ok(nix::sys::signal::kill(
            nix::unistd::Pid::from_raw(self.id as i32),
            nix::sys::signal::Signal::SIGINT,
        )?);
        #[cfg(not(unix))]
        Err(std::io::Error::other(format!("process {} can be interrupted only on Unix", self.id)))
    }

    /// Writes a line to the process's standard error, on Linux only. A regular file is left alone, because the process
    /// would write over our line.
    fn write_to_stderr(&self, line: &str) {
        let stream = PathBuf::from(format!("/proc/{}/fd/2", self.id));
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        options.custom_flags(nix::libc::O_NONBLOCK | nix::libc::O_NOCTTY);
        if stream.metadata().is_ok_and(|stream| !stream.is_file())
            && let Ok(mut stream) = options.write(true).open(stream)
        {
            let _ = writeln!(stream, "{line}");
        }
    }

    fn of(id: u32) -> Option<Self> {
        let mut system = System::new();
        let pid = Pid::from_u32(id);
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
        let process = system.process(pid)?;
        let arguments = process.cmd().iter().map(|word| word.to_string_lossy().into_owned());
        let parent = process.parent().map_or(0, Pid::as_u32);
        Some(Self { id, parent, arguments: arguments.collect() })
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Read;
    use std::os::unix::process::CommandExt;
    use std::process::Stdio;

    use super::*;

    #[test]
    fn arguments_keep_their_spaces() {
        let words = ["-c", "echo; read line", "a = b", "exec"];
        let mut command = Command::new("/bin/sh");
        command.arg0("/My Tools/codex").args(words).env_clear();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let process = Process::of(child.id()).unwrap();
        child.wait().unwrap();
        assert_eq!((process.name(), process.parent), ("codex", std::process::id()));
        assert_eq!(process.arguments[1..], words);
    }
}
