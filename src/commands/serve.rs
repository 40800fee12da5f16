//! `driftgate serve`: runs the daemon until it is told to stop.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use driftgate_config::{Scope, Token, TokenHash};
use driftgate_engine::Location;
use driftgate_engine::ingest::Inputs;
use driftgate_server::Certificate;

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
    /// A token with the scope admin. Any address but loopback needs this, or [[tokens]] in the config
    #[arg(long, env = "DRIFTGATE_TOKEN", hide_env_values = true, value_parser = NonEmptyStringValueParser::new())]
    token: Option<String>,
    /// The certificate and its chain, in PEM. With it both ports take only TLS
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Be the one daemon on a ClickHouse store that alerts, exports and prunes. One on a file always is
    #[arg(long)]
    primary: bool,
}

pub fn run(options: Options, context: Context) -> Result<Exit> {
    if let Location::Server(_) = context.store {
        bail!(
            "a daemon needs a store of its own, and {} is another daemon; name one with --db",
            context.store
        );
    }
    let folders =
        if options.no_watch { Vec::new() } else { Inputs::agent_folders().paths().to_vec() };
    let Options { http, grpc, token, .. } = options;
    let admin = token.map(|token| Token {
        name: "daemon".to_owned(),
        sha256: TokenHash::of(token.trim()),
        scopes: vec![Scope::Admin],
    });
    let mut config = context.config;
    config.tokens.splice(..0, admin);
    driftgate_server::serve(
        driftgate_server::Settings {
            http,
            grpc,
            certificate: options
                .tls_cert
                .zip(options.tls_key)
                .map(|(chain, key)| Certificate { chain, key }),
            is_primary: options.primary || context.store.file().is_some(),
            folders,
            store: context.store,
            config,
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
