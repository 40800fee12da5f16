//! AG2: the GenAI conventions, but with token counts as each provider reports them.

use super::framework::{self, Meaning, Tokens};
use super::genai;
use crate::otlp::record::Record;
use crate::otlp::writer::Writer;

pub(super) fn read(scope: &str, record: &Record<'_>, out: &mut Writer<'_>) -> bool {
    let (Record::Span(span), "opentelemetry.instrumentation.ag2") = (record, scope) else {
        return false;
    };
    let mut meaning = genai::meaning(span);
    if let Meaning::Model(model) = &mut meaning {
        model.tokens = standard(model.tokens, span.attributes.text("gen_ai.provider.name"));
    }
    framework::emit("ag2", span, meaning, out);
    true
}

/// Normalises AG2's counts. It omits a count of zero, and its input for Anthropic and Bedrock excludes cached tokens.
fn standard(tokens: Tokens, provider: Option<&str>) -> Tokens {
    if tokens.input.or(tokens.output).is_none() {
        return tokens;
    }
    let beside_input = match provider {
        Some("anthropic" | "bedrock") => [tokens.cache_read, tokens.cache_write],
        _ => [None; 2],
    };
    let input =
        beside_input.into_iter().flatten().fold(tokens.input.unwrap_or(0), u64::saturating_add);
    Tokens { input: Some(input), output: tokens.output.or(Some(0)), ..tokens }
}
