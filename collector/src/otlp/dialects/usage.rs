//! Finds a model call's token counts and service tier, under the many names that libraries give them.

use driftgate_model::fact::Tier;

use super::framework::Tokens;
use crate::otlp::record::Attributes;

/// Words in an attribute's name that do not say which token count it holds.
const FILLERS: [&str; 4] = ["tokens", "token", "count", "details"];

/// Where one count is given under several names, the largest is taken.
pub(super) fn tokens(attributes: &Attributes<'_>) -> Tokens {
    let mut tokens = Tokens::default();
    for (key, _) in &attributes.0 {
        let name = key.strip_prefix("gen_ai.usage.").or_else(|| key.strip_prefix("llm.usage."));
        let slot = match name {
            None => continue,
            Some("input_tokens" | "prompt_tokens") => &mut tokens.input,
            Some("output_tokens" | "completion_tokens") => &mut tokens.output,
            Some(name) if spells(name, &["write", "creation"], &["cache", "input", "prompt"]) => {
                &mut tokens.cache_write
            }
            Some(name)
                if spells(
                    name,
                    &["cached", "read", "hit"],
                    &["cache", "input", "prompt", "content"],
                ) =>
            {
                &mut tokens.cache_read
            }
            Some(name)
                if spells(
                    name,
                    &["reasoning", "thinking", "thoughts"],
                    &["output", "completion"],
                ) =>
            {
                &mut tokens.reasoning
            }
            Some(_) => continue,
        };
        *slot = attributes.count(&[key]).max(*slot);
    }
    tokens
}

/// Whether a name has one of the `required` words, and otherwise only `others` and fillers, in any order.
///
/// For example, `input_cached_tokens` and `input_tokens.cached` both name the cache reads.
/// `audio.cache_read.input_tokens` does not match, as it is only a part of that count.
fn spells(name: &str, required: &[&str], others: &[&str]) -> bool {
    let words = || name.split(['.', '_']);
    words().any(|word| required.contains(&word))
        && words().all(|word| [required, others, &FILLERS].iter().any(|list| list.contains(&word)))
}

/// The tier that served the call, or else the one that was asked for. Each provider has its own prefix.
pub(super) fn tier(attributes: &Attributes<'_>) -> Option<Tier> {
    ["response.service_tier", "request.service_tier"].into_iter().find_map(|ending| {
        let (_, value) = attributes.0.iter().find(|(key, _)| key.ends_with(ending))?;
        value.text().map(Tier::named)
    })
}
