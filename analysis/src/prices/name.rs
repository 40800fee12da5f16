//! Extracts a model's own name from the prefixes and suffixes that gateways and clients add to it.
//!
//! Only decorations are dropped: guessing that `gpt-5-mini` costs what `gpt-5` does would be a wrong number.

use crate::word_list::WordList;

/// Prefixes that say that the model runs on the user's own hardware, where no list price applies.
static LOCAL_HOSTS: WordList = WordList::new(
    "ollama ollama_chat lmstudio lm_studio vllm hosted_vllm llama.cpp llamacpp llamafile \
    mlx-community local",
);
/// OpenRouter's suffixes that choose a route to the same model. Others, such as `:batch`, have a listing of their own.
const ROUTES: [&str; 4] = ["nitro", "floor", "online", "exacto"];
/// The vendors in Bedrock's names, which have the form `[REGION.]VENDOR.MODEL[-vN][:N]`.
static BEDROCK_VENDORS: WordList = WordList::new(
    "amazon anthropic cohere deepseek google meta minimax mistral moonshot moonshotai nvidia \
    openai qwen writer xai zai",
);

/// What a model's name says of its price.
pub(super) enum Name {
    Local,
    /// It has OpenRouter's suffix `:free`.
    Free,
    /// A hosted model, with the keys under which its price may be listed, the most specific first.
    Hosted {
        bedrock: Option<String>,
        exact: String,
        plain: String,
    },
}

impl Name {
    pub fn parse(model: &str) -> Self {
        let model = model.to_ascii_lowercase();
        let (hosts, mut name) = model.rsplit_once('/').unwrap_or(("", &model));
        if model.starts_with('/') || hosts.split('/').any(|host| LOCAL_HOSTS.contains(host)) {
            return Self::Local;
        }
        name = name.split(['[', '@']).next().unwrap_or_default();
        while let Some((rest, _)) = name.rsplit_once(':').filter(|(_, it)| ROUTES.contains(it)) {
            name = rest;
        }
        if name.ends_with(":free") {
            return Self::Free;
        }
        match on_bedrock(name) {
            Some((bedrock, name)) => {
                Self::Hosted { bedrock: Some(bedrock), exact: key(name), plain: canonical(name) }
            }
            None => Self::Hosted { bedrock: None, exact: key(name), plain: canonical(name) },
        }
    }
}

/// The key of a name in a table. Clients write both `4.5` and `4-5`.
pub(super) fn key(name: &str) -> String {
    name.to_ascii_lowercase().replace('.', "-")
}

/// For a name in Bedrock's form, the key of Bedrock's listing, and the model's own name.
///
/// Bedrock has one price for its global endpoint, and one for all the regional ones.
pub(super) fn on_bedrock(name: &str) -> Option<(String, &str)> {
    let (first, rest) = name.split_once('.')?;
    let (vendor, model) =
        if BEDROCK_VENDORS.contains(first) { (first, rest) } else { rest.split_once('.')? };
    if !BEDROCK_VENDORS.contains(vendor) {
        return None;
    }
    let is_number = |text: &str| text.parse::<u8>().is_ok();
    let model = model.rsplit_once(':').filter(|(_, it)| is_number(it)).map_or(model, |it| it.0);
    let model = model.rsplit_once("-v").filter(|(_, it)| is_number(it)).map_or(model, |it| it.0);
    let endpoint = if first == "global" { "global" } else { "regional" };
    Some((format!("{endpoint}.{vendor}.{}", canonical(model)), model))
}

/// A model's name without its provider, date and version. The user's own prices are looked up by this form.
pub(super) fn canonical(model: &str) -> String {
    let model = model.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let model = model.rsplit_once("anthropic.").map_or(&*model, |(_, model)| model);
    let model = model.split(['[', '@']).next().unwrap_or_default();
    let mut model =
        key(model.trim_end_matches(":0").trim_end_matches("-v1").trim_end_matches("-latest"));
    let is_date = |tail: &str| {
        let digits = tail.bytes().filter(u8::is_ascii_digit).count();
        tail.starts_with("-20")
            && digits == 8
            && tail.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
    };
    let date = [9, 11]
        .into_iter()
        .filter_map(|length| model.len().checked_sub(length))
        .find(|at| model.get(*at..).is_some_and(is_date));
    model.truncate(date.unwrap_or(model.len()));
    model
}
