//! The daemon: OTLP receivers, the watcher of session folders, the API and the exporter.
//!
//! Requests are decoded on a small pool. One thread writes, and another reads and keeps the metrics
//! current, each behind a bounded queue.

mod analyst;
mod api;
mod body;
mod export;
mod guard;
mod health;
mod listen;
mod otlp;
mod prometheus;
mod refusal;
mod snapshot;
mod watcher;
mod writer;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::{Router, middleware};
use driftgate_engine::Engine;
use driftgate_engine::config::Config;
use driftgate_engine::otlp::Decoder;
use driftgate_model::Time;
use tokio::sync::watch;

use self::analyst::Analyst;
use self::body::Budget;
use self::guard::Guard;
use self::health::Health;
use self::writer::Writer;

/// How long requests in progress get to finish once the daemon is told to stop.
const DRAIN_TIME: Duration = Duration::from_secs(15);

pub struct Settings {
    pub http: SocketAddr,
    pub grpc: SocketAddr,
    pub token: Option<String>,
    /// The session folders to follow. They need not exist yet.
    pub folders: Vec<PathBuf>,
    pub store: PathBuf,
    pub config: Config,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{flag} {address} can be reached from other machines, so it needs a token: set DRIFTGATE_TOKEN"
    )]
    NeedsToken { flag: &'static str, address: SocketAddr },
    #[error("cannot listen on {address}: {cause}; choose another address with {flag}")]
    Listen { flag: &'static str, address: SocketAddr, cause: io::Error },
    #[error("cannot export to {endpoint}: {cause}")]
    Export { endpoint: String, cause: String },
    #[error(transparent)]
    Engine(#[from] driftgate_engine::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// What the handlers share.
struct Daemon {
    decoder: Decoder,
    writer: Writer,
    analyst: Analyst,
    budget: Budget,
    health: Arc<Health>,
}

/// Runs until SIGTERM or SIGINT, and returns once what was accepted has been answered.
pub fn serve(settings: Settings) -> Result<(), Error> {
    let addresses = [("--http", settings.http), ("--grpc", settings.grpc)];
    let exposed =
        addresses.into_iter().find(|(_, address)| !address.ip().to_canonical().is_loopback());
    if let Some((flag, address)) = exposed.filter(|_| settings.token.is_none()) {
        return Err(Error::NeedsToken { flag, address });
    }
    let [http, grpc] = addresses.map(|(flag, address)| {
        TcpListener::bind(address).map_err(|cause| Error::Listen { flag, address, cause })
    });
    let (http, grpc) = (http?, grpc?);

    let daemon = Arc::new(start_threads(&settings)?);
    let guarded = |router: Router<Arc<Daemon>>| {
        let guard = Arc::new(Guard::new(settings.token.as_deref()));
        router.with_state(daemon.clone()).layer(middleware::from_fn_with_state(guard, guard::admit))
    };
    let http_routes = guarded(
        otlp::http::routes()
            .merge(api::routes())
            .merge(health::routes())
            .merge(prometheus::routes())
            .fallback(api::no_route)
            .method_not_allowed_fallback(api::wrong_method),
    );
    let grpc_routes = guarded(otlp::grpc::routes());

    let cores = std::thread::available_parallelism().map_or(1, NonZero::get).min(8);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(cores.div_ceil(2))
        .max_blocking_threads(cores)
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let stopped = stop_signal()?;
        tracing::info!("listening on http://{} for OTLP over HTTP and the API", http.local_addr()?);
        tracing::info!("listening on http://{} for OTLP over gRPC", grpc.local_addr()?);
        let (stop, stopping) = watch::channel(());
        for (listener, routes) in [(http, http_routes), (grpc, grpc_routes)] {
            listener.set_nonblocking(true)?;
            tokio::spawn(listen::accept(
                tokio::net::TcpListener::from_std(listener)?,
                routes,
                stopping.clone(),
            ));
        }
        drop(stopping);
        stopped.await;
        stop.send_replace(());
        // Each listener and connection holds a receiver until it is done.
        if tokio::time::timeout(DRAIN_TIME, stop.closed()).await.is_err() {
            tracing::warn!("stopping with requests unanswered; their senders will retry");
        }
        io::Result::Ok(())
    })?;
    runtime.shutdown_background();
    Ok(())
}

fn start_threads(settings: &Settings) -> Result<Daemon, Error> {
    let open = || Engine::open(&settings.store, settings.config.clone());
    let health = Arc::new(Health::default());
    let analyst = Analyst::start(open()?)?;
    let writer = Writer::start(
        Engine::open_durably(&settings.store, settings.config.clone())?,
        analyst.clone(),
        health.clone(),
    )?;
    if let Some(export) = &settings.config.export {
        export::start(export, analyst.clone(), health.clone())?;
    }
    if !settings.folders.is_empty() {
        watcher::start(open()?, settings.folders.clone(), analyst.clone(), health.clone())?;
    }
    Ok(Daemon {
        decoder: Decoder::new(&settings.config),
        writer,
        analyst,
        budget: Budget::default(),
        health,
    })
}

/// The handlers are in place when this returns, so that no signal after it is missed.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}

fn now() -> Time {
    jiff::Timestamp::now().into()
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().name(name.to_owned()).spawn(work).map(drop)
}
