//! The traps in OpenHands's conversations.

use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use driftgate_engine::ingest::owner;
use driftgate_model::{Session, Time};
use serde_json::{Value, json};

use crate::support::{Bench, basis, expect, sample_json};

const SESSION: &str = "00000000-0000-4000-8000-000000000024";
const FOLDER: &str = "00000000000040008000000000000024";

/// The sample's state and events.
struct Conversation {
    state: Value,
    events: Vec<Value>,
}

impl Conversation {
    fn new() -> Self {
        let event = |at| sample_json(&format!("openhands/events/event-{at:05}-e{at}.json"));
        Self {
            state: sample_json("openhands/base_state.json"),
            events: (0..12).map(event).collect(),
        }
    }

    fn and(mut self, mut event: Value) -> Self {
        event["id"] = json!(format!("e{}", self.events.len()));
        event["timestamp"] = json!(format!("2026-03-01T19:01:{}", self.events.len()));
        self.events.push(event);
        self
    }

    fn call(self, id: &str, response: &str, tool: &str, action: Value) -> Self {
        self.and(json!({"kind": "ActionEvent", "tool_call_id": id, "llm_response_id": response, "tool_name": tool, "action": action}))
    }

    fn command(self, id: &str, line: &str, exit_code: i32) -> Self {
        let observation = json!({"content": [], "is_error": false, "exit_code": exit_code});
        self.call(id, id, "terminal", json!({"command": line})).and(
            json!({"kind": "ObservationEvent", "tool_call_id": id, "observation": observation}),
        )
    }

    fn spend(mut self, purpose: &str, response: &str) -> Self {
        let tokens = json!({"model": "gpt-5", "prompt_tokens": 50, "completion_tokens": 5, "response_id": response});
        self.state["stats"]["usage_to_metrics"][purpose] = json!({"token_usages": [tokens]});
        self
    }

    fn write_events(&self, bench: &Bench, folder: &str) {
        for (at, event) in self.events.iter().enumerate() {
            bench.write(&format!("{folder}/events/event-{at:05}-e.json"), event.to_string());
        }
    }

    fn add_to(&self, bench: &mut Bench, folder: &str) {
        self.write_events(bench, folder);
        bench.write(&format!("{folder}/base_state.json"), self.state.to_string());
        assert_eq!(bench.ingest_folder().problems, []);
    }

    fn read(&self) -> Session {
        let mut bench = Bench::new();
        self.add_to(&mut bench, FOLDER);
        bench.only()
    }
}

#[test]
fn the_state_and_the_events_give_what_the_agent_did() {
    let session = Conversation::new().read();
    expect(
        &session,
        "tool_calls=5 reads=1 edits=2 read_before_edit=0.5 tool_errors=2 retries=1 prompts=1",
    );
    expect(&session, "model_calls=6 input_tokens=600 cache_read_tokens=6000 cache_write_tokens=60");
    expect(&session, "output_tokens=60 reasoning_tokens=24 cost_usd=0.06 duration_s=11");
    assert_eq!((&*session.key.id, session.project.as_deref()), (SESSION, Some("app")));
    assert_eq!(session.model.as_deref().map(|model| model.ends_with("gpt-5")), Some(true));
}

#[test]
fn the_zone_of_its_times_comes_from_a_cost_or_else_from_the_first_file() {
    let start = Time::parse("2026-03-01T10:00:00Z").unwrap();
    let mut conversation = Conversation::new();
    assert_eq!(conversation.read().started_at, start);
    conversation.state["stats"] = json!({});
    let mut bench = Bench::new();
    conversation.write_events(&bench, FOLDER);
    let first = bench.folder.path().join(FOLDER).join("events/event-00000-e.json");
    let first = std::fs::File::options().write(true).open(first).unwrap();
    first.set_modified(UNIX_EPOCH + start.since(Time(0))).unwrap();
    bench.add(&format!("{FOLDER}/base_state.json"), conversation.state.to_string());
    assert_eq!(bench.only().started_at, start);
    expect(&bench.only(), "input_tokens=? cost_usd=?");
}

#[test]
fn the_figures_are_the_same_whether_the_state_or_the_events_were_ahead() {
    let whole = Conversation::new();
    let mut few_events = Conversation::new();
    few_events.events.truncate(4);
    let mut few_counts = Conversation::new();
    for list in ["costs", "token_usages"] {
        few_counts.state["stats"]["usage_to_metrics"]["agent"][list]
            .as_array_mut()
            .unwrap()
            .truncate(1);
    }
    for earlier in [few_events, few_counts] {
        let mut bench = Bench::new();
        earlier.add_to(&mut bench, FOLDER);
        whole.add_to(&mut bench, FOLDER);
        whole.add_to(&mut bench, "copy");
        assert_eq!(bench.only().readings, whole.read().readings);
    }
}

#[test]
fn a_new_event_is_read_though_the_state_has_not_changed() {
    let mut bench = Bench::new();
    Conversation::new().add_to(&mut bench, FOLDER);
    // Some file systems keep times to the clock's tick only.
    std::thread::sleep(Duration::from_millis(50));
    Conversation::new().command("a", "make", 0).write_events(&bench, FOLDER);
    let state = owner(bench.folder.path().join(FOLDER).join("events/event-00013-e.json"));
    bench.ingest(&state);
    expect(&bench.only(), "tool_calls=6");
}

#[test]
fn calls_of_one_response_are_one_model_call() {
    let view = |file| json!({"command": "view", "path": file});
    let conversation = Conversation::new()
        .call("a", "both", "file_editor", view("c.txt"))
        .call("b", "both", "file_editor", view("d.txt"))
        .spend("other", "both");
    expect(&conversation.read(), "tool_calls=7 model_calls=7 input_tokens=650");
}

#[test]
fn a_command_that_outlives_its_call_ends_with_the_poll() {
    let running = || Conversation::new().command("a", "make", -1).command("b", "", -1);
    assert_eq!(basis(&running().read(), "tool_errors"), "lower-bound");
    for (exit_code, figures) in [(2, "tool_errors=3"), (0, "tool_errors=2"), (130, "tool_errors=2")]
    {
        let session = running().command("c", "", exit_code).read();
        expect(&session, figures);
        assert_eq!(basis(&session, "tool_errors"), "");
    }
}

#[test]
fn a_rejection_is_no_failure_and_a_nudge_is_no_prompt() {
    let message = |source, text| json!({"kind": "MessageEvent", "source": source, "llm_message": {"role": "user", "content": text}});
    let conversation = Conversation::new()
        .call("a", "a", "terminal", json!({"command": "rm a"}))
        .and(json!({"kind": "UserRejectObservation", "tool_call_id": "a"}))
        .call("b", "b", "nosuch", Value::Null)
        .and(json!({"kind": "AgentErrorEvent", "tool_call_id": "b", "error": "Tool 'nosuch' not found."}))
        .and(json!({"kind": "HookExecutionEvent", "hook_event_type": "Stop", "blocked": true}))
        .and(message("environment", "[Stop hook feedback] go on"))
        .and(message("user", "The task appears incomplete (iteration 1, …"))
        .and(json!({"kind": "PauseEvent"}));
    expect(&conversation.read(), "tool_errors=3 prompts=1 interrupts=1 stop_hook_violations=1");
}

#[test]
fn a_subagent_s_tokens_count_once_and_a_summary_s_count_too() {
    let mut helper = Conversation::new();
    helper.state["id"] = json!("helper");
    helper.state["stats"] = json!({});
    helper.events.clear();
    let helper = helper.command("x", "ls", 0).spend("agent", "x");
    let parent = Conversation::new().spend("task:1", "x").spend("condenser", "summary");
    let mut bench = Bench::new();
    parent.add_to(&mut bench, FOLDER);
    for folder in [format!("{FOLDER}/subagents/a"), "copy/subagents/a".to_owned()] {
        parent.add_to(&mut bench, folder.trim_end_matches("/subagents/a"));
        helper.add_to(&mut bench, &folder);
    }
    expect(&bench.only(), "tool_calls=6 model_calls=8 input_tokens=700");
}

#[test]
fn a_fork_counts_only_what_it_adds() {
    let mut fork = Conversation::new().command("a", "ls", 0);
    fork.state["id"] = json!("fork");
    fork.state["stats"] = json!({});
    fork = fork.spend("agent", "a");
    fork.state["stats"]["usage_to_metrics"]["agent"]["costs"] =
        json!([{"cost": 1, "timestamp": 1_772_359_272}]);
    let mut bench = Bench::new();
    fork.add_to(&mut bench, "fork");
    Conversation::new().add_to(&mut bench, FOLDER);
    assert_eq!(Some(bench.session("fork").started_at), Time::parse("2026-03-01T10:01:12Z"));
    expect(&bench.session("fork"), "tool_calls=1 input_tokens=50");
    expect(&bench.session(SESSION), "tool_calls=5 input_tokens=600");
}

#[test]
fn events_that_are_broken_or_missing_are_reported() {
    type Damage = fn(&Path) -> std::io::Result<()>;
    let cases: [(Damage, &str); 3] = [
        (|file| std::fs::write(file, "{"), "event 3 is skipped: the JSON is cut short"),
        (|file| std::fs::remove_file(file), "some files in `events` are missing"),
        (
            |file| std::fs::remove_dir_all(file.parent().unwrap()),
            "OpenHands's state needs the folder `events` beside it",
        ),
    ];
    for (damage, cause) in cases {
        let mut bench = Bench::new();
        let conversation = Conversation::new();
        conversation.write_events(&bench, FOLDER);
        damage(&bench.folder.path().join(FOLDER).join("events/event-00003-e.json")).unwrap();
        let report =
            bench.add(&format!("{FOLDER}/base_state.json"), conversation.state.to_string());
        assert_eq!(report.problems[0].cause, cause);
        assert!(bench.sessions().iter().all(|it| basis(it, "tool_calls") == "lower-bound"));
    }
}

#[test]
fn a_conversation_that_only_relays_another_agent_is_skipped() {
    let mut state = Conversation::new().state;
    state["agent"]["kind"] = json!("ACPAgent");
    let mut bench = Bench::new();
    let problems = bench.add("base_state.json", state.to_string()).problems;
    assert!(problems[0].cause.contains("ACP agent"), "{problems:?}");
    assert_eq!(bench.sessions(), []);
}

#[test]
fn a_conversation_whose_files_are_compressed_gives_the_same() {
    let (conversation, mut bench) = (Conversation::new(), Bench::new());
    let events = conversation.events.iter().enumerate();
    let events = events.map(|(at, event)| (format!("events/event-{at:05}-e.json"), event));
    for (name, json) in events.chain([("base_state.json".to_owned(), &conversation.state)]) {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        serde_json::to_writer(&mut gzip, json).unwrap();
        bench.write(&format!("{FOLDER}/{name}.gz"), gzip.finish().unwrap());
    }
    assert_eq!(bench.ingest_folder().problems, []);
    assert_eq!(bench.only().readings, conversation.read().readings);
}
