//! Receives OTLP. The two transports differ only in how a body arrives and how the reply is written.

pub(crate) mod grpc;
pub(crate) mod http;

use std::sync::Arc;

use bytes::Bytes;
use driftgate_engine::otlp::{Encoding, Error, Receipt};
use driftgate_model::batch::Signal;

use crate::body::{self, Claim, Compression};
use crate::daemon::Daemon;
use crate::refusal::{Kind, Refusal};

struct Export {
    signal: Signal,
    encoding: Encoding,
    compression: Option<Compression>,
    body: Bytes,
    claim: Claim,
}

/// The reply to an export of traces, logs or metrics. OTLP's three reply types differ only in their field names.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Reply {
    #[prost(message, optional, tag = "1")]
    pub partial_success: Option<PartialSuccess>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct PartialSuccess {
    #[prost(int64, tag = "1")]
    pub rejected: i64,
    #[prost(string, tag = "2")]
    pub error_message: String,
}

impl From<Receipt> for Reply {
    fn from(Receipt { rejected, cause, .. }: Receipt) -> Self {
        Self {
            partial_success: cause
                .map(|error_message| PartialSuccess { rejected: rejected as i64, error_message }),
        }
    }
}

/// Decodes a request and returns once it is stored.
async fn receive(
    daemon: Arc<Daemon>,
    Export { signal, encoding, compression, body, mut claim }: Export,
) -> Result<Receipt, Refusal> {
    let shared = daemon.clone();
    let decode = move || {
        let body = match compression {
            Some(compression) if !body.is_empty() => {
                body::inflate(compression, &body, &mut claim)?.into()
            }
            _ => body,
        };
        match shared.decoder.decode(signal, encoding, &body, crate::process::now()) {
            Ok((batches, receipt)) => Ok((batches, receipt, claim)),
            Err(error @ Error::TooMany) => Err(Kind::TooLarge.because(error)),
            Err(error) => {
                Err(Kind::Malformed.because(format!("cannot decode the {signal}: {error}")))
            }
        }
    };
    let decoded = tokio::task::spawn_blocking(decode).await;
    let (mut batches, receipt, claim) = decoded
        .map_err(|_| Kind::Malformed.because("decoding failed; the daemon's log says why"))??;
    if let Some(tags) = &daemon.run_tags {
        for user_attributes in batches.iter_mut().map(|batch| &mut batch.user_attributes) {
            user_attributes.project =
                user_attributes.project.take().or_else(|| tags.project.clone());
            user_attributes.labels.extend(tags.labels.clone());
        }
    }
    if !batches.is_empty() {
        daemon.writer.store(batches, driftgate_api::Sender::Agent, claim).await?;
    }
    Ok(receipt)
}

/// Counts a request's outcome. Exporters rarely show a refusal to anyone, so it is also logged.
fn account(daemon: &Daemon, signal: Signal, outcome: Result<&Receipt, &Refusal>) {
    let mut counters = daemon.health.counters();
    let name = match outcome {
        Ok(receipt) => {
            *counters.records.entry((signal, "accepted")).or_default() += receipt.accepted;
            *counters.records.entry((signal, "rejected")).or_default() += receipt.rejected;
            if let Some(cause) = &receipt.cause {
                counters.warn_sparingly(|| {
                    format!(
                        "rejected {} of the records in a request with {signal}; {cause}",
                        receipt.rejected
                    )
                });
            }
            "ok"
        }
        Err(refusal) => {
            counters
                .warn_sparingly(|| format!("refused a request with {signal}: {}", refusal.message));
            if refusal.kind == Kind::Unavailable { "unavailable" } else { "refused" }
        }
    };
    *counters.requests.entry((signal, name)).or_default() += 1;
}
