//! What the overview shows while the store is empty: how to connect each agent.

use driftgate_model::Agent;
use maud::html;

use crate::{Site, layout};

pub(crate) fn page(site: &Site) -> String {
    let endpoint = format!("{}://{}", if site.is_secure { "https" } else { "http" }, site.host);
    let is_default = site.host.ends_with(":4318") && !site.is_secure && !site.needs_token;
    let option = if is_default { String::new() } else { format!(" --endpoint {endpoint}") };
    let content = html! {
        div #welcome data-live {
            header.head { div { h1 { "Connect an agent" } p { "No session has arrived yet. This page changes when one does." } } }
            @if !site.is_watching {
                div.card.pad.lead {
                    h2 { "Send the sessions that you have" }
                    p { "This daemon follows no session folders. Run this where the agents' logs are, and again for new ones" @if site.needs_token { ", with a token in " code { "DRIFTGATE_TOKEN" } } ":" }
                    pre { code { "driftgate ingest --server " (endpoint) } }
                }
            }
            div.grid {
                @for agent in Agent::ALL {
                    section.card.pad {
                        h2 { (agent.title()) }
                        p { @if site.is_watching { "The daemon reads its sessions on this machine as they are written. To halt bad runs too:" } @else { "To follow its runs as they happen, and halt bad ones:" } }
                        pre { code { "driftgate setup " (agent.name()) " --write" (option) } }
                    }
                }
                section.card.pad {
                    h2 { "Anything with OpenTelemetry" }
                    p { "LangChain, CrewAI, Pydantic AI, OpenAI Agents, the Vercel AI SDK and others:" }
                    pre { code { "export OTEL_EXPORTER_OTLP_ENDPOINT=" (endpoint) @if site.needs_token { "\nexport OTEL_EXPORTER_OTLP_HEADERS='Authorization=Bearer%20TOKEN'" } } }
                }
            }
            p.aside {
                @if site.needs_token { "Agents' telemetry needs a token too, and their hooks need this daemon's address and a token under " code { "[server]" } " in their config. " }
                "To look around first, run " code { "driftgate demo --serve" } ". If sessions do not arrive, " code { "driftgate doctor" } " says why."
            }
        }
    };
    layout::page(site, "Connect an agent", Some(3), content)
}
