//! Writes the demo's sessions as Pi files. They are the same on every run, but for their dates.

use std::io;
use std::path::Path;

use driftgate_model::Time;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

pub const HEALTHY: i64 = 40;
pub const DEGRADED: i64 = 4;
const HOUR_MS: i64 = 3_600_000;
pub const MODULES: [&str; 8] =
    ["cart", "checkout", "orders", "payments", "pricing", "search", "shipping", "users"];
const FILES: [&str; 6] = ["api", "errors", "model", "service", "store", "tests"];

const FAILED_TEST: &str = "1 failed\n\nCommand exited with code 101";
const MISSING_TASK: &str =
    "error: Justfile does not contain recipe `setup`\n\nCommand exited with code 1";

/// How an agent works.
struct Habits {
    model: &'static str,
    reads_per_edit: f64,
    unread_edits: f64,
    reasoning_tokens: f64,
    retries: u32,
}

const CAREFUL: Habits = Habits {
    model: "demo-model-1",
    reads_per_edit: 4.0,
    unread_edits: 0.03,
    reasoning_tokens: 420.0,
    retries: 0,
};
const CARELESS: Habits = Habits {
    model: "demo-model-2",
    reads_per_edit: 0.8,
    unread_edits: 0.5,
    reasoning_tokens: 130.0,
    retries: 3,
};

pub fn write(
    folder: &Path,
    project: &str,
    [healthy, degraded]: [i64; 2],
    now: Time,
) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1 + (HEALTHY - healthy) as u64);
    for number in 0..healthy + degraded {
        let habits = if number < healthy { &CAREFUL } else { &CARELESS };
        let start = Time(now.0 - (healthy + degraded - number) * 7 * HOUR_MS);
        let id = format!("{:08x}-0000-4000-8000-{number:012}", rng.random::<u32>());
        let header = json!({"type": "session", "version": 3, "id": id, "timestamp": start, "cwd": format!("/synthetic/{project}")});
        let pace = rng.random_range(0.75..1.3);
        let mut session =
            Session { rng: &mut rng, habits, id: &id, pace, time: start, lines: vec![header] };
        session.work();
        let text: String = session.lines.iter().map(|line| format!("{line}\n")).collect();
        std::fs::write(folder.join(format!("{number:02}_{id}.jsonl")), text)?;
    }
    Ok(())
}

struct Session<'a> {
    rng: &'a mut Xoshiro256PlusPlus,
    habits: &'a Habits,
    id: &'a str,
    /// How hard this session's task is.
    pace: f64,
    time: Time,
    lines: Vec<Value>,
}

impl Session<'_> {
    fn work(&mut self) {
        let mut files: Vec<String> = MODULES
            .iter()
            .flat_map(|module| FILES.map(|file| format!("src/{module}/{file}.rs")))
            .collect();
        files.shuffle(self.rng);
        let edits = self.rng.random_range(6..10);
        let reads = (f64::from(edits)
            * self.habits.reads_per_edit
            * self.rng.random_range(0.7..1.3)) as usize;
        let (read, unread) = files.split_at(reads.clamp(1, files.len() - 1));

        self.add(json!({"role": "user", "content": "A synthetic task."}));
        self.call("bash", json!({"command": "rg -n discount src"}), false);
        // The project's instructions name a task that is gone.
        self.answered("bash", json!({"command": "just setup"}), Some(MISSING_TASK));
        for path in read {
            self.call("read", json!({"path": path}), false);
        }
        for edit in 0..edits {
            let from = if self.rng.random_bool(self.habits.unread_edits) { unread } else { read };
            let path = &from[self.rng.random_range(0..from.len())];
            self.call(
                "edit",
                json!({"path": path, "oldText": edit.to_string(), "newText": ""}),
                false,
            );
        }
        let failures = self.habits.retries + self.rng.random_range(0..2);
        for _ in 0..failures {
            self.call("bash", json!({"command": "cargo test"}), true);
        }
        if failures > 0 {
            self.call(
                "edit",
                json!({"path": read[0], "oldText": "fault", "newText": "fix"}),
                false,
            );
        }
        self.call("bash", json!({"command": "cargo test"}), false);
        self.respond(json!({"type": "text", "text": "Done."}), "stop");
    }

    fn call(&mut self, tool: &str, arguments: Value, fails: bool) {
        self.answered(tool, arguments, fails.then_some(FAILED_TEST));
    }

    fn answered(&mut self, tool: &str, arguments: Value, error: Option<&str>) {
        let id = format!("call-{}", self.lines.len());
        self.respond(
            json!({"type": "toolCall", "id": id, "name": tool, "arguments": arguments}),
            "toolUse",
        );
        let (fails, text) = (error.is_some(), error.unwrap_or(&id));
        self.add(json!({"role": "toolResult", "toolCallId": id, "toolName": tool, "isError": fails, "content": text}));
    }

    fn respond(&mut self, block: Value, stop_reason: &str) {
        let reasoning =
            (self.habits.reasoning_tokens * self.pace * self.rng.random_range(0.3..1.7)).round();
        let cached = 30_000 + 400 * self.lines.len();
        let cost = (cached as f64 * 0.5 + (reasoning + 200.0) * 25.0) / 1e6;
        let usage = json!({"input": 0, "cacheRead": cached, "output": reasoning as u64 + 200, "reasoning": reasoning as u64, "cost": {"total": cost}});
        let response = format!("{}-{}", self.id, self.lines.len());
        let model = self.habits.model;
        self.add(json!({"role": "assistant", "model": model, "responseId": response, "stopReason": stop_reason, "usage": usage, "content": [block]}));
    }

    fn add(&mut self, message: Value) {
        self.time.0 += self.rng.random_range(1_000..9_000);
        let number = self.lines.len();
        let parent = (number > 1).then(|| (number - 1).to_string());
        self.lines.push(json!({"type": "message", "id": number.to_string(), "parentId": parent, "timestamp": self.time, "message": message}));
    }
}
