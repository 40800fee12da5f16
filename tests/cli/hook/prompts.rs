//! Only a person's prompt lifts a loop halt, or counts as a prompt.

use serde_json::{Value, json};

use super::{hook, play, recorded};
use crate::support::Home;

/// Halts a recorded loop, and submits a prompt with these fields. Returns whether the halt was lifted.
fn lifts(agent: &str, fields: impl Fn(&Home) -> Value) -> bool {
    let home = Home::new();
    play(&home, agent, "loop");
    let events = ["UserPromptSubmit", "BeforeAgent", "input", "chat.message"];
    let is_prompt = |payload: &Value| events.iter().any(|it| payload["hook_event_name"] == *it);
    let mut prompt = recorded(agent, "loop").into_iter().find(is_prompt).unwrap();
    for name in ["prompt_id", "turn_id", "timestamp"] {
        prompt[name] = json!("later");
    }
    prompt["prompt"] = json!("try another way");
    prompt.as_object_mut().unwrap().extend(fields(&home).as_object().unwrap().clone());
    hook(&home, agent, &prompt);
    let is_lifted = home.decisions().contains(&"lift:".to_owned());
    assert_eq!(home.json("sessions")[0]["metrics"]["prompts"], 1 + u8::from(is_lifted), "{prompt}");
    is_lifted
}

#[test]
fn a_source_that_is_no_person_lifts_nothing() {
    for source in ["system", "loop_wakeup", "schedule_wakeup", "poll_event", "yet_to_come"] {
        assert!(!lifts("claude", |_| json!({"source": source})), "{source}");
    }
    for source in [json!("user"), json!("sdk"), Value::Null] {
        assert!(lifts("claude", |_| json!({"source": source})), "{source}");
    }
    assert!(!lifts("opencode", |_| json!({"source": "plugin"})));
}

#[test]
fn text_that_a_machine_wrote_lifts_nothing_in_any_agent() {
    for agent in super::AGENTS {
        assert!(lifts(agent, |_| json!({})), "{agent}");
        for text in [
            "<task-notification>done</task-notification>",
            "<teammate-message teammate_id=\"a\">go</teammate-message>",
        ] {
            assert!(!lifts(agent, |_| json!({"prompt": text})), "{agent}: {text}");
        }
    }
}

#[test]
fn a_webhook_or_a_continuation_with_no_source_lifts_nothing() {
    for text in [
        "<github-webhook-activity>CI failed</github-webhook-activity>",
        "Continue from where you left off.",
    ] {
        assert!(!lifts("claude", |_| json!({"prompt": text})), "{text}");
    }
}

#[test]
fn a_wakeup_with_no_source_is_known_by_the_transcript() {
    let scheduled = r#"{"type":"assistant","message":{"content":[{"type":"tool_use","name":"CronCreate","input":{}}]}}"#;
    let fired = r#"{"type":"system","subtype":"scheduled_task_fire"}"#;
    let answered = r#"{"type":"assistant"}"#;
    let with = |home: &Home, lines: &[&str]| json!({"transcript_path": home.write("t.jsonl", lines.join("\n"))});
    assert!(!lifts("claude", |home| with(home, &[scheduled, fired, r#"{"type":"tools-used"}"#])));
    assert!(lifts("claude", |home| with(home, &[scheduled, fired, answered])));
    assert!(lifts("claude", |home| with(home, &[scheduled])));
}

#[test]
fn a_person_attends_claude_code_in_its_editor_and_apps() {
    for (entrypoint, is_attended) in [
        ("claude-vscode", true),
        ("claude-desktop-3p", true),
        ("ssh-remote", true),
        ("local-agent", true),
        ("sdk-cli", false),
    ] {
        let home = Home::new();
        let mut command = home.command("hook claude");
        home.feed(command.env("CLAUDE_CODE_ENTRYPOINT", entrypoint), super::call(1).to_string());
        let shown = home.ok("show s --format json");
        assert_eq!(shown.contains(r#""mode": "interactive""#), is_attended, "{entrypoint}");
    }
}
