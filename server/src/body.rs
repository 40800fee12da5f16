//! Reads request bodies within limits of size, time and the memory that all of them share.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::HeaderMap;
use flate2::read::MultiGzDecoder;
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout, timeout_at};

use crate::refusal::{Kind, Refusal};

/// The largest request, as sent and after inflating.
pub(crate) const MAX_BYTES: usize = 64 << 20;
/// The memory budget shared by the bodies of all requests in progress. A request that is alone may exceed it.
const SHARED_BYTES: usize = 48 << 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_UPLOAD: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Budget(Arc<AtomicUsize>);

/// One request's share of the budget, which it keeps until it has been answered.
pub(crate) struct Claim {
    all: Arc<AtomicUsize>,
    own: usize,
}

impl Budget {
    pub fn claim(&self) -> Claim {
        Claim { all: self.0.clone(), own: 0 }
    }

    pub fn used(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

impl Claim {
    pub fn grow(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.own += bytes;
        let all = self.all.fetch_add(bytes, Ordering::Relaxed) + bytes;
        // Over the budget, a request still goes on if the others hold little: no more than it does, and at most a
        // quarter of the budget. Otherwise two large requests could make each other fail for ever.
        if all > SHARED_BYTES && all - self.own > self.own.min(SHARED_BYTES / 4) {
            return Err(
                Kind::Unavailable.because("too much data is waiting to be stored; try again")
            );
        }
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.all.fetch_sub(self.own, Ordering::Relaxed);
    }
}

pub(crate) fn too_large() -> Refusal {
    Kind::TooLarge.because(format!(
        "the request is larger than {} MiB; send smaller batches",
        MAX_BYTES >> 20
    ))
}

/// Reads a body of up to `limit` bytes. Memory is claimed as bytes arrive, so that a slow sender cannot reserve it by
/// announcing a length.
pub(crate) async fn read(
    mut body: Body,
    limit: usize,
    claim: &mut Claim,
) -> Result<Vec<u8>, Refusal> {
    let deadline = Instant::now() + LONGEST_UPLOAD;
    let mut bytes = Vec::new();
    let refusal = loop {
        if bytes.len() as u64 + body.size_hint().lower() > limit as u64 {
            break too_large();
        }
        let data =
            match timeout_at(deadline.min(Instant::now() + LONGEST_PAUSE), body.frame()).await {
                Err(_) => return Err(Kind::TooSlow.because("the body arrived too slowly")),
                Ok(None) => return Ok(bytes),
                Ok(Some(Err(_))) => return Err(Kind::Malformed.because("the body was cut short")),
                Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
            };
        match claim.grow(data.len()) {
            Ok(()) => bytes.extend_from_slice(&data),
            Err(refusal) => break refusal,
        }
    };
    discard(body);
    Err(refusal)
}

/// Reads and drops a refused body for a while. Many clients see the reply only once they have sent
/// everything.
pub(crate) fn discard(mut body: Body) {
    tokio::spawn(timeout(
        LONGEST_PAUSE,
        async move { while let Some(Ok(_)) = body.frame().await {} },
    ));
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    /// The compression that a header names. `None` means an uncompressed body.
    pub fn named_by(headers: &HeaderMap, header: &str) -> Result<Option<Self>, Refusal> {
        match headers.get(header).map(|value| value.as_bytes().to_ascii_lowercase()).as_deref() {
            None | Some(b"" | b"identity" | b"none") => Ok(None),
            Some(b"gzip" | b"x-gzip") => Ok(Some(Self::Gzip)),
            Some(b"zstd") => Ok(Some(Self::Zstd)),
            Some(_) => Err(Kind::Unsupported.because(format!("the {header} must be gzip or zstd"))),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
        }
    }
}

pub(crate) fn inflate(
    compression: Compression,
    packed: &[u8],
    claim: &mut Claim,
) -> Result<Vec<u8>, Refusal> {
    const STEP: u64 = 1 << 20;
    let invalid = |error: std::io::Error| {
        Kind::Malformed.because(format!("the body is not valid {}: {error}", compression.name()))
    };
    let mut decoder: Box<dyn Read> = match compression {
        Compression::Gzip => Box::new(MultiGzDecoder::new(packed)),
        Compression::Zstd => Box::new(zstd::Decoder::with_buffer(packed).map_err(invalid)?),
    };
    let mut bytes = Vec::new();
    loop {
        match decoder.by_ref().take(STEP).read_to_end(&mut bytes) {
            _ if bytes.len() > MAX_BYTES => return Err(too_large()),
            Ok(0) => return Ok(bytes),
            Ok(read) => claim.grow(read)?,
            Err(error) => return Err(invalid(error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_budget_admits_one_large_request_and_refuses_others_meanwhile() {
        let budget = Budget::default();
        let (mut large, mut small) = (budget.claim(), budget.claim());
        small.grow(1000).unwrap();
        large.grow(MAX_BYTES).unwrap();
        assert_eq!(small.grow(1000).unwrap_err().kind, Kind::Unavailable);
        drop(large);
        small.grow(1000).unwrap();
        drop(small);
        assert_eq!(budget.used(), 0);
    }
}
