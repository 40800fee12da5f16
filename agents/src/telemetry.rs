//! The settings that make each agent send its telemetry to an endpoint.

use driftgate_model::Agent;
use serde_json::Value;

pub(crate) const ENDPOINT_VARIABLE: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

/// Keys for one object of an agent's JSON settings.
pub(crate) struct Block {
    pub section: &'static str,
    pub entries: Vec<(&'static str, Value)>,
    pub endpoint_key: &'static str,
    /// Whether a key of that object is about telemetry.
    pub concerns: fn(&str) -> bool,
}

pub(crate) fn claude_variables(endpoint: &str) -> [(&'static str, &str); 5] {
    [
        ("CLAUDE_CODE_ENABLE_TELEMETRY", "1"),
        ("OTEL_LOGS_EXPORTER", "otlp"),
        (ENDPOINT_VARIABLE, endpoint),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"),
        ("OTEL_LOG_TOOL_DETAILS", "1"),
    ]
}

pub(crate) fn block(agent: Agent, endpoint: &str) -> Option<Block> {
    match agent {
        Agent::ClaudeCode => Some(Block {
            section: "env",
            entries: claude_variables(endpoint).map(|(key, value)| (key, value.into())).to_vec(),
            endpoint_key: ENDPOINT_VARIABLE,
            concerns: |key| key.starts_with("OTEL_") || key == "CLAUDE_CODE_ENABLE_TELEMETRY",
        }),
        Agent::GeminiCli => Some(Block {
            section: "telemetry",
            entries: vec![
                ("enabled", true.into()),
                ("target", "local".into()),
                ("otlpEndpoint", endpoint.into()),
                ("otlpProtocol", "http".into()),
            ],
            endpoint_key: "otlpEndpoint",
            concerns: |_| true,
        }),
        Agent::Codex | Agent::Pi | Agent::OpenCode => None,
    }
}
