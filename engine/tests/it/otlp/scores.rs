//! Evaluation results reach the session that they judge.

use serde_json::json;

use super::records::{Record, chat, event, send, session, sessions};
use crate::logs::claude;
use crate::support::{Bench, expect};

fn score(second: u64, value: f64) -> Record {
    let attributes =
        json!({"gen_ai.evaluation.name": "helpful", "gen_ai.evaluation.score.value": value});
    event(second, "gen_ai.evaluation.result", attributes)
}

#[test]
fn a_score_may_name_its_session_trace_or_response_from_any_service() {
    let response = json!({"gen_ai.response.id": "chatcmpl-0123456789abcdef"});
    let run =
        [chat(2, 1).in_session("s").and(response.clone()), chat(3, 1).in_session("t").in_trace(2)];
    let ways = [
        score(9, 0.5).in_session("s"),
        score(9, 0.5).in_trace(1),
        score(9, 0.5).and(response.clone()),
        score(9, 0.5).and(response).in_trace(77),
    ];
    for way in ways {
        for service in ["app", "evaluator"] {
            let found = sessions(&[&run[..], &[way.clone().on("service.name", service)]].concat());
            let scores: Vec<_> =
                found.iter().map(|one| one.readings.value("score.helpful")).collect();
            assert_eq!(scores, [Some(0.5), None], "{service}: {way:?}");
        }
    }
}

#[test]
fn scores_are_averaged_and_do_not_lengthen_the_session() {
    let label =
        json!({"gen_ai.evaluation.name": "helpful", "gen_ai.evaluation.score.label": "pass"});
    let passed = event(9000, "gen_ai.evaluation.result", label).in_trace(1);
    let session = session(&[chat(2, 1), chat(4, 1), score(9, 0.5).in_trace(1), passed]);
    expect(&session, "score.helpful=0.75 duration_s=2");
}

#[test]
fn a_session_from_a_file_can_be_scored() {
    let mut bench = Bench::new();
    bench.add("log.jsonl", claude("s").user("go").read("a").to_string());
    send(&mut bench, &[score(9, 0.5).in_session("s")]);
    expect(&bench.only(), "score.helpful=0.5 tool_calls=1");
}
