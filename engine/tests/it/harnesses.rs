//! Harbor's, SWE-agent's and mini-swe-agent's trajectories, and logs of OTLP and of gate events.

use driftgate_api::Api;
use driftgate_engine::otlp::{Decoder, Encoding};
use driftgate_model::Time;
use driftgate_model::batch::Signal;
use serde_json::{Value, json};

use crate::support::{Bench, expect, read, sample, sample_json};

fn terminus(id: &str, steps: &[Value]) -> String {
    json!({"schema_version": "ATIF-v1.6", "session_id": id, "agent": {"name": "terminus-2"}, "steps": steps}).to_string()
}

fn typing(keys: &str) -> Value {
    let plan = json!({"analysis": "", "commands": [{"keystrokes": keys, "duration": 1}]});
    json!({"source": "agent", "message": format!("Next: {plan}"), "observation": {"results": [{"content": "$"}]},
           "metrics": {"prompt_tokens": 100, "completion_tokens": 10, "cost_usd": 0.5}})
}

#[test]
fn a_continued_trajectory_is_one_session_and_its_copied_steps_count_once() {
    let mut copied = typing("cat a\n");
    copied["is_copied_context"] = json!(true);
    let mut bench = Bench::new();
    bench.add("1", terminus("run1", &[typing("cat a\n")]));
    bench.add("2", terminus("run1-summarization-1-summary", &[typing("ls\n")]));
    bench.add("3", terminus("run1-cont-1", &[copied, typing("make\n")]));
    expect(
        &bench.only(),
        "tool_calls=3 reads=1 searches=1 cost_usd=1.5 tool_errors=? duration_s=?",
    );
}

#[test]
fn embedded_subagents_count_and_final_metrics_only_where_steps_have_none() {
    let mut trajectory = sample_json("atif.json");
    trajectory["subagent_trajectories"] = json!([sample_json("atif.json")]);
    expect(&read(&trajectory), "tool_calls=10 prompts=1 output_tokens=120");
    expect(
        &read(sample("atif.json").replace("\"metrics\"", "\"other\"")),
        "model_calls=6 output_tokens=60",
    );
}

#[test]
fn trajectories_with_no_id_stay_apart_and_one_that_grows_stays_itself() {
    for name in ["swe-agent.traj", "mini-swe-agent.traj.json"] {
        let (mut bench, mut earlier) = (Bench::new(), sample_json(name));
        let steps = if name.starts_with("mini") { "messages" } else { "trajectory" };
        earlier[steps].as_array_mut().unwrap().truncate(4);
        bench.add("log", earlier.to_string());
        bench.add("log", sample(name));
        expect(&bench.only(), "tool_calls=5");
        bench.add("other", sample(name).replace("greeting", "farewell"));
        assert_eq!(bench.sessions().len(), 2);
    }
}

#[test]
fn swe_agent_s_own_tools_fail_in_words() {
    let mut run = sample_json("swe-agent.traj");
    run["trajectory"].as_array_mut().unwrap().truncate(2);
    run["trajectory"][1]["observation"] =
        json!("Your proposed edit has introduced new syntax error(s).");
    expect(&read(run), "edits=1 tool_errors=1");
}

#[test]
fn the_first_mini_swe_agent_has_commands_and_exit_codes_in_its_text() {
    let say = |role, content| json!({"role": role, "content": content});
    let messages = [
        say("user", "go"),
        say("assistant", "Look.\n```bash\ncat a\n```"),
        say("user", "<returncode>1</returncode>\n<output>\nno\n</output>"),
        say("assistant", "```bash\nls\n```\n```bash\nls\n```"),
        say("user", "Please always provide EXACTLY ONE action"),
    ];
    let run = json!({"trajectory_format": "mini-swe-agent-1", "messages": messages, "info": {"model_stats": {"instance_cost": 0.5}}});
    expect(
        &read(run),
        "model_calls=2 tool_calls=1 reads=1 tool_errors=1 cost_usd=0.5 output_tokens=?",
    );
}

#[test]
fn what_was_both_sent_and_logged_counts_once() {
    let mut bench = Bench::new();
    for request in sample("otlp.json").lines() {
        let decoded = Decoder::new(bench.engine.config()).decode(
            Signal::Traces,
            Encoding::Json,
            request.as_bytes(),
            Time(0),
        );
        bench.receive(decoded.unwrap().0);
    }
    bench.add("otlp", sample("otlp.json"));
    assert_eq!(bench.only(), read(sample("otlp.json")));

    let (mut bench, now) = (Bench::new(), jiff::Timestamp::now());
    for request in sample("gate-events.jsonl").lines() {
        crate::support::ask_gate(&mut bench.engine, None, request, now.into());
    }
    bench.add("events", sample("gate-events.jsonl"));
    assert_eq!(bench.only().readings, read(sample("gate-events.jsonl")).readings);
}

#[test]
fn gate_events_need_no_times_or_ids_and_a_wrong_one_is_named() {
    let line = |event: Value| {
        format!("{}\n", json!({"session_id": "s", "labels": {"task": "t"}, "event": event}))
    };
    let attempt =
        line(json!({"type": "tool_call", "tool": "run_shell", "arguments": {"command": "make"}}))
            + &line(json!({"type": "tool_result", "exit_code": 2}));
    let mut bench = Bench::new();
    let problems =
        bench.add("log", attempt.repeat(3) + &line(json!({"type": "tool_call"}))).problems;
    assert_eq!((problems[0].line, &*problems[0].cause), (Some(7), "a tool_call needs `tool`"));
    expect(&bench.only(), "tool_calls=3 retries=2 duration_s=?");
    assert_eq!(bench.only().labels["task"], "t");
}

#[test]
fn runs_that_harbor_gives_one_id_stay_apart() {
    let mut bench = Bench::new();
    bench.add("1", terminus("unknown", &[typing("ls\n")]));
    bench.add("2", terminus("unknown", &[typing("make\n")]));
    assert_eq!(bench.sessions().len(), 2);
}

#[test]
fn a_conversion_beside_its_original_is_the_same_run() {
    for (agent, name) in
        [("swe-agent", "swe-agent.traj"), ("mini-swe-agent", "mini-swe-agent.traj.json")]
    {
        let mut bench = Bench::new();
        bench.write(&format!("{agent}.trajectory.json"), sample(name));
        bench.write("trajectory.json", sample("atif.json").replace("claude-code", agent));
        bench.ingest_folder();
        assert_eq!(bench.only().readings, read(sample(name)).readings);
    }
}

#[test]
fn each_producer_s_way_of_counting_gives_the_same_tokens() {
    let extra = json!({"cache_write_tokens": 50, "reasoning_tokens": 4});
    let with = |agent: &str, metrics: Value| {
        let totals = json!({"total_prompt_tokens": 100, "total_completion_tokens": 10});
        let steps = [json!({"source": "agent", "message": "Done.", "metrics": metrics})];
        read(
            json!({"schema_version": "ATIF-v1.6", "agent": {"name": agent}, "steps": steps, "final_metrics": totals}),
        )
    };
    let figures = "input_tokens=100 output_tokens=10 cache_write_tokens=50 reasoning_tokens=4";
    expect(
        &with("pi", json!({"prompt_tokens": 150, "completion_tokens": 10, "extra": extra})),
        figures,
    );
    expect(
        &with("opencode", json!({"prompt_tokens": 100, "completion_tokens": 6, "extra": extra})),
        figures,
    );
    expect(
        &with("copilot-cli", json!({"completion_tokens": 10})),
        "input_tokens=100 output_tokens=10",
    );
}
