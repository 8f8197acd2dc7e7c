//! What holds on every route: it is for this machine's own programs and pages, and nothing is cached.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, Bytes},
    extract::{Request, State},
    http::{HeaderName, HeaderValue, StatusCode, header},
    middleware::Next,
    response::Response,
};
use melra_protocol::limits;

use super::{Site, refuse};

/// How long a request's body may take to arrive.
const BODY: Duration = Duration::from_secs(20);
/// Bytes in the body of a request that needs no token.
const SMALL_BODY: usize = 16 << 10;

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CACHE_CONTROL, "no-store"),
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    ),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

/// This server as the request names it, such as `http://127.0.0.1:7457`.
#[derive(Clone)]
pub(super) struct OwnOrigin(pub String);

/// A foreign `Host` is a page whose name was pointed at this machine; a foreign `Origin` is any other page.
pub(super) async fn admit(State(site): State<Arc<Site>>, mut request: Request, next: Next) -> Response {
    let is_ours = |authority: &str| {
        ["127.0.0.1", "localhost"]
            .iter()
            .any(|name| authority.eq_ignore_ascii_case(&format!("{name}:{}", site.port)))
    };
    let [hosts, origins] = [header::HOST, header::ORIGIN].map(|name| {
        Vec::from_iter(
            request.headers().get_all(name).iter().map(|it| it.to_str().unwrap_or_default().to_owned()),
        )
    });
    let mut response = match hosts.as_slice() {
        _ if !origins.iter().all(|origin| origin.strip_prefix("http://").is_some_and(is_ours)) => {
            refuse(StatusCode::FORBIDDEN, "forbidden_origin", "Pages of other sites may not call MELRA.")
        }
        [host] if is_ours(host) && request.uri().authority().is_none_or(|it| is_ours(it.as_str())) => {
            request.extensions_mut().insert(OwnOrigin(format!("http://{}", host.to_lowercase())));
            next.run(request).await
        }
        _ => refuse(StatusCode::FORBIDDEN, "forbidden_host", "Use 127.0.0.1 or localhost, with the port."),
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// The body of a request that has shown a token.
pub(super) async fn message(body: Body) -> Result<Bytes, Response> {
    read(body, limits::MESSAGE_BYTES).await
}

/// The body of a request from anyone.
pub(super) async fn small(body: Body) -> Result<Bytes, Response> {
    read(body, SMALL_BODY).await
}

async fn read(body: Body, most: usize) -> Result<Bytes, Response> {
    match tokio::time::timeout(BODY, axum::body::to_bytes(body, most)).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(_)) => Err(refuse(
            StatusCode::PAYLOAD_TOO_LARGE,
            "message_too_large",
            &format!("The limit is {most} bytes."),
        )),
        Err(_) => Err(refuse(StatusCode::REQUEST_TIMEOUT, "request_timeout", "The body did not arrive.")),
    }
}
