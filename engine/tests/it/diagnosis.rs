//! Causes of failure, waste, and what accounts for a move.

use driftgate_analysis::diagnosis::{Diagnosis, WasteKind};
use driftgate_api::{Filter, ReadApi};
use driftgate_model::SessionKey;
use driftgate_model::fact::FailureKind;
use driftgate_model::finding::Facet;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::logs::{Claude, Log, claude};
use crate::support::Bench;

const REFUSED: &str = "error: unrecognized subcommand 'bun'\n\nUsage: rtk [OPTIONS] <COMMAND>";

fn diagnose(logs: impl IntoIterator<Item = Log<Claude>>) -> Diagnosis {
    let mut bench = Bench::new();
    for log in logs {
        bench.add(&format!("{}.jsonl", log.id), log.to_string());
    }
    bench.engine.diagnose(Filter::default(), None).unwrap()
}

fn wasted(diagnosis: &Diagnosis, kind: WasteKind) -> f64 {
    diagnosis.waste.iter().filter(|item| item.kind == kind).map(|item| item.cost_usd).sum()
}

#[test]
fn a_cause_that_recurs_and_can_be_avoided_comes_before_red_tests() {
    let red = |log: Log<Claude>| (0..5).fold(log, |log, _| log.bash("pytest", Err("1 failed")));
    let failed = claude("a").bash("rtk bun run test", Err(&format!("Exit code 2\n{REFUSED}")));
    let piped = claude("b").read("a").bash("cd web && rtk bun run lint 2>&1 | head", Ok(REFUSED));
    let Diagnosis { failures, .. } = diagnose([red(failed), red(piped), red(claude("c"))]);
    let [first, second] = &failures[..] else { panic!("{failures:?}") };
    assert_eq!(
        (first.kind, first.program.as_deref(), first.calls, first.sessions),
        (FailureKind::Usage, Some("rtk"), 2, 2)
    );
    assert!(first.advice.as_ref().unwrap().contains("CLAUDE.md"));
    let example = &first.examples[0];
    assert_eq!((&*example.session, example.call, example.line), ("b", 2, Some(4)));
    assert!(example.file.as_ref().unwrap().ends_with("b.jsonl"));
    assert_eq!((second.kind, second.calls, &second.advice), (FailureKind::Test, 15, &None));
}

#[test]
fn an_error_that_a_search_prints_is_no_failure() {
    let log = claude("s").bash("grep -r 'not found' logs", Ok("bash: rg: command not found"));
    assert!(diagnose([log]).failures.is_empty());
}

#[test]
fn each_kind_of_waste_has_its_price_and_no_dollar_counts_twice() {
    // At $5 for a million tokens of input, $0.50 from the cache, $6.25 into it, and $25 for output.
    const RESPONSE: f64 = (10.0 * 5.0 + 1000.0 * 0.5 + 100.0 * 25.0) / 1e6;
    let near = |actual: f64, expected: f64| {
        assert!((actual - expected).abs() < 1e-9, "{actual} is not {expected}")
    };
    let reads = diagnose([claude("s").read("a").read("a").bash("make", Err("no")).read("a")]);
    near(wasted(&reads, WasteKind::RepeatedReads), RESPONSE);
    near(wasted(&reads, WasteKind::FailureRecovery), RESPONSE);
    near(reads.failures[0].cost_usd.unwrap(), RESPONSE);
    near(reads.wasted_usd.unwrap(), 2.0 * RESPONSE);
    near(wasted(&reads, WasteKind::Tool), 4.0 * RESPONSE);

    let using = |log: Log<Claude>, read: u64, written: u64| {
        let usage = json!({"input_tokens": 0, "cache_read_input_tokens": read, "cache_creation_input_tokens": written});
        log.say("…").with(json!({"message": {"usage": usage}}))
    };
    let cold = diagnose([using(using(claude("s"), 100_000, 0), 0, 101_000)]);
    near(cold.wasted_usd.unwrap(), 0.1 * (6.25 - 0.5));
    near(wasted(&cold, WasteKind::BrokenCache), 0.1 * (6.25 - 0.5));
    let compacted = diagnose([using(using(claude("s"), 100_000, 0), 0, 20_000)]);
    near(compacted.wasted_usd.unwrap(), 0.0);
    let long = diagnose([using(claude("s"), 300_000, 0)]);
    assert!(
        (0.05..long.cost_usd.unwrap()).contains(&(wasted(&long, WasteKind::LongContext) + 1e-9))
    );
}

/// Sessions of random work, of which the last `planted` also run a program that is missing.
fn history(count: usize, planted: usize) -> (Bench, Vec<SessionKey>) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(7);
    let mut bench = Bench::new();
    for number in 0..count {
        let mut log = claude(&format!("s{number:02}")).later(1000 * number as i64);
        for step in 0..rng.random_range(10..30) {
            let file = format!("src/{}.py", rng.random_range(0..12));
            log = match rng.random_range(0..10) {
                _ if number >= count - planted && step % 6 == 0 => {
                    log.bash("uvx fmt .", Err("Exit code 127\nbash: uvx: command not found"))
                }
                0..5 => log.read(&file),
                5..8 => log.edit(&file, Ok("")),
                8 => log.bash("pytest", Ok("3 passed")),
                _ => log.bash("pytest", Err("1 failed")),
            };
        }
        bench.write(&format!("{number}.jsonl"), log.to_string());
    }
    bench.ingest_folder();
    let keys = bench.sessions().into_iter().map(|session| session.key).collect();
    (bench, keys)
}

#[test]
fn a_planted_cause_is_named_first() {
    let (mut bench, keys) = history(24, 4);
    for metric in ["error_rate", "cost_usd"] {
        let (before, after) = (keys[..20].to_vec(), keys[20..].to_vec());
        let first =
            bench.engine.explain_move(before, after, vec![metric.to_owned()]).unwrap().remove(0);
        assert_eq!((first.facet, &*first.name, first.before), (Facet::Failure, "uvx", 0.0));
        assert!(first.after > 15.0 && first.examples.iter().all(|id| id.as_str() >= "s20"));
    }
}

#[test]
fn shuffled_healthy_sessions_are_seldom_explained() {
    let (mut bench, mut keys) = history(16, 0);
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut names_something = |_: &u32| {
        keys.shuffle(&mut rng);
        !bench
            .engine
            .explain_move(keys[..11].to_vec(), keys[11..].to_vec(), Vec::new())
            .unwrap()
            .is_empty()
    };
    assert!((0..100).filter(&mut names_something).count() <= 5);
}
