//! OTLP over gRPC. Tonic does the framing, and leaves the message as bytes.

use std::sync::Arc;
use std::task::{Context, Poll};

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::{Buf, Bytes};
use driftgate_engine::otlp::Encoding;
use driftgate_model::batch::Signal;
use prost::Message;
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::codegen::{BoxFuture, Service};
use tonic::server::Grpc;

use super::{Export, Reply};
use crate::body::{self, Claim, Compression};
use crate::daemon::Daemon;
use crate::refusal::{Kind, Protocol, Refusal};

/// The size of a gRPC frame's header: one byte for the compression flag, and four for the message's length.
const FRAME_HEADER_BYTES: usize = 5;
const ENCODING_HEADER: &str = "grpc-encoding";

pub(crate) fn routes() -> Router<Arc<Daemon>> {
    services().fallback(no_service)
}

pub(crate) fn services() -> Router<Arc<Daemon>> {
    let services = [
        (Signal::Traces, "trace.v1.Trace"),
        (Signal::Logs, "logs.v1.Logs"),
        (Signal::Metrics, "metrics.v1.Metrics"),
    ];
    let add = |router: Router<_>, (signal, service)| {
        let path = format!("/opentelemetry.proto.collector.{service}Service/Export");
        router.route(&path, post(move |State(daemon), request| export(daemon, signal, request)))
    };
    services.into_iter().fold(Router::new(), add)
}

async fn no_service(request: Request) -> Response {
    let protocol = Protocol::of(request.headers()).unwrap_or(Protocol::Json);
    body::discard(request.into_body());
    Kind::NotFound
        .because("this port takes only OTLP over gRPC; HTTP goes to the other one, 4318 by default")
        .reply(protocol)
}

async fn export(daemon: Arc<Daemon>, signal: Signal, request: Request) -> Response {
    if Protocol::of(request.headers()) != Some(Protocol::Grpc) {
        return no_service(request).await;
    }
    let (mut head, body) = request.into_parts();
    let mut claim = daemon.budget.claim();
    match read_frame(&mut head.headers, body, &mut claim).await {
        Ok((frame, compression)) => {
            let receiver = Receiver { daemon, signal, compression, claim: Some(claim) };
            let grpc = Grpc::new(RawCodec);
            grpc.max_decoding_message_size(body::MAX_BYTES)
                .unary(receiver, Request::from_parts(head, Body::from(frame)))
                .await
                .into_response()
        }
        Err(refusal) => {
            super::account(&daemon, signal, Err(&refusal));
            refusal.reply(Protocol::Grpc)
        }
    }
}

/// Reads one gRPC frame, clears its compression flag, and returns it with its real compression. Tonic then leaves it
/// alone, and it is inflated within the memory budget, like an HTTP body.
///
/// The size is checked here too: Tonic would answer an oversized frame with OUT_OF_RANGE, which makes exporters retry.
async fn read_frame(
    headers: &mut HeaderMap,
    body: Body,
    claim: &mut Claim,
) -> Result<(Vec<u8>, Option<Compression>), Refusal> {
    let mut frame = body::read(body, body::MAX_BYTES + FRAME_HEADER_BYTES, claim).await?;
    let compression = Compression::named_by(headers, ENCODING_HEADER)?;
    headers.remove(ENCODING_HEADER);
    let cut_short = || Kind::Malformed.because("the body is not one whole gRPC message");
    let ([flag, length @ ..], message) =
        frame.split_first_chunk_mut::<FRAME_HEADER_BYTES>().ok_or_else(cut_short)?;
    match u32::from_be_bytes(*length) as usize {
        stated if stated == message.len() => {}
        stated if stated > body::MAX_BYTES => return Err(body::too_large()),
        _ => return Err(cut_short()),
    }
    match (std::mem::take(flag), compression) {
        (0, _) => Ok((frame, None)),
        (1, Some(_)) => Ok((frame, compression)),
        _ => Err(Kind::Malformed
            .because("the message is compressed, but grpc-encoding does not say how")),
    }
}

struct Receiver {
    daemon: Arc<Daemon>,
    signal: Signal,
    compression: Option<Compression>,
    claim: Option<Claim>,
}

impl Service<tonic::Request<Bytes>> for Receiver {
    type Response = tonic::Response<Reply>;
    type Error = Status;
    type Future = BoxFuture<Self::Response, Status>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: tonic::Request<Bytes>) -> Self::Future {
        let (daemon, signal, body) = (self.daemon.clone(), self.signal, request.into_inner());
        let claim = self.claim.take().unwrap_or_else(|| daemon.budget.claim());
        let compression = self.compression;
        Box::pin(async move {
            let export = Export { signal, encoding: Encoding::Protobuf, compression, body, claim };
            let outcome = super::receive(daemon.clone(), export).await;
            super::account(&daemon, signal, outcome.as_ref());
            Ok(tonic::Response::new(outcome?.into()))
        })
    }
}

struct RawCodec;

impl Codec for RawCodec {
    type Encode = Reply;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for RawCodec {
    type Item = Reply;
    type Error = Status;

    fn encode(&mut self, reply: Reply, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        reply.encode(buffer).map_err(|error| Status::internal(error.to_string()))
    }
}

impl Decoder for RawCodec {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
