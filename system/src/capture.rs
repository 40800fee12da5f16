//! Runs a program to its end, within a time limit, and takes what it printed.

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

pub struct Captured {
    pub exit_code: u8,
    /// Both are without colours.
    pub stdout: String,
    pub stderr: String,
}

/// Our children get no signal from the terminal. While there are some, a signal ends them first, and then us.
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

/// The error says what became of it, to follow the word "it".
pub fn run(command: &mut Command, input: &str, timeout: Duration) -> Result<Captured, String> {
    CHILDREN.add(1);
    let captured = wait_for(command, input, timeout);
    CHILDREN.add(-1);
    match captured.map_err(|cause| format!("could not run: {cause}"))? {
        None => Err(format!("timed out after {} s", timeout.as_secs_f64())),
        Some(Captured { exit_code: code @ (126 | 127), stderr, .. }) => {
            Err(format!("could not start, and exited {code}: {}", last_line(&stderr)))
        }
        Some(Captured { exit_code: code @ 129..=159, .. }) => {
            Err(format!("was ended by signal {}", code - 128))
        }
        Some(captured) => Ok(captured),
    }
}

pub fn last_line(text: &str) -> String {
    text.lines()
        .map(str::trim)
        .rfind(|line| !line.is_empty())
        .unwrap_or_default()
        .chars()
        .take(200)
        .collect()
}

/// Files stand in for pipes, which a process that it leaves behind would hold open.
fn wait_for(command: &mut Command, input: &str, timeout: Duration) -> io::Result<Option<Captured>> {
    let (mut stdin, stdout, stderr) =
        (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind())?;
    let mut child = Child::spawn_apart(
        command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?),
    )?;
    let (start, mut exit_code) = (Instant::now(), None);
    while exit_code.is_none()
        && start.elapsed() < timeout
        && !CHILDREN.interrupted.load(Ordering::SeqCst)
    {
        exit_code = child.wait(POLL_INTERVAL)?;
        if stdout.metadata()?.len() + stderr.metadata()?.len() > MAX_BYTES {
            return Err(io::Error::other(format!("it printed over {} MiB", MAX_BYTES >> 20)));
        }
    }
    let text = |mut file: File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.take(MAX_BYTES).read_to_end(&mut bytes))?;
        Ok::<_, io::Error>(
            anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string(),
        )
    };
    exit_code
        .map(|exit_code| Ok(Captured { exit_code, stdout: text(stdout)?, stderr: text(stderr)? }))
        .transpose()
}
