//! Accepts connections, and closes those that are too many, silent, or left over at shutdown.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::middleware::{self, Next};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::peer::Peer;

/// The most open connections on each of the two ports. Together they stay below the usual 1,024 open files.
const MAX_CONNECTIONS: usize = 400;
const MAX_STREAMS: u32 = 32;
const MAX_HEADER_BYTES: usize = 64 << 10;
/// How long a new connection may take to send the head of its first request.
const FIRST_REQUEST: Duration = Duration::from_secs(10);
/// How long an idle connection stays open. It is longer than the minute that exporters wait between metrics.
const IDLE: Duration = Duration::from_secs(90);
/// How long a closing connection gets to deliver its last reply.
const LAST_REPLY: Duration = Duration::from_secs(1);

pub(crate) async fn accept(
    listener: TcpListener,
    routes: Router,
    tls: Option<TlsAcceptor>,
    mut stopping: watch::Receiver<()>,
) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = stopping.changed() => return,
        };
        match (accepted, slots.clone().try_acquire_owned()) {
            (Ok((stream, client)), Ok(slot)) => {
                let Ok(server) = stream.local_addr() else { continue };
                let peer = Peer::new(client, server);
                let connection = greet(stream, peer, routes.clone(), tls.clone(), stopping.clone());
                tokio::spawn(async move { (connection.await, slot) });
            }
            (Ok(_), Err(_)) if tls.is_some() => {}
            (Ok((stream, _)), Err(_)) => drop(tokio::spawn(turn_away(stream))),
            (Err(error), _) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

/// Answers a connection over the limit with an HTTP/1.1 503. A gRPC client cannot read that, and treats the closed
/// connection as UNAVAILABLE.
async fn turn_away(stream: TcpStream) {
    const REPLY: &[u8] = b"HTTP/1.1 503 Too Many Connections\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
    if let Ok(Ok(())) = timeout(Duration::from_millis(100), stream.readable()).await {
        let _ = stream.try_read(&mut [0; 8192]).and_then(|_| stream.try_write(REPLY));
    }
}

async fn greet(
    stream: TcpStream,
    peer: Peer,
    routes: Router,
    tls: Option<TlsAcceptor>,
    mut stopping: watch::Receiver<()>,
) {
    const HANDSHAKE: u8 = 0x16;
    const USE_TLS: &[u8] =
        b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-length: 49\r\n\r\n\
                             {\"code\":3,\"message\":\"this port takes only https\"}";
    let _ = stream.set_nodelay(true);
    let Some(tls) = tls else { return serve(stream, peer, routes, stopping).await };
    let secured = async {
        let mut first = [0];
        stream.peek(&mut first).await.ok()?;
        if first != [HANDSHAKE] {
            let _ = stream.try_read(&mut [0; 8192]).and_then(|_| stream.try_write(USE_TLS));
            return None;
        }
        tls.accept(stream).await.ok()
    };
    let secured = tokio::select! {
        secured = timeout(FIRST_REQUEST, secured) => secured,
        _ = stopping.changed() => return,
    };
    if let Ok(Some(stream)) = secured {
        serve(stream, peer, routes, stopping).await;
    }
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: Peer,
    routes: Router,
    mut stopping: watch::Receiver<()>,
) {
    // Each request in progress holds a receiver, so the channel closes when the connection falls idle.
    let requests = Arc::new(watch::Sender::new(()));
    let started = Arc::new(tokio::sync::Notify::new());
    let counted = (requests.clone(), started.clone());
    let routes = routes.layer(middleware::from_fn(move |mut request: Request, next: Next| {
        request.extensions_mut().insert(peer.clone());
        let in_progress = counted.0.subscribe();
        counted.1.notify_one();
        async move { (next.run(request).await, in_progress).0 }
    }));
    let idle = async {
        let mut patience = FIRST_REQUEST;
        while timeout(patience, started.notified()).await.is_ok() {
            requests.closed().await;
            patience = IDLE;
        }
    };

    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().max_buf_size(MAX_HEADER_BYTES);
    builder.http2().max_concurrent_streams(MAX_STREAMS);
    let mut connection = std::pin::pin!(
        builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes))
    );
    tokio::select! {
        _ = connection.as_mut() => return,
        () = idle => {}
        _ = stopping.changed() => {}
    }
    connection.as_mut().graceful_shutdown();
    let answered = async {
        requests.closed().await;
        sleep(LAST_REPLY).await;
    };
    tokio::select! {
        _ = connection => {}
        () = answered => {}
    }
}
