//! The types that travel through the API come back from JSON and from MessagePack unchanged.

use std::fmt::Debug;

use driftgate_model::batch::*;
use driftgate_model::fact::*;
use driftgate_model::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

const FLOATS: [f64; 6] = [0.1 + 0.2, -0.0, 1e300, f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
const TIMES: [Time; 5] =
    [Time::UNKNOWN, Time(-1), Time(1_772_323_200_123), Time(i64::MAX), Time(i64::MIN)];

/// Compares the `Debug` output, in which NaN equals itself.
#[track_caller]
fn assert_round_trip<T: Serialize + DeserializeOwned + Debug>(value: &T) {
    let json = serde_json::to_string(value).expect("it is written as JSON");
    let packed = rmp_serde::to_vec(value).expect("it is written as MessagePack");
    let from_json: T = serde_json::from_str(&json).expect("it is read from JSON");
    let unpacked: T = rmp_serde::from_slice(&packed).expect("it is read from MessagePack");
    assert_eq!(format!("{from_json:?}"), format!("{value:?}"));
    assert_eq!(format!("{unpacked:?}"), format!("{value:?}"));
}

fn kinds(number: f64) -> Vec<FactKind> {
    let id = Digest(u64::MAX);
    let argument = |coverage| Argument { name: "a".into(), whole: 1, parts: None, coverage };
    let call = Call {
        call_id: id,
        group: None,
        wrapper: Some(id),
        tool: "Bash".into(),
        class: ToolClass::Shell,
        signature: Some(id),
        detail: Some("git push ***".into()),
        effects: Effects {
            touches: vec![Touch { access: Access::CopyTo, path: None }],
            ..Effects::default()
        },
        arguments: vec![argument(Coverage::Whole), argument(Coverage::Nothing)],
        commands: vec!["git push ***".into()],
        is_allow_listed: true,
        absent_words: vec![7],
        secret_hint: Some(0),
        checking: None,
    };
    vec![
        FactKind::Context(Context { mode: Some(Mode::Unattended), ..Context::default() }),
        FactKind::Prompt,
        FactKind::Response(Response::default()),
        FactKind::Response(Response {
            cost_usd: Some(number),
            usage: Some(Usage::default()),
            ..Response::default()
        }),
        FactKind::Thought(Thought { response: id, text_chars: 1, signature_chars: 2 }),
        FactKind::Message(Message::default()),
        FactKind::Call(Box::new(call)),
        FactKind::Result(CallResult::bare(id, Status::Refused)),
        FactKind::Rewind(None),
        FactKind::Rewind(Some(id)),
        FactKind::CostReport(CostReport { cost_usd: number, input_tokens: u64::MAX }),
        FactKind::Tally(Tally { series: id, of: TallyOf::CostUsd, model: None, amount: number }),
        FactKind::Score(Score { name: "tone".into(), value: number, response: None }),
        FactKind::Span(Span { name: "chat".into(), microseconds: None, failed: true, call: None }),
        FactKind::Skipped(Skipped::Work),
    ]
}

#[test]
fn a_batch_survives() {
    for (number, time) in FLOATS.into_iter().zip(TIMES.into_iter().cycle()) {
        let fact = |kind| Fact {
            id: Digest::of("fact"),
            time,
            seq: u64::MAX,
            thread: Some("helper".into()),
            node: None,
            echo: false,
            kind,
            inside: Some(Digest(0)),
        };
        let part = Part {
            facts: kinds(number).into_iter().map(fact).collect(),
            lineage: vec![Lineage::Seeking(Digest(u64::MAX))],
            ..Part::new(SessionKey::new("pi", "1"))
        };
        assert_round_trip(&Batch {
            source: Source::File,
            file: Some(FileProgress {
                path: "/a.jsonl".into(),
                from: None,
                to: FileOffset(vec![0, 255]),
                was_rewritten: false,
            }),
            parts: vec![part],
            user_attributes: UserAttributes {
                project: None,
                labels: [("a".into(), "b".into())].into(),
            },
            sighting: None,
        });
    }
}

#[test]
fn a_session_survives() {
    assert_round_trip(&Session::default());
    for (number, time) in FLOATS.into_iter().zip(TIMES.into_iter().cycle()) {
        let readings = [
            Ok(Measure::total(number).short(Gap::SomeUsage)),
            Ok(Measure::ratio(1.0, number).on(Some(Basis::Signature("model".into())))),
            Err(Gap::Unpriced(None)),
            Err(Gap::NoUsage),
        ];
        assert_round_trip(&Session {
            started_at: time,
            ended_at: time,
            readings: Readings(readings.map(|reading| ("metric".into(), reading)).into()),
            sources: vec![Source::Otlp],
            instructions: Some(Digest(u64::MAX)),
            ..Session::default()
        });
    }
}

#[test]
fn no_schema_name_is_used_twice() {
    type All = (
        (Batch, Chunk, Session, finding::Finding, finding::Verdict, outcome::Outcome),
        (gate::Entry, gate::GateState, gate::Reply, ledger::Entry, ledger::Remark),
    );
    let schema = schemars::schema_for!(All);
    let names = schema.as_value()["$defs"].as_object().unwrap().keys();
    // schemars tells apart two types of one name by a number.
    assert_eq!(names.filter(|name| name.ends_with(char::is_numeric)).count(), 0);
}
