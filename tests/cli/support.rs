//! Runs the binary with an empty environment and a home of its own, and writes histories for it.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Once};

use driftgate_model::Time;
use serde_json::{Value, json};
use signal_hook::consts::SIGINT;
use tempfile::TempDir;

pub const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples");

/// With the store that its commands use, if that is not the usual one.
pub struct Home(TempDir, Option<String>);

#[derive(Debug)]
pub struct Done {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Home {
    pub fn new() -> Self {
        // Below a shell's `&`, SIGINT is ignored, and every child would inherit that. None inherits a handler.
        static HEED: Once = Once::new();
        HEED.call_once(|| {
            signal_hook::flag::register_conditional_default(SIGINT, Arc::new(true.into())).unwrap();
        });
        Self(tempfile::tempdir().unwrap(), None)
    }

    #[cfg(unix)]
    pub fn on(store: &str) -> Self {
        Self(Self::new().0, Some(store.to_owned()))
    }

    /// A home with `healthy` sessions of the project `app` in its store, and then `careless` ones.
    pub fn with_history(healthy: u32, careless: u32) -> Self {
        let home = Self::new();
        home.write_history("app", healthy, careless);
        home.ok("ingest logs");
        home
    }

    /// A home with one short run in its store, as each format tells it.
    pub fn with_samples() -> Self {
        let home = Self::new();
        assert_eq!(home.finish(home.command("ingest").arg(SAMPLES)).err, "");
        home
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        path
    }

    pub fn write_history(&self, project: &str, healthy: u32, careless: u32) {
        for number in 0..healthy + careless {
            let session =
                Script { project, number, careless: number >= healthy, ..Script::default() };
            self.write(&format!("logs/{project}/{number}.jsonl"), session.text());
        }
    }

    /// The histories here have fixed dates, so `check` takes data of any age unless a test says otherwise.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.command_as_typed(arguments);
        if arguments.starts_with("check") && !arguments.contains("--max-age") {
            command.args(["--max-age", "5000w"]);
        }
        command
    }

    pub fn command_as_typed(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_driftgate"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).stdin(Stdio::null());
        command
            .env_clear()
            .env("HOME", self.0.path())
            .env("TMPDIR", self.0.path())
            .env("TZ", "UTC")
            .envs(self.1.iter().map(|store| ("DRIFTGATE_DB", store)));
        if cfg!(windows) {
            // Without these, Windows would fall back on the real user's folders.
            let names = ["USERPROFILE", "TMP", "TEMP"];
            command.envs(names.map(|name| (name, self.0.path())));
            command.env("APPDATA", self.path(".config")).env("LOCALAPPDATA", self.path(".local"));
            // Its sockets do not work without this one.
            command.envs(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root)));
        }
        command
    }

    pub fn finish(&self, command: &mut Command) -> Done {
        let output = command.output().unwrap();
        let home = self.0.path().canonicalize().unwrap();
        let text = |bytes: Vec<u8>| {
            let hide = |text: String, path: &Path| text.replace(path.to_str().unwrap(), "~");
            hide(hide(String::from_utf8(bytes).unwrap(), &home), self.0.path())
        };
        Done {
            code: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    pub fn feed(&self, command: &mut Command, input: impl AsRef<[u8]>) -> Done {
        let mut file = tempfile::tempfile_in(self.0.path()).unwrap();
        file.write_all(input.as_ref()).and_then(|()| file.rewind()).unwrap();
        self.finish(command.stdin(file))
    }

    /// Runs git in the home folder, and returns what it prints.
    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
        git.args(arguments.split_whitespace()).current_dir(self.0.path());
        git.env_clear()
            .env("HOME", self.0.path())
            .envs(std::env::var_os("PATH").map(|it| ("PATH", it)));
        let done = self.finish(&mut git);
        assert_eq!(done.code, 0, "{done:?}");
        done.out
    }

    /// Sets the user's own config.
    pub fn configure(&self, text: &str) {
        self.write(".config/driftgate/driftgate.toml", text);
    }

    /// What the gate has decided, as `ACTION:RULE`.
    pub fn decisions(&self) -> Vec<String> {
        let word = |entry: &Value| {
            let [action, rule] = [&entry["action"], &entry["reasons"][0]["rule"]]
                .map(|it| it.as_str().unwrap_or_default());
            format!("{}{action}:{rule}", if entry["shadow"] == true { "would " } else { "" })
        };
        self.json("decisions").as_array().unwrap().iter().map(word).collect()
    }

    pub fn run(&self, arguments: &str) -> Done {
        self.finish(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        let done = self.run(arguments);
        assert_eq!(done.code, 0, "{done:?}");
        done.out
    }

    /// The message of a command that could not do its job.
    #[track_caller]
    pub fn error(&self, arguments: &str) -> String {
        let done = self.run(arguments);
        assert_eq!(done.code, 2, "{done:?}");
        done.err
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        let done = self.run(&format!("{arguments} --format json"));
        serde_json::from_str(&done.out).unwrap_or_else(|_| panic!("{done:?}"))
    }
}

pub fn now() -> Time {
    jiff::Timestamp::now().into()
}

/// Hides how long ago something was, which depends on the day that the test runs.
pub fn ageless(text: &str) -> String {
    let hide = |line: &str| {
        line.split_once("last active")
            .map_or(line.to_owned(), |(before, _)| format!("{before}last active [AGE]"))
    };
    text.lines().map(hide).collect::<Vec<_>>().join("\n")
}

/// A Pi session. Sessions start six hours apart, from 1 March 2026.
#[derive(Default)]
pub struct Script<'a> {
    pub project: &'a str,
    pub number: u32,
    pub careless: bool,
    pub start: Option<Time>,
}

impl Script<'_> {
    pub fn id(&self) -> String {
        format!("{}-{:03}", self.project, self.number)
    }

    pub fn text(&self) -> String {
        let reads = if self.careless { 1 } else { 11 + self.number % 3 };
        let mut calls: Vec<_> = (0..reads)
            .map(|file| ("read", json!({"path": format!("src/{file}.rs")}), false))
            .collect();
        calls.extend((0..4).map(|file| ("edit", json!({"path": format!("src/{file}.rs")}), false)));
        calls.extend(
            (0..if self.careless { 3 } else { 0 })
                .map(|_| ("bash", json!({"command": "make test"}), true)),
        );
        calls.extend(
            (0..3).map(|step| ("bash", json!({"command": format!("make step{step}")}), false)),
        );

        let model = if self.careless { "model-b" } else { "model-a" };
        let mut messages = vec![json!({"role": "user", "content": "go"})];
        for (index, (tool, arguments, fails)) in calls.into_iter().enumerate() {
            let (id, text) = (
                format!("{}-{index}", self.id()),
                if fails { "Command exited with code 2" } else { "" },
            );
            messages.push(json!({
                "role": "assistant", "model": model, "responseId": id,
                "content": [{"type": "toolCall", "id": id, "name": tool, "arguments": arguments}],
                "usage": {"input": 10, "output": 100, "reasoning": 50, "cost": {"total": 0.02}},
            }));
            messages.push(json!({"role": "toolResult", "toolCallId": id, "toolName": tool, "isError": fails, "content": text}));
        }
        let start =
            self.start.unwrap_or(Time(1_772_323_200_000 + 6 * 3_600_000 * i64::from(self.number)));
        let header = json!({"type": "session", "id": self.id(), "timestamp": start, "cwd": format!("/repo/{}", self.project)});
        let entry = |(second, message)| json!({"type": "message", "timestamp": Time(start.0 + 1000 * second), "message": message});
        [header]
            .into_iter()
            .chain((1_i64..).zip(messages).map(entry))
            .map(|line| format!("{line}\n"))
            .collect()
    }
}

/// Makes a token, and returns it with its entry for a daemon's config.
pub fn token(scopes: &str) -> (String, String) {
    let done = Home::new().run(&format!("token test --scope {scopes}"));
    (done.err.lines().last().unwrap().to_owned(), done.out)
}

/// A copy without what depends on the moment at which it was printed.
pub fn timeless(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(timeless).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(name, _)| *name != "age_s");
            kept.map(|(name, value)| (name.clone(), timeless(value))).collect()
        }
        other => other.clone(),
    }
}
