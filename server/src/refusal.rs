//! Defines the reasons to refuse a request, and turns each into an HTTP or gRPC status.

use std::time::Duration;

use axum::extract::rejection::PathRejection;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use prost::Message;
use tonic::Code;
use tonic_types::{ErrorDetails, StatusExt};

/// The retry delay sent with `Unavailable`. OTLP exporters drop a batch if they are asked to wait much longer.
const RETRY_AFTER_S: u32 = 1;

#[derive(Debug, Clone)]
pub(crate) struct Refusal {
    pub kind: Kind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Malformed,
    Unauthenticated,
    Forbidden,
    NotFound,
    WrongMethod,
    TooSlow,
    TooLarge,
    Unsupported,
    /// The only kind of refusal after which every OTLP exporter retries.
    Unavailable,
}

/// How the client expects to be answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protocol {
    Json,
    Protobuf,
    Grpc,
}

impl Protocol {
    /// The protocol of a request's content type. `None` for any other type, such as those of an HTML form.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let content_type = headers.get(header::CONTENT_TYPE)?.to_str().ok()?;
        match content_type.split(';').next()?.trim().to_ascii_lowercase().as_str() {
            "application/json" => Some(Self::Json),
            "application/x-protobuf" | "application/protobuf" => Some(Self::Protobuf),
            "application/grpc" | "application/grpc+proto" => Some(Self::Grpc),
            _ => None,
        }
    }
}

impl Kind {
    pub fn because(self, message: impl ToString) -> Refusal {
        Refusal { kind: self, message: message.to_string() }
    }

    pub fn status(self) -> StatusCode {
        self.codes().0
    }

    fn codes(self) -> (StatusCode, Code) {
        match self {
            Self::Malformed => (StatusCode::BAD_REQUEST, Code::InvalidArgument),
            Self::Unauthenticated => (StatusCode::UNAUTHORIZED, Code::Unauthenticated),
            Self::Forbidden => (StatusCode::FORBIDDEN, Code::PermissionDenied),
            Self::NotFound => (StatusCode::NOT_FOUND, Code::NotFound),
            Self::WrongMethod => (StatusCode::METHOD_NOT_ALLOWED, Code::Unimplemented),
            Self::TooSlow => (StatusCode::REQUEST_TIMEOUT, Code::DeadlineExceeded),
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, Code::ResourceExhausted),
            Self::Unsupported => (StatusCode::UNSUPPORTED_MEDIA_TYPE, Code::Unimplemented),
            Self::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, Code::Unavailable),
        }
    }
}

impl Refusal {
    /// The response for this refusal. Over HTTP its body is a `google.rpc.Status`, as OTLP requires; the JSON API uses
    /// the same.
    pub fn reply(self, protocol: Protocol) -> Response {
        let (status, code) = self.kind.codes();
        let mut response = match protocol {
            Protocol::Grpc => return tonic::Status::from(self).into_http(),
            Protocol::Json => (
                status,
                axum::Json(serde_json::json!({"code": code as i32, "message": self.message})),
            )
                .into_response(),
            Protocol::Protobuf => {
                let body = tonic_types::Status {
                    code: code as i32,
                    message: self.message,
                    details: Vec::new(),
                };
                (status, [(header::CONTENT_TYPE, "application/x-protobuf")], body.encode_to_vec())
                    .into_response()
            }
        };
        response.headers_mut().extend(match self.kind {
            Kind::Unavailable => Some((header::RETRY_AFTER, HeaderValue::from(RETRY_AFTER_S))),
            Kind::Unauthenticated => {
                Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
            }
            _ => None,
        });
        response
    }
}

impl From<Refusal> for tonic::Status {
    fn from(Refusal { kind, message }: Refusal) -> Self {
        let retry = ErrorDetails::with_retry_info(Some(Duration::from_secs(RETRY_AFTER_S.into())));
        match kind.codes().1 {
            Code::Unavailable => Self::with_error_details(Code::Unavailable, message, retry),
            Code::NotFound => Self::unimplemented(message),
            code => Self::new(code, message),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        self.reply(Protocol::Json)
    }
}

impl From<PathRejection> for Refusal {
    fn from(rejection: PathRejection) -> Self {
        Kind::Malformed.because(rejection.body_text())
    }
}

impl From<driftgate_api::Error> for Refusal {
    fn from(error: driftgate_api::Error) -> Self {
        let kind = match error {
            driftgate_api::Error::Invalid(_) => Kind::Malformed,
            driftgate_api::Error::NotFound(_) => Kind::NotFound,
            driftgate_api::Error::Forbidden(_) => Kind::Forbidden,
            driftgate_api::Error::Unavailable(_) => Kind::Unavailable,
        };
        kind.because(error)
    }
}
