use axum::{
    Json, Router,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
use serde::Serialize;
use tidemark_connectors::reports;
use tidemark_service::{Error, Service, store::Right};

use super::{
    anomalies::Anomaly,
    problem::Answer,
    request::{Body, Caller},
};

pub fn routes() -> Router<Service> {
    Router::new().route("/syncs", post(report))
}

#[derive(Serialize)]
struct Accepted {
    accepted: usize,
}

#[derive(Serialize)]
struct Judged {
    anomalies: Vec<Anomaly>,
}

async fn report(caller: Caller, Body(body): Body) -> Answer<Response> {
    caller.access.require(Right::Report)?;
    let (wait, now) = (caller.query("wait")?.unwrap_or(false), caller.service.now());
    let parsed = tokio::task::spawn_blocking(move || reports::parse(&body, now)).await;
    let syncs = parsed.map_err(|error| Error::Internal(error.to_string()))?.map_err(Error::from)?;
    let accepted = syncs.len();
    let opened = caller.service.report_syncs(&caller.access, syncs).await?;
    Ok(match wait {
        true => Json(Judged { anomalies: opened.into_iter().map(|found| Anomaly::new(&caller, found)).collect() })
            .into_response(),
        false => (StatusCode::ACCEPTED, Json(Accepted { accepted })).into_response(),
    })
}
