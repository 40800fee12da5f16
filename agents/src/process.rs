//! Finds the process that started a hook.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

/// A hook is started through a shell or two. Any further up is not its agent.
const MAX_SHELLS: usize = 3;

#[derive(Debug)]
pub(crate) struct Process {
    id: u32,
    parent: u32,
    pub arguments: Vec<String>,
}

impl Process {
    /// The nearest ancestor that is no shell.
    pub fn starter() -> Option<Self> {
        let line =
            std::iter::successors(Self::of(std::process::id()), |process| Self::of(process.parent));
        line.skip(1)
            .take(MAX_SHELLS + 1)
            .find(|process| !["sh", "bash", "dash", "zsh", "fish", "ash"].contains(&process.name()))
    }

    pub fn name(&self) -> &str {
        let program = self.arguments.first().map_or("", String::as_str);
        program.rsplit('/').next().unwrap_or(program).trim_start_matches('-')
    }

    /// Whether it has the option by which Gemini CLI and Copilot CLI run headless.
    pub fn has_prompt_option(&self) -> bool {
        let is_it = |word: &String| word == "-p" || word.split('=').next() == Some("--prompt");
        self.arguments.iter().any(is_it)
    }

    /// Whether it takes its input from a terminal.
    pub fn has_terminal(&self) -> bool {
        if cfg!(target_os = "linux") {
            let input = std::fs::read_link(format!("/proc/{}/fd/0", self.id)).unwrap_or_default();
            let input = input.to_string_lossy();
            return input.starts_with("/dev/pts/") || input.starts_with("/dev/tty");
        }
        let listed = Command::new("ps").args(["-o", "tty=", "-p", &self.id.to_string()]).output();
        listed.is_ok_and(|ps| ps.stdout.trim_ascii().first().is_some_and(|first| *first != b'?'))
    }

    /// Sends it SIGINT. It is gone before it would show a hook's reply, so it is given the `reason` first.
    pub fn interrupt(&self, reason: &str) -> std::io::Result<()> {
        self.say(reason);
        #[cfg(unix)]
        return Ok(nix::sys::signal::kill(
            nix::unistd::Pid::from_raw(self.id as i32),
            nix::sys::signal::Signal::SIGINT,
        )?);
        #[cfg(not(unix))]
        Err(std::io::ErrorKind::Unsupported.into())
    }

    /// Writes a line to its standard error, on Linux. A file is left alone, as its own writes would overlay ours.
    fn say(&self, line: &str) {
        let stream = PathBuf::from(format!("/proc/{}/fd/2", self.id));
        if stream.metadata().is_ok_and(|stream| !stream.is_file()) {
            let mut options = OpenOptions::new();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::custom_flags(
                &mut options,
                nix::libc::O_NONBLOCK | nix::libc::O_NOCTTY,
            );
            let _ =
                options.write(true).open(stream).and_then(|mut stream| writeln!(stream, "{line}"));
        }
    }

    fn of(id: u32) -> Option<Self> {
        let (mut system, pid) = (System::new(), Pid::from_u32(id));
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
