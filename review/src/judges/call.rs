//! Sends one prompt to one judge, and takes the bare answer out of its reply.

use std::path::Path;

use driftgate_analysis::prices::Prices;
use driftgate_config::{Judge, Timeout, Via};
use driftgate_model::Digest;
use driftgate_system::capture;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use super::endpoint;

/// One prompt for one judge.
pub(super) struct Call<'a> {
    pub judge: &'a Judge,
    /// What a command is told in `DRIFTGATE_QUESTION`.
    pub name: &'a str,
    /// The instructions. Nothing in them comes from the work under review.
    pub brief: &'a str,
    pub material: &'a str,
}

pub(super) struct Sent {
    /// An error is a phrase that completes "it …", such as "exited 1".
    pub answer: Result<String, String>,
    pub cost_usd: Option<f64>,
}

/// All that tells a judge from another, or from itself in another version.
pub(super) fn identity(judge: &Judge) -> [String; 3] {
    let via = match &judge.via {
        Via::Command(command) => command.to_string(),
        Via::Endpoint { model, options, .. } => format!("{model} {}", json!(options)),
    };
    [judge.name.clone(), via, judge.version.clone()]
}

impl Call<'_> {
    /// The key of its answer in the cache. The hash is one that the author of a diff cannot make collide.
    pub fn key(&self) -> String {
        let request = json!([identity(self.judge), self.name, self.brief, self.material]);
        Sha256::digest(request.to_string()).iter().map(|byte| format!("{byte:02x}")).collect()
    }

    pub fn send(&self, folder: &Path, prices: &Prices) -> Sent {
        let Self { judge, name, brief, material } = *self;
        // The delimiter holds the material's digest. No text can contain its own digest, so the
        // material cannot fake its end.
        let fence = Digest::of(material);
        let fenced = format!("BEGIN MATERIAL {fence}\n{material}\nEND MATERIAL {fence}\n");
        let (timeout, mut cost_usd) = (Timeout::or_minutes(judge.timeout, 2), None);
        let text = match &judge.via {
            _ if material.len() > judge.max_bytes => Err(format!(
                "was not asked, as there are {} bytes to judge and its max_bytes is {}",
                material.len(),
                judge.max_bytes
            )),
            Via::Command(command) => {
                let mut command = command.in_folder(folder);
                let prompt = format!("{brief}\n\n{fenced}");
                let ran = capture::run(command.env("DRIFTGATE_QUESTION", name), &prompt, timeout);
                ran.and_then(|ran| {
                    // A model cannot know its own cost, but a wrapper command may.
                    let stated = serde_json::from_str::<Value>(bare(&ran.stdout));
                    cost_usd = stated.ok().and_then(|answer| answer["cost_usd"].as_f64());
                    let cause =
                        format!("exited {} {}", ran.exit_code, capture::last_line(&ran.stderr));
                    if ran.exit_code == 0 {
                        Ok(ran.stdout)
                    } else {
                        Err(cause.trim_end().to_owned())
                    }
                })
            }
            Via::Endpoint { url, model, api_key_env, options } => {
                let key = api_key_env.as_ref().map(|name| {
                    std::env::var(name).map_err(|_| format!("has no key, as {name} is not set"))
                });
                let mut body = json!(options);
                body["model"] = json!(model);
                body["messages"] = json!([{"role": "system", "content": brief}, {"role": "user", "content": fenced}]);
                key.transpose()
                    .and_then(|key| endpoint::post(url, key.as_deref(), &body, timeout))
                    .and_then(|reply| {
                        cost_usd = endpoint::cost(&reply, model, prices);
                        endpoint::text(&reply)
                    })
            }
        };
        Sent {
            answer: text.map(|text| bare(&text).to_owned()),
            cost_usd: cost_usd.filter(|cost| *cost >= 0.0),
        }
    }
}

/// An answer without the thinking before it or a code fence around it. Nothing else is stripped: a search of
/// free text could pick up an answer that the judge only quoted from the diff.
fn bare(text: &str) -> &str {
    let thought = text.trim().strip_prefix("<think>").and_then(|rest| rest.rsplit_once("</think>"));
    let text = thought.map_or(text, |(_, rest)| rest).trim();
    let fenced = text
        .strip_prefix("```")
        .and_then(|rest| rest.trim_start_matches("json").strip_suffix("```"));
    fenced.unwrap_or(text).trim()
}
