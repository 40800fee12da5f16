//! What the demo's dashboard shows besides the incident: other cohorts, runs under the gate, a suite and some rulings.

use std::path::Path;

use anyhow::Result;
use driftgate_api::AdminApi;
use driftgate_api::writes::Input;
use driftgate_engine::hooks::Message;
use driftgate_engine::ingest::{IngestRequest, Inputs, Reader};
use driftgate_engine::{Local, Purpose};
use driftgate_eval::suite::{self, Suite, SuiteRun, Terms};
use driftgate_model::Time;
use driftgate_model::outcome::Outcome;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::history::{self, MODULES};
use crate::commands::ingest;
use crate::context::Context;

const DAY_MS: i64 = 86_400_000;
const REPEATS: usize = 3;

pub fn add(context: &Context, folder: &Path) -> Result<()> {
    let api = &mut Local::open(&context.store, context.config.clone(), Purpose::Write)?;
    let now = context.now;
    let others = folder.join("other-sessions");
    history::write(&others, "demo-api", [43, 0], now)?;
    history::write(&others, "demo-docs", [5, 0], now)?;
    let user_attributes = super::synthetic();
    ingest::read(
        api,
        context,
        &IngestRequest { inputs: Inputs::Named(vec![others]), user_attributes, reread: false },
    )?;
    gated_runs(api, &context.reader(), now)?;
    suite(api, folder, now)?;
    rulings(api, now)
}

/// Adds two runs under the gate: one that is halted in a loop, and one that is still working.
fn gated_runs(api: &mut Local, reader: &Reader, now: Time) -> Result<()> {
    let read = |module: &&str| {
        (json!({"tool": "read", "arguments": {"path": format!("src/{module}/api.rs")}}), false)
    };
    let test = (json!({"tool": "bash", "arguments": {"command": "cargo test checkout"}}), true);
    let looping = MODULES.iter().take(2).map(read).chain(vec![test; 6]).collect::<Vec<_>>();
    for (id, project, calls) in [
        ("d3adb33f", "demo-shop", looping),
        ("7a11e5ce", "demo-api", MODULES.iter().map(read).collect()),
    ] {
        let mut events = vec![json!({"type": "prompt"})];
        for (number, (call, fails)) in calls.into_iter().enumerate() {
            events.extend([
                json!({"type": "model_call", "call_id": number, "model": "demo-model-2", "input_tokens": 30_000, "output_tokens": 300, "cost_usd": 0.024}),
                json!({"type": "tool_call", "call_id": number, "tool": call["tool"], "arguments": call["arguments"]}),
                json!({"type": "tool_result", "call_id": number, "output": if fails { 0 } else { number }, "exit_code": if fails { 101 } else { 0 }}),
            ]);
        }
        for (second, event) in (0..).zip(events) {
            let time = Time(now.0 - 180_000 + 4000 * second);
            let request = json!({"session_id": format!("{id}-0000-4000-8000-000000000000"), "agent": "pi", "project": project, "labels": super::synthetic().labels, "event": event});
            let message =
                Message::of_request(reader, request.to_string().as_bytes(), time.timestamp())?;
            api.clock = Some(time);
            if message.ask_gate(reader, api)?.decision == driftgate_model::gate::Decision::Halt {
                break;
            }
        }
    }
    Ok(())
}

/// Adds nightly suite runs: two weeks with the old model, and then a few nights with the new one.
fn suite(api: &mut Local, folder: &Path, now: Time) -> Result<()> {
    let path = folder.join("shop-tasks.toml");
    std::fs::write(&path, "tasks = []")?;
    let (suite, mut rng) = (Suite::read(&path)?, Xoshiro256PlusPlus::seed_from_u64(1));
    let cases: Vec<String> = MODULES
        .iter()
        .flat_map(|module| ["fix", "extend", "refactor"].map(|verb| format!("{verb}-{module}")))
        .collect();
    for (arm, nights, chance) in [("demo-model-1", 14, 0.95), ("demo-model-2", 3, 0.76)] {
        for night in (1..=nights).rev() {
            let time = Time(now.0 - night * DAY_MS + nights);
            api.clock = Some(time);
            let wanted = SuiteRun::new(api, &suite, arm, REPEATS, time);
            let (run, _) = suite::begin_run(api, wanted, false, &path)?;
            let attempts =
                (1..=REPEATS).flat_map(|repeat| cases.iter().map(move |case| (repeat, case)));
            let outcome = |(repeat, case): (usize, &String)| Outcome {
                arm: arm.to_owned(),
                repeat: run.repeat(repeat),
                case: case.clone(),
                suite: Some(suite.name.clone()),
                passed: Some(rng.random_bool(chance)),
                cost_usd: Some(0.4),
                ..Outcome::default()
            };
            let outcomes = attempts.map(outcome).map(|outcome| (String::new(), outcome));
            api.record_outcomes(outcomes.collect(), false)?;
            let terms = Terms { accepts: night == 14, ..Terms::default() };
            suite::conclude_run(api, run, &suite, &terms)?;
        }
    }
    Ok(())
}

fn rulings(api: &mut Local, now: Time) -> Result<()> {
    let rules = [
        ("weakened-test", "An assertion was loosened.", "CCWCCO"),
        ("swallowed-error", "An error is dropped.", "WWCWWWO"),
    ];
    for (first, (rule, message, rulings)) in (1..).zip(rules) {
        for (number, ruling) in (0..).zip(rulings.chars()) {
            let ruling = [('C', "confirmed"), ('W', "wrong")]
                .into_iter()
                .find(|(letter, _)| *letter == ruling)
                .map(|(_, word)| word);
            let row = json!({
                "rule": rule, "subject": format!("pull request {}", 100 + 2 * number + first), "rubric": "v1", "author": "pi", "message": message,
                "cost_usd": 0.01, "ruling": ruling, "ruled_by": "maintainer", "because": "See src/cart/api.rs:41.",
            });
            api.clock = Some(Time(now.0 - (9 - number) * DAY_MS));
            api.import_findings(
                vec![Input { name: String::new(), text: row.to_string() }],
                Vec::new(),
            )?;
        }
    }
    Ok(())
}
