//! Suggests the settings that make a source report what it now leaves out.

use driftgate_model::batch::{Source, SourceActivity};
use driftgate_model::{Agent, Gap, Session};

const SESSION_FILES: &str =
    "read its session files too: run `driftgate serve` or `driftgate ingest` where they are";
const OPENCODE_DETAILS: &str = r#"set "experimental": {"openTelemetry": true} in opencode.json"#;

pub(super) fn for_gap(session: &Session, metric: &str, gap: &Gap) -> Option<String> {
    if let Gap::Unpriced(Some(model)) = gap {
        return Some(format!(
            "add [prices.\"{model}\"] with `input` and `output` to your own driftgate.toml, or name a newer `price_file` there"
        ));
    }
    let remedy = if *gap == Gap::SkippedRecords {
        Some(
            "upgrade driftgate if the format has changed; `driftgate ingest --reread` names the records",
        )
    } else if session.sources.contains(&Source::File) {
        match gap {
            Gap::PartialOutput => Some("upgrade Claude Code"),
            Gap::NoSubagentLog => {
                Some("ingest the session's other files too, if the agent keeps them")
            }
            _ => None,
        }
    } else if session.sources.iter().any(|source| matches!(source, Source::Stream | Source::Atif)) {
        session.key.agent.parse::<Agent>().ok().map(|_| SESSION_FILES)
    } else if session.sources == [Source::Gate] {
        for_gate(&session.key.agent, gap)
    } else {
        for_otlp(session.dialect.as_deref().unwrap_or(&session.key.agent), metric, gap)
    };
    remedy.map(str::to_owned)
}

fn for_gate(agent: &str, gap: &Gap) -> Option<&'static str> {
    match (agent, gap) {
        _ if agent.parse::<Agent>().is_ok() => Some(SESSION_FILES),
        (_, Gap::NoUsage | Gap::NoThinking | Gap::NoReasoningCount) => {
            Some("send model_call events with their token counts")
        }
        (_, Gap::NoArguments | Gap::NoToolOutput) => {
            Some("send each call's `arguments` and `output`")
        }
        _ => None,
    }
}

fn for_otlp(dialect: &str, metric: &str, gap: &Gap) -> Option<&'static str> {
    let needs_text = matches!(
        metric,
        "early_stops" | "self_corrections" | "rationalizations" | "unverified_pass"
    );
    let needs_content = needs_text || matches!(gap, Gap::NoArguments | Gap::NoToolOutput);
    let needs_thinking = matches!(gap, Gap::NoThinking | Gap::NoReasoningCount);
    Some(match (dialect, gap) {
        (_, Gap::UsageDropped) => "set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000",
        ("claude-code", Gap::OnlyTotals) => "set OTEL_LOGS_EXPORTER=otlp",
        ("claude-code", Gap::NoArguments) => "set OTEL_LOG_TOOL_DETAILS=1",
        ("claude-code", _) if needs_text => "set OTEL_LOG_ASSISTANT_RESPONSES=1",
        // Only some versions of Claude Code count reasoning tokens in their session files, so those may not help.
        ("claude-code", Gap::NoReasoningCount) => return None,
        ("claude-code" | "codex", _) => SESSION_FILES,
        ("gemini-cli", _) if needs_text || matches!(gap, Gap::NoArguments | Gap::NoExitCodes) => {
            r#"set "telemetry": {"logPrompts": true} in Gemini's settings.json"#
        }
        ("opencode", Gap::NoUsage | Gap::NoArguments | Gap::NoExitCodes) => OPENCODE_DETAILS,
        ("opencode", _) if needs_text => OPENCODE_DETAILS,
        ("gemini-cli" | "opencode", _) => return None,
        (_, Gap::OnlyTotals) => "set OTEL_TRACES_EXPORTER=otlp",
        ("autogen", Gap::NoArguments | Gap::NoToolOutput) => {
            "its own spans never have them: add openinference-instrumentation-autogen-agentchat"
        }
        (_, Gap::NoUsage) => {
            "trace the model's client too, as with openinference-instrumentation-openai"
        }
        ("copilot-cli", _) if needs_content || *gap == Gap::NoExitCodes => {
            "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true"
        }
        ("adk", _) if needs_content => "set ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true",
        ("ag2", _) if needs_content => "pass TelemetryMiddleware(capture_content=True)",
        ("pydantic-ai", _) if needs_content => "pass InstrumentationSettings(include_content=True)",
        ("openinference", _) if needs_content => {
            "set OPENINFERENCE_HIDE_INPUTS=false and OPENINFERENCE_HIDE_OUTPUTS=false"
        }
        ("openllmetry", _) if needs_content => "set TRACELOOP_TRACE_CONTENT=true",
        ("vercel-ai", _) if needs_content => {
            "set recordInputs: true and recordOutputs: true in its telemetry options"
        }
        ("vercel-ai", _) if needs_thinking => "set usage: true in its OpenTelemetry integration",
        ("genai", _) if needs_text => "set the span attribute gen_ai.output.messages",
        ("genai", _) if needs_content => {
            "set the span attributes gen_ai.tool.call.arguments and gen_ai.tool.call.result"
        }
        ("genai", _) if needs_thinking => {
            "set the span attribute gen_ai.usage.reasoning.output_tokens"
        }
        _ => return None,
    })
}

pub(super) fn for_no_sessions(agent: &str, routes: &[SourceActivity]) -> Option<&'static str> {
    let has = |route: &str| routes.iter().any(|sighting| sighting.route == route);
    Some(match agent {
        _ if has("file") || has("gate") => return None,
        // Some records were used, so nothing is wrong: an evaluator's scores go to other services' sessions.
        _ if routes.iter().any(|sighting| sighting.used.is_some_and(|used| used > 0)) => {
            return None;
        }
        "codex" if !has("logs") => {
            "Codex tells of its work only in logs: set `exporter` under [otel] in its config.toml"
        }
        "claude-code" | "codex" | "gemini-cli" | "opencode" => return None,
        _ if has("traces") => {
            "none of its spans is a model call or a tool call: they need gen_ai.operation.name, or a known instrumentation"
        }
        _ => "logs and metrics from a framework name no session: set OTEL_TRACES_EXPORTER=otlp",
    })
}
