//! Server-sent events. A stream sleeps until the host changes, and ends when its token does.

use std::{convert::Infallible, time::Duration};

use axum::{
    http::HeaderMap,
    response::{
        IntoResponse, Response,
        sse::{Event, KeepAlive, Sse},
    },
};
use futures_util::{Stream, StreamExt, stream};
use melra_protocol::{Code, Result};
use serde_json::json;

use super::{
    Refusal,
    api::{Segment, Visit, id_or},
    bearer::authenticate,
};

/// The least time between two looks, so that a burst of effects costs one.
const BREATH: Duration = Duration::from_millis(100);

/// A run's events after the last one that the client has seen.
pub(super) async fn run(visit: Visit, id: Segment, headers: HeaderMap) -> Result<Response, Refusal> {
    let id = id_or(id, Code::WorkflowNotFound)?;
    let resumed = headers.get("last-event-id").and_then(|last| last.to_str().ok()?.trim().parse().ok());
    let (after, bearer) = (resumed.unwrap_or(visit.query.after), visit.bearer.clone());
    let reader = visit
        .site
        .with_gate(move |gate| bearer.reader(&gate).and_then(|it| it.workflow(id).map(|_| it)))
        .await?;
    let batches = stream::unfold((Box::pin(ticks(visit)?), after), move |(mut ticks, after)| {
        let reader = reader.clone();
        async move {
            ticks.next().await?;
            let events = crate::blocking(move || reader.run_events(id, after)).await.ok()?;
            let last = events.last().map_or(after, |event| event.sequence);
            Some((stream::iter(events), (ticks, last)))
        }
    });
    let events =
        batches.flatten().map(|it| Event::default().id(it.sequence.to_string()).data(json!(it).to_string()));
    Ok(respond(events, Duration::from_millis(500)))
}

/// An event whenever the console may have something new to show.
pub(super) async fn changes(visit: Visit) -> Result<Response, Refusal> {
    Ok(respond(ticks(visit)?.map(|()| Event::default().data("changed")), Duration::from_secs(15)))
}

/// One item now, and one after each change.
fn ticks(Visit { site, bearer, .. }: Visit) -> Result<impl Stream<Item = ()> + use<>> {
    let later = stream::unfold(site.host()?.changes.streams.subscribe(), move |mut changes| {
        let (site, token) = (site.clone(), bearer.token.clone());
        async move {
            changes.changed().await.ok()?;
            tokio::time::sleep(BREATH).await;
            changes.mark_unchanged();
            authenticate(&site, token).await.ok()?.map(|_| ((), changes))
        }
    });
    Ok(stream::iter([()]).chain(later))
}

fn respond(events: impl Stream<Item = Event> + Send + 'static, quiet: Duration) -> Response {
    let keep_alive = KeepAlive::new().interval(quiet).text("keep-alive");
    Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(keep_alive).into_response()
}
