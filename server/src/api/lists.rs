//! The lists that can be long. A cursor leads to their older rows, and sessions are sent a page at a time.

use axum::body::Body;
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::Bytes;
use driftgate_api::paging::SessionPages;
use driftgate_api::view::{self, SessionView};
use driftgate_api::{Api, Caller};
use driftgate_model::Session;
use driftgate_model::slice::Position;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::parameters::Arguments;
use super::routes::{Answer, json};
use crate::pool::Pool;
use crate::refusal::{Kind, Refusal};

/// A reply has this header if its `limit` left older rows out.
const CURSOR_HEADER: &str = "driftgate-cursor";

pub(super) fn decisions(api: &mut dyn Api, it: Arguments) -> Answer {
    let (decisions, older) = api.decisions(it.filter, read_cursor(it.cursor)?, it.limit)?;
    Ok(with_cursor(json(view::decisions(&decisions))?, older))
}

/// The reply holds the first page. If more may follow, [`with_rest`] sends them.
pub(super) fn sessions(api: &mut dyn Api, it: Arguments) -> Answer {
    let mut pages = SessionPages::newest(api, it.filter, read_cursor(it.cursor)?, it.limit)?;
    let has_older = pages.has_older();
    let first = pages.next_page(api)?;
    let headers = [(header::CACHE_CONTROL, "no-store"), (header::CONTENT_TYPE, "application/json")];
    let mut response = (headers, part_of_array(&first, true, pages.is_done())?).into_response();
    if !pages.is_done() {
        response.extensions_mut().insert(pages);
    }
    Ok(with_cursor(response, first.first().filter(|_| has_older).map(Position::of)))
}

/// Streams a reply's further pages, reading each only once the client has taken the one before. If a page cannot be
/// read, the connection is cut, so that the client cannot mistake a partial list for a complete one.
pub(super) fn with_rest(mut response: Response, queries: Pool) -> Response {
    let Some(pages) = response.extensions_mut().remove::<SessionPages>() else { return response };
    let rest = stream::try_unfold((pages, queries), async |(mut pages, queries)| {
        if pages.is_done() {
            return Ok(None);
        }
        let read = move |api: &mut dyn Api| {
            let page = pages.next_page(api)?;
            Ok((part_of_array(&page, false, pages.is_done())?, pages))
        };
        let read = queries.run(Caller::default(), read).await;
        let (bytes, pages) = read.map_err(|refusal| axum::Error::new(refusal.message))?;
        Ok(Some((bytes, (pages, queries))))
    });
    response.map(|first| Body::from_stream(first.into_data_stream().chain(rest)))
}

/// One page's share of a JSON array.
fn part_of_array(sessions: &[Session], is_first: bool, is_last: bool) -> Result<Bytes, Refusal> {
    let mut bytes = if is_first { b"[".to_vec() } else { Vec::new() };
    for (at, session) in sessions.iter().enumerate() {
        if at > 0 || !is_first {
            bytes.push(b',');
        }
        serde_json::to_writer(&mut bytes, &SessionView::from(session))
            .map_err(|error| Kind::Unavailable.because(error))?;
    }
    bytes.extend(is_last.then_some(b']'));
    Ok(bytes.into())
}

fn with_cursor(mut response: Response, cursor: Option<impl Serialize>) -> Response {
    let json = cursor.and_then(|cursor| serde_json::to_vec(&cursor).ok());
    if let Some(Ok(value)) = json.map(|json| HeaderValue::try_from(URL_SAFE_NO_PAD.encode(json))) {
        response.headers_mut().insert(CURSOR_HEADER, value);
    }
    response
}

fn read_cursor<T: DeserializeOwned>(text: Option<String>) -> Result<Option<T>, Refusal> {
    let read = |text: String| {
        let cursor =
            URL_SAFE_NO_PAD.decode(text).ok().and_then(|it| serde_json::from_slice(&it).ok());
        cursor.ok_or_else(|| {
            Kind::Malformed.because(format!(
                "bad parameter `cursor`: give the {CURSOR_HEADER} header of this route's last reply"
            ))
        })
    };
    text.map(read).transpose()
}
