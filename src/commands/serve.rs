//! `driftgate serve`: runs the daemon until it is told to stop.

use std::net::{SocketAddr, ToSocketAddrs};

use anyhow::Result;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use driftgate_engine::ingest::Inputs;

use crate::Exit;
use crate::context::Context;

#[derive(Debug, Args)]
pub struct Options {
    /// Where to listen for OTLP over HTTP, the dashboard, the API, /healthz and /metrics
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:4318", value_parser = address)]
    http: SocketAddr,
    /// Where to listen for OTLP over gRPC
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:4317", value_parser = address)]
    grpc: SocketAddr,
    /// Do not follow the agents' session folders
    #[arg(long)]
    no_watch: bool,
    /// The bearer token that clients must send. Any address but loopback needs one
    #[arg(long, env = "DRIFTGATE_TOKEN", hide_env_values = true, value_parser = NonEmptyStringValueParser::new())]
    token: Option<String>,
}

pub fn run(options: Options, context: Context) -> Result<Exit> {
    let folders =
        if options.no_watch { Vec::new() } else { Inputs::agent_folders().paths().to_vec() };
    let Options { http, grpc, token, .. } = options;
    driftgate_server::serve(
        driftgate_server::Settings {
            http,
            grpc,
            token,
            folders,
            store: context.store,
            config: context.config,
        },
        |_| {},
    )?;
    Ok(Exit::Success)
}

/// A port alone is one on loopback. Of a name's addresses, IPv4 goes first, as most exporters try it.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    let on_loopback = text
        .trim_start_matches(':')
        .parse::<u16>()
        .ok()
        .map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
    let resolved = || text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6);
    on_loopback
        .or_else(resolved)
        .ok_or_else(|| "write it as HOST:PORT, such as 127.0.0.1:4318, or as a port".to_owned())
}
