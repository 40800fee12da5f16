//! Finds the process that started a hook.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

/// A hook is started through a shell or two. Any further up is not its agent.
const MOST_SHELLS: usize = 3;

#[derive(Debug)]
pub(crate) struct Process {
    pub id: u32,
    parent: u32,
    pub arguments: Vec<String>,
    pub has_terminal: bool,
}

impl Process {
    /// The nearest ancestor that is no shell.
    pub fn starter() -> Option<Self> {
        let line =
            std::iter::successors(Self::of(std::process::id()), |process| Self::of(process.parent));
        line.skip(1)
            .take(MOST_SHELLS + 1)
            .find(|process| !["sh", "bash", "dash", "zsh", "fish", "ash"].contains(&process.name()))
    }

    pub fn name(&self) -> &str {
        let program = self.arguments.first().map_or("", String::as_str);
        program.rsplit('/').next().unwrap_or(program).trim_start_matches('-')
    }

    /// Writes a line to its standard error, on Linux. A file is left alone, as its own writes would overlay ours.
    pub fn say(&self, line: &str) {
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
        if cfg!(target_os = "linux") { Self::from_proc(id) } else { Self::from_ps(id) }
    }

    fn from_proc(id: u32) -> Option<Self> {
        let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let parent = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        let line = std::fs::read(format!("/proc/{id}/cmdline")).ok()?;
        let arguments =
            String::from_utf8_lossy(&line).split_terminator('\0').map(str::to_owned).collect();
        let input = std::fs::read_link(format!("/proc/{id}/fd/0")).unwrap_or_default();
        let has_terminal = ["/dev/pts/", "/dev/tty"]
            .iter()
            .any(|device| input.to_string_lossy().starts_with(device));
        Some(Self { id, parent, arguments, has_terminal })
    }

    fn from_ps(id: u32) -> Option<Self> {
        let output = Command::new("ps")
            .args(["-ww", "-o", "ppid=", "-o", "tty=", "-o", "args=", "-p", &id.to_string()])
            .output()
            .ok()?;
        let line = String::from_utf8_lossy(&output.stdout);
        let mut words = line.split_whitespace();
        let (parent, has_terminal) = (words.next()?.parse().ok()?, !words.next()?.starts_with('?'));
        Some(Self { id, parent, arguments: words.map(str::to_owned).collect(), has_terminal })
    }
}
