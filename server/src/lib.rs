//! The daemon: OTLP receivers, the watcher of session folders, the API and the exporter.
//!
//! Requests are decoded on a small pool. Writes, queries and the gate each have their own worker
//! threads, behind a bounded queue.

#![warn(missing_docs)]

mod access;
mod alerts;
mod api;
mod body;
mod daemon;
mod error;
mod export;
mod gate;
mod guard;
mod health;
mod listen;
mod monitoring;
mod otlp;
mod pages;
mod peer;
mod pool;
mod process;
mod refusal;
mod retention;
mod snapshot;
mod summarizer;
mod tls;
mod watcher;
mod writer;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::{Router, middleware};
use driftgate_config::Config;
use driftgate_engine::ingest::Reader;
use driftgate_engine::{Local, Location, Purpose, buffer_gate};
use driftgate_model::batch::UserAttributes;
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use self::access::{Keys, Tokenless};
use self::daemon::Daemon;
pub use self::error::Error;
use self::guard::Guard;
use self::process::stop_signal;
pub use self::tls::Certificate;

/// How long requests in progress get to finish once the daemon is told to stop.
const DRAIN_TIME: Duration = Duration::from_secs(15);

/// How the daemon is to run.
pub struct Settings {
    /// The address for OTLP over HTTP, the API and the dashboard.
    pub http: SocketAddr,
    /// The address for OTLP over gRPC.
    pub grpc: SocketAddr,
    /// The TLS certificate. If there is one, both ports take only TLS.
    pub certificate: Option<Certificate>,
    /// Whether this daemon is the one that alerts, exports and prunes.
    pub is_primary: bool,
    /// The session folders to follow. They need not exist yet.
    pub folders: Vec<PathBuf>,
    /// Where the store is.
    pub store: Location,
    /// The settings, which are read once.
    pub config: Config,
}

/// Runs until SIGTERM or SIGINT, and returns once what was accepted has been answered.
///
/// `on_ready` is given the dashboard's address.
pub fn serve(settings: Settings, on_ready: impl FnOnce(&str)) -> Result<(), Error> {
    let addresses = [("--http", settings.http), ("--grpc", settings.grpc)];
    let exposed =
        addresses.into_iter().find(|(_, address)| !address.ip().to_canonical().is_loopback());
    let keys = Keys::new(&settings.config.tokens);
    let tls = settings.certificate.as_ref().map(Certificate::acceptor).transpose()?;
    if let Some((flag, address)) = exposed.filter(|_| keys.is_empty()) {
        return Err(Error::NeedsToken { flag, address });
    }
    let [http, grpc] = addresses.map(|(flag, address)| {
        TcpListener::bind(address).map_err(|cause| Error::Listen { flag, address, cause })
    });
    let (http, grpc) = (http?, grpc?);

    let daemon = Arc::new(Daemon::start(&settings.store, &settings.config, None)?);
    let summarizer = daemon.summarizer.clone();
    // The gate's buffer is dropped, and so flushed, after the last request has been answered.
    let _buffer = buffer_gate(&settings.store, move || summarizer.data_changed())?;
    let open = || Local::open(&settings.store, settings.config.clone(), Purpose::Write);
    open()?.note_served_prices()?;
    let delivering = Arc::<std::sync::Mutex<()>>::default();
    let Config { export, alerts, retention, .. } = &settings.config;
    if settings.is_primary {
        if let Some(export) = export {
            export::start(export, daemon.queries.clone(), daemon.health.clone())?;
        }
        if !alerts.is_empty() {
            alerts::start(open()?, daemon.health.clone(), delivering.clone())?;
        }
        if let Some(kept) = retention.of_events() {
            retention::start(open()?, kept)?;
        }
    } else if export.is_some() || !alerts.is_empty() || retention.of_events().is_some() {
        tracing::info!("alerts, export and retention are left to the daemon that has --primary");
    }
    let is_watching = !settings.folders.is_empty();
    if is_watching {
        let reader = Reader::new(&settings.store, &settings.config);
        watcher::start(
            open()?,
            reader,
            settings.folders,
            daemon.summarizer.clone(),
            daemon.health.clone(),
        )?;
    }
    let (runtime, scheme) = (runtime()?, if tls.is_some() { "https" } else { "http" });
    let stopped = runtime.block_on(async { stop_signal() })?;
    tracing::info!("listening on {scheme}://{} for OTLP over HTTP and the API", http.local_addr()?);
    tracing::info!("listening on {scheme}://{} for OTLP over gRPC", grpc.local_addr()?);
    let dashboard = format!("{scheme}://{}/", http.local_addr()?);
    tracing::info!("the dashboard is at {dashboard}");
    let ports = vec![(http, http_routes(pages::routes(is_watching))), (grpc, otlp::grpc::routes())];
    let listening = Listening::start(runtime, ports, &daemon, keys, tls)?;
    on_ready(&dashboard);
    listening.runtime.block_on(stopped);
    // The lock is never released, so no further delivery begins.
    std::mem::forget(delivering.lock());
    listening.stop();
    Ok(())
}

/// Starts a daemon for one run, on a free port of loopback. It follows no folder and exports nothing.
pub fn serve_privately(
    store: &Location,
    config: &Config,
    tags: UserAttributes,
) -> Result<(SocketAddr, Listening), Error> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    let daemon = Arc::new(Daemon::start(store, config, Some(tags))?);
    // One port serves both HTTP and gRPC, as the run's exporters are given one endpoint whichever protocol they speak.
    let routes = http_routes(otlp::grpc::services());
    // The agent could open a SQLite store itself anyway. On a shared store it must not get the rights of the user who
    // started the run.
    let keys =
        Keys::none(if store.file().is_some() { Tokenless::Collector } else { Tokenless::Relay });
    Ok((address, Listening::start(runtime()?, vec![(listener, routes)], &daemon, keys, None)?))
}

fn http_routes(besides: Router<Arc<Daemon>>) -> Router<Arc<Daemon>> {
    otlp::http::routes()
        .merge(besides)
        .merge(api::routes())
        .merge(gate::routes())
        .merge(monitoring::routes())
        .fallback(api::no_route)
        .method_not_allowed_fallback(api::wrong_method)
}

fn runtime() -> io::Result<Runtime> {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get).min(8);
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(cores.div_ceil(2))
        .max_blocking_threads(cores)
        .enable_all()
        .build()
}

/// A daemon that is accepting connections.
pub struct Listening {
    runtime: Runtime,
    stop: watch::Sender<()>,
}

impl Listening {
    fn start(
        runtime: Runtime,
        ports: Vec<(TcpListener, Router<Arc<Daemon>>)>,
        daemon: &Arc<Daemon>,
        keys: Keys,
        tls: Option<TlsAcceptor>,
    ) -> io::Result<Self> {
        let (stop, stopping) = watch::channel(());
        let guard = middleware::from_fn_with_state(
            Arc::new(Guard { keys, is_secure: tls.is_some() }),
            guard::admit,
        );
        for (listener, routes) in ports {
            let _inside = runtime.enter();
            listener.set_nonblocking(true)?;
            let routes = routes.with_state(daemon.clone()).layer(guard.clone());
            runtime.spawn(listen::accept(
                tokio::net::TcpListener::from_std(listener)?,
                routes,
                tls.clone(),
                stopping.clone(),
            ));
        }
        Ok(Self { runtime, stop })
    }

    /// Stops listening, and returns once the requests in progress have been answered or `DRAIN_TIME` has passed.
    pub fn stop(self) {
        self.stop.send_replace(());
        // Each listener and connection holds a receiver until it is done.
        let drained = async { tokio::time::timeout(DRAIN_TIME, self.stop.closed()).await };
        if self.runtime.block_on(drained).is_err() {
            tracing::warn!("stopping with requests unanswered; their senders will retry");
        }
        self.runtime.shutdown_background();
    }
}
