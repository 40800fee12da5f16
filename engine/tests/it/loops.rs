//! The live rules, through the gate's own entry point.

use driftgate_api::{AdminApi, ReadApi};
use driftgate_config::Config;
use driftgate_engine::Local;
use driftgate_model::Time;
use driftgate_model::gate::{Decision, Reply};
use serde_json::{Value, json};

#[derive(Clone)]
struct Call {
    tool: &'static str,
    arguments: Value,
    result: Value,
    seconds: i64,
    subagent: Option<String>,
}

fn call(tool: &'static str, arguments: Value, output: &str) -> Call {
    Call { tool, arguments, result: json!({"output": output}), seconds: 1, subagent: None }
}

fn shell(command: &str, output: &str) -> Call {
    call("bash", json!({"command": command}), output)
}

fn edit(path: &str, old: impl ToString) -> Call {
    call("edit", json!({"path": path, "oldText": old.to_string()}), "done")
}

fn read(path: &str) -> Call {
    call("read", json!({"path": path}), "text")
}

impl Call {
    fn failing(mut self) -> Self {
        self.result["error"] = json!(true);
        self
    }
}

struct Run {
    engine: Local,
    now: Time,
    calls: usize,
}

impl Run {
    fn new(config: &str) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, config).unwrap();
        let engine = Local::in_memory(Config::from_file(file.path()).unwrap()).unwrap();
        Self { engine, now: Time(1_772_323_200_000), calls: 0 }
    }

    fn tell(&mut self, event: Value) -> Reply {
        self.now.0 += 1;
        let body = json!({"session_id": "s", "project": "/repo/app", "event": event}).to_string();
        crate::support::ask_gate(&mut self.engine, None, &body, self.now)
    }

    /// What was said up to the first halt, as `DECISION RULE at CALL`.
    fn play(&mut self, calls: impl IntoIterator<Item = Call>) -> String {
        let mut said = Vec::new();
        for (number, Call { tool, arguments, mut result, seconds, subagent }) in (1..).zip(calls) {
            self.calls += 1;
            let reply = self.tell(json!({"type": "tool_call", "call_id": self.calls, "tool": tool, "arguments": arguments, "subagent_id": subagent}));
            said.extend(
                reply
                    .reasons
                    .iter()
                    .map(|reason| format!("{} {} at {number}", reply.decision, reason.rule)),
            );
            if reply.decision == Decision::Halt {
                break;
            }
            self.now.0 += 1000 * seconds;
            (result["type"], result["call_id"]) = (json!("tool_result"), json!(self.calls));
            assert_eq!(self.tell(result).decision, Decision::Continue);
        }
        said.join(", ")
    }

    fn resume(&mut self) {
        assert!(self.engine.resume("s".to_owned(), None).unwrap().1);
    }
}

fn rounds<const N: usize>(round: impl Fn(usize) -> [Call; N]) -> Vec<Call> {
    (0..30).flat_map(round).collect()
}

fn make() -> Vec<Call> {
    rounds(|_| [shell("make", "no rule").failing()])
}

const FAILURE_LOOP: &str = "warn repeated-failure at 4, halt repeated-failure at 6";

#[test]
fn each_kind_of_loop_is_warned_once_and_then_halted() {
    let test = |output| shell("pytest", output).failing();
    let digest_only = Call { result: json!({"output_digest": "9f8e"}), ..shell("git status", "") };
    for (calls, expected) in [
        (make(), FAILURE_LOOP),
        (
            rounds(|n| [shell("make | tail", &format!("failed after {n}.5s, pid {n}")).failing()]),
            FAILURE_LOOP,
        ),
        (rounds(|_| [Call { seconds: 300, ..test("1 failed") }]), FAILURE_LOOP),
        (rounds(|_| [Call { result: json!({"exit_code": 2}), ..test("") }]), FAILURE_LOOP),
        (rounds(|_| [edit("a", "x").failing()]), FAILURE_LOOP),
        (rounds(|_| [read("a")]), "warn repeated-call at 7, halt repeated-call at 10"),
        (rounds(|_| [shell("tail gone.log", "no such file").failing()]), FAILURE_LOOP),
        (
            rounds(|n| [shell("pytest 2>&1 | tail", &format!("1 failed in 0.{n}s"))]),
            "warn repeated-call at 7, halt repeated-call at 10",
        ),
        (
            rounds(|_| [shell("mocha > log; tail log", "1 pending 1 failing")]),
            "warn repeated-call at 7, halt repeated-call at 10",
        ),
        (vec![digest_only; 30], "warn repeated-call at 7, halt repeated-call at 10"),
        (rounds(|_| [shell("TOKEN=abcd ./sync", "401").failing()]), FAILURE_LOOP),
        (rounds(|_| [shell("", "no command is running").failing()]), FAILURE_LOOP),
        (
            rounds(|n| {
                [shell("make", &json!({"error": "x", "durationMs": n}).to_string()).failing()]
            }),
            FAILURE_LOOP,
        ),
        (
            rounds(|n| [call("lint", json!({}), &json!({"errors": 2, "took_ms": n}).to_string())]),
            "warn repeated-call at 7, halt repeated-call at 10",
        ),
        (
            rounds(|_| [call("todowrite", json!({"todos": []}), r#"[{"status": "pending"}]"#)]),
            "warn repeated-call at 7, halt repeated-call at 10",
        ),
        (
            rounds(|_| [call("update_task_status", json!({"id": 1}), "now in progress")]),
            "warn repeated-call at 7, halt repeated-call at 10",
        ),
        (rounds(|_| [read("a"), read("b")]), "warn cycle at 7, halt cycle at 11"),
        (
            rounds(|_| [edit("a", "x"), test("1 failed"), edit("a", "y"), test("2 failed")]),
            "warn cycle at 13, halt cycle at 21",
        ),
        (
            rounds(|n| [["a", "b", "c"], ["b", "a", "c"]][n % 2].map(read)),
            "warn cycle at 10, halt cycle at 16",
        ),
        (rounds(|n| [edit("a", n).failing()]), "warn missed-edit at 7, halt missed-edit at 10"),
        (
            rounds(|n| [edit("a", n).failing(), read("a")]),
            "warn missed-edit at 13, halt missed-edit at 19",
        ),
    ] {
        assert_eq!(Run::new("").play(calls), expected);
    }
}

#[test]
fn waiting_paging_and_progress_are_no_loops() {
    let honest = [
        rounds(|_| [shell("sleep 30 && ./ready", "no").failing()]),
        rounds(|_| [shell("sleep 5", ""), shell("curl localhost", "refused").failing()]),
        rounds(|n| [call("get_balance", json!({"token": format!("coin-{n}")}), "0")]),
        rounds(|n| [shell(&format!("./x --auth scheme{n}"), "401").failing()]),
        rounds(|n| {
            [call("fetch", json!({"url": format!("https://a.example/?code=item{n}")}), "none")]
        }),
        rounds(|_| [shell("nc -z localhost 3000", "").failing()]),
        rounds(|_| [shell("gh pr checks 7", "build").failing()]),
        rounds(|_| [shell("tail -n 5 build.log", "compiling")]),
        rounds(|_| [shell("curl -sf localhost/health", "").failing()]),
        rounds(|_| [shell("gh pr view 12 --json state,mergeable", "OPEN")]),
        rounds(|_| {
            [call(
                "get_run",
                json!({}),
                &format!(r#"{{"status": "processing", "log": "{}"}}"#, "x".repeat(900)),
            )]
        }),
        rounds(|_| [shell("./job-state", "Status: QUEUED")]),
        rounds(|_| [Call { seconds: 20, ..shell("./await-job", "no") }]),
        rounds(|_| [call("write_stdin", json!({"session_id": 7}), "")]),
        rounds(|_| [call("mcp__ci__get_status", json!({}), "building")]),
        rounds(|_| [call("browser_scroll", json!({}), "ok")]),
        rounds(|n| [call("next_page", json!({}), &format!("page {n}"))]),
        rounds(|n| {
            [Call { result: json!({"output_digest": format!("a{n}")}), ..shell("next", "") }]
        }),
        rounds(|_| [Call { result: json!({}), ..shell("next", "") }]),
        rounds(|n| [shell("./migrate", &format!("{} left", 30 - n)).failing()]),
        rounds(|n| [read(&format!("f{n}")), shell("pytest", "1 failed").failing()]),
        rounds(|n| [edit("a", n).failing(), edit("a", n + 100)]),
        rounds(|n| [edit(&format!("f{n}"), n).failing()]),
        rounds(|n| [shell(&format!("sed -i s/{n}/x/ a && make"), "no").failing()]),
        rounds(|n| [Call { subagent: Some(format!("s{n}")), ..shell("make", "no").failing() }]),
        rounds(|n| [shell(&format!("TOKEN=abcd ./fetch Item{n}x"), "not found").failing()]),
        rounds(|n| [shell(&format!("echo abcd | gh secret set KEY_{n}"), "")]),
        rounds(|n| {
            let output = json!({"at": format!("2026-03-01T10:00:{n:02}Z"), "rows": 900 - n});
            [shell("./migrate", &output.to_string()).failing()]
        }),
        rounds(|n| [call("take_job", json!({}), &json!({"id": n, "took_ms": 4}).to_string())]),
        rounds(|_| [Call { result: json!({"exit_code": -1, "output": ""}), ..shell("", "") }]),
        rounds(|_| {
            let result = json!({"exit_code": -1, "output": "[The process is still running.]"});
            [Call { result, ..shell("make", "") }]
        }),
        rounds(|n| [call("gpio_write", json!({"pin": n}), "ok")]),
        rounds(|n| [shell(&format!("sudo probe -p {}", 8000 + n), "refused").failing()]),
        rounds(|n| [shell(&format!("redis-cli -p {} ping", 6000 + n), "refused").failing()]),
        rounds(|n| [shell(&format!("admin rotate-secret name{n}"), "ok")]),
        rounds(|n| [call("advance", json!({}), &format!("line {}", n % 3))]),
        rounds(|_| ["next", "print i"].map(|it| call("gdb", json!({"command": it}), "41"))),
        rounds(|_| [call("mcp__lldb__continue", json!({}), "stopped at a.c:41")]),
        [vec![read("a"); 6], vec![read("b"); 6]].concat(),
    ];
    for (index, calls) in honest.into_iter().enumerate() {
        assert_eq!(Run::new("").play(calls), "", "case {index}");
    }
}

#[test]
fn an_agent_that_heeds_the_warning_goes_on_and_is_warned_again_of_another_loop() {
    let calls = [&make()[..5], &[read("Makefile")], &make()[..5]].concat();
    assert_eq!(Run::new("").play(calls), "warn repeated-failure at 4, warn repeated-failure at 10");
}

#[test]
fn a_subagents_loop_halts_the_whole_session_and_only_the_persons_prompt_lifts_it() {
    let mut run = Run::new("");
    let looping = |_| [Call { subagent: Some("a".into()), ..shell("make", "no").failing() }];
    let interleaved = (0..30).flat_map(|n| [looping(n)[0].clone(), read(&format!("f{n}"))]);
    assert_eq!(run.play(interleaved), "warn repeated-failure at 7, halt repeated-failure at 11");
    assert_eq!(run.tell(json!({"type": "prompt", "subagent_id": "a"})).decision, Decision::Halt);
    assert_eq!(run.play([read("x")]), "halt repeated-failure at 1");
    assert_eq!(run.tell(json!({"type": "prompt"})).decision, Decision::Continue);
    assert_eq!(run.play(rounds(looping)), FAILURE_LOOP);
}

#[test]
fn an_event_that_is_sent_again_counts_once() {
    let mut run = Run::new("gate.budget.cost_usd = 2");
    for _ in 0..10 {
        assert_eq!(
            run.tell(json!({"type": "model_call", "call_id": "m", "cost_usd": 1})),
            Reply::default()
        );
        run.calls = 0;
        assert_eq!(run.play(make().into_iter().take(3)), "");
    }
    crate::support::expect(
        &run.engine.session("s".to_owned(), None).unwrap(),
        "tool_calls=3 tool_errors=3 cost_usd=1",
    );
}

#[test]
fn calls_without_ids_are_told_apart() {
    let mut run = Run::new("");
    let mut step = |_| {
        let reply = run.tell(json!({"type": "tool_call", "tool": "bash", "arguments": "make"}));
        run.tell(json!({"type": "tool_result", "error": "no rule"}));
        reply.decision
    };
    assert_eq!((1..30).find(|number| step(*number) == Decision::Halt), Some(6));
}

#[test]
fn the_limits_can_be_changed_or_turned_off() {
    assert_eq!(
        Run::new("gate.loops.repeated_failure = 20").play(make()),
        "warn repeated-failure at 13, halt repeated-failure at 21"
    );
    assert_eq!(Run::new("gate.loops.repeated_failure = 0").play(make()), "");
}

#[test]
fn each_budget_warns_and_then_halts_and_starts_again_on_resume() {
    let reads = rounds(|n| [Call { seconds: 10, ..read(&format!("f{n}")) }]);
    let edits = rounds(|n| {
        [read(&format!("seen{n}")), edit(&format!("seen{n}"), n), edit(&format!("unseen{n}"), n)]
    });
    for (budget, calls, expected) in [
        ("tool_calls = 10", &reads, "warn call-budget at 8, halt call-budget at 11"),
        ("minutes = 2", &reads, "warn time-budget at 11, halt time-budget at 13"),
        ("unread_edits = 2", &edits, "warn unread-edit-budget at 6, halt unread-edit-budget at 9"),
        ("unread_edits = 0", &edits, "warn unread-edit-budget at 3, halt unread-edit-budget at 6"),
    ] {
        let mut run = Run::new(&format!("gate.budget.{budget}"));
        assert_eq!(run.play(calls.clone()), expected);
        assert_eq!(run.tell(json!({"type": "prompt"})).decision, Decision::Halt);
        run.resume();
        assert_eq!(run.play(calls.clone()), expected, "after resume");
    }
}

#[test]
fn cost_and_tokens_are_judged_at_each_response() {
    let response = json!({"type": "model_call", "model": "claude-opus-4-6", "input_tokens": 20_000, "output_tokens": 0});
    for budget in ["cost_usd = 1", "tokens = 200000"] {
        let mut run = Run::new(&format!("gate.budget.{budget}"));
        let decisions: Vec<Decision> =
            (0..11).map(|_| run.tell(response.clone()).decision).collect();
        let (go, warn, halt) = (Decision::Continue, Decision::Warn, Decision::Halt);
        assert_eq!(decisions[6..], [go, warn, go, go, halt], "{budget}");
    }
}

#[test]
fn the_time_before_a_prompt_is_not_the_agents() {
    let mut run = Run::new("gate.budget.minutes = 2");
    for number in 0..5 {
        run.now.0 += 3_600_000;
        run.tell(json!({"type": "prompt"}));
        assert_eq!(run.play([read(&format!("f{number}"))]), "");
    }
}

#[test]
fn edits_that_leave_a_failure_as_it_was_get_one_warning_and_no_halt() {
    let red = || shell("pytest", "FAILED test_sum\n1 failed in 0.3s");
    for test in [red().failing(), Call { arguments: json!({"command": "pytest | tail"}), ..red() }]
    {
        let calls = rounds(|n| [test.clone(), edit("a.py", n)]);
        assert_eq!(Run::new("").play(calls.clone()), "warn same-failure at 11");
        assert_eq!(Run::new("gate.loops.same_failure = 0").play(calls), "");
    }
    let progress = |n| [shell("pytest", &format!("{} failed", 40 - n)).failing(), edit("a.py", n)];
    assert_eq!(Run::new("").play(rounds(progress)), "");
}
