//! OTLP over gRPC. Tonic does the framing and compression, and leaves the message as bytes.

use std::sync::Arc;
use std::task::{Context, Poll};

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::{Buf, Bytes};
use driftgate_engine::otlp::Encoding;
use driftgate_model::batch::Signal;
use prost::Message;
use tonic::Status;
use tonic::codec::{Codec, CompressionEncoding, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::codegen::{BoxFuture, Service};
use tonic::server::Grpc;

use super::{Export, Reply};
use crate::Daemon;
use crate::body::{self, Claim};
use crate::refusal::{Kind, Protocol, Refusal};

/// A flag for compression, and the message's length.
const FRAME_HEADER_BYTES: usize = 5;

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
    let (head, body) = request.into_parts();
    let mut claim = daemon.budget.claim();
    match read_frame(body, &mut claim).await {
        Ok(frame) => {
            let grpc = Grpc::new(RawCodec).accept_compressed(CompressionEncoding::Gzip);
            let receiver =
                Receiver { daemon, signal, frame_bytes: frame.len(), claim: Some(claim) };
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

/// Tonic would answer a frame that is too large with OUT_OF_RANGE, which exporters send again.
async fn read_frame(body: Body, claim: &mut Claim) -> Result<Vec<u8>, Refusal> {
    let frame = body::read(body, body::MAX_BYTES + FRAME_HEADER_BYTES, claim).await?;
    match frame
        .split_first_chunk::<FRAME_HEADER_BYTES>()
        .map(|([_, length @ ..], message)| (u32::from_be_bytes(*length) as usize, message.len()))
    {
        Some((stated, actual)) if stated == actual => Ok(frame),
        Some((stated, _)) if stated > body::MAX_BYTES => Err(body::too_large()),
        _ => Err(Kind::Malformed.because("the body is not one whole gRPC message")),
    }
}

struct Receiver {
    daemon: Arc<Daemon>,
    signal: Signal,
    frame_bytes: usize,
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
        let mut claim = self.claim.take().unwrap_or_else(|| daemon.budget.claim());
        let inflated = claim.grow(body.len().saturating_sub(self.frame_bytes));
        Box::pin(async move {
            let export =
                Export { signal, encoding: Encoding::Protobuf, is_gzip: false, body, claim };
            let outcome = match inflated {
                Ok(()) => super::receive(daemon.clone(), export).await,
                Err(refusal) => Err(refusal),
            };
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
