//! Runs a program with a time limit, and captures its output.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use signal_hook::consts::SIGINT;

use crate::child::{self, Child};

const MAX_BYTES: u64 = 64 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The outcome of a program that ran to its end.
pub struct Captured {
    /// The program's exit code.
    pub exit_code: u8,
    /// Its standard output, without colour codes.
    pub stdout: String,
    /// Its standard error, without colour codes.
    pub stderr: String,
}

/// Counts the running child programs. Ctrl-C does not reach them, so while any runs, a signal only sets `interrupted`.
/// That flag stops each child, and this process ends after the last one.
struct Children {
    count: Mutex<usize>,
    is_idle: Arc<AtomicBool>,
    interrupted: Arc<AtomicBool>,
}

static CHILDREN: LazyLock<Children> = LazyLock::new(|| {
    let is_idle = Arc::new(AtomicBool::new(true));
    Children {
        count: Mutex::default(),
        interrupted: child::interruption_unless(&is_idle).unwrap_or_default(),
        is_idle,
    }
});

impl Children {
    fn add(&self, change: isize) {
        let mut count = self.count.lock().unwrap_or_else(PoisonError::into_inner);
        *count = count.saturating_add_signed(change);
        self.is_idle.store(*count == 0, Ordering::SeqCst);
        if *count == 0 && self.interrupted.load(Ordering::SeqCst) {
            let _ = signal_hook::low_level::emulate_default_handler(SIGINT);
        }
    }
}

/// Runs `command` with `input` on its standard input.
///
/// An error is the rest of a sentence about the program, such as "timed out after 5 s".
pub fn run(command: &mut Command, input: &str, timeout: Duration) -> Result<Captured, String> {
    CHILDREN.add(1);
    let captured = wait_for(command, input, timeout);
    CHILDREN.add(-1);
    match captured.map_err(|cause| format!("could not run: {cause}"))? {
        None => Err(format!("timed out after {} s", timeout.as_secs_f64())),
        Some(Captured { exit_code: code @ (126 | 127), stderr, .. }) => {
            Err(format!("could not start, and exited {code}: {}", last_line(&stderr)))
        }
        Some(Captured { exit_code: code @ 129..=159, .. }) if cfg!(unix) => {
            Err(format!("was ended by signal {}", code - 128))
        }
        Some(captured) => Ok(captured),
    }
}

/// The last line that is not blank, cut to 200 characters.
pub fn last_line(text: &str) -> String {
    let line = text.lines().map(str::trim).rfind(|line| !line.is_empty());
    format!("{:.200}", line.unwrap_or_default())
}

/// Returns `None` if the program timed out or this process was interrupted.
fn wait_for(command: &mut Command, input: &str, timeout: Duration) -> io::Result<Option<Captured>> {
    // These are files because a pipe would be held open by any process that the program leaves behind.
    let mut stdin = tempfile::tempfile()?;
    let stdout = tempfile::tempfile()?;
    let stderr = tempfile::tempfile()?;
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut child = Child::spawn_apart(command)?;
    let start = Instant::now();
    while start.elapsed() < timeout && !CHILDREN.interrupted.load(Ordering::SeqCst) {
        let exit_code = child.wait(POLL_INTERVAL)?;
        if stdout.metadata()?.len() + stderr.metadata()?.len() > MAX_BYTES {
            return Err(io::Error::other(format!("it printed over {} MiB", MAX_BYTES >> 20)));
        }
        if let Some(exit_code) = exit_code {
            return Ok(Some(Captured { exit_code, stdout: text(stdout)?, stderr: text(stderr)? }));
        }
    }
    Ok(None)
}

fn text(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string())
}
