//! OpenLineage's own routes. Its clients lose or misread a path in their URL, so the token picks the environment.

use axum::Json;
use serde::Serialize;
use tidemark_connectors::reports::openlineage;
use tidemark_service::Service;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    anomalies::Anomaly,
    problem::Answer,
    request::{Body, Caller},
};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new().routes(routes!(one)).routes(routes!(batch))
}

/// OpenLineage's answer to a batch, with the anomalies that the events opened.
#[derive(Serialize, ToSchema)]
struct EventsTaken {
    /// Always `success`, since one bad event refuses the request.
    status: &'static str,
    summary: EventCounts,
    anomalies: Vec<Anomaly>,
}

#[derive(Serialize, ToSchema)]
struct EventCounts {
    received: usize,
    successful: usize,
    failed: usize,
}

/// Take an OpenLineage event
///
/// Plain or gzipped. A run's events may come in any order, and more than once. Needs Report syncs.
#[utoipa::path(post, path = "/api/v1/lineage", request_body = Value, responses((status = 200, body = EventsTaken)))]
async fn one(caller: Caller, body: Body) -> Answer<Json<EventsTaken>> {
    let (received, runs) = body.report(&caller, openlineage::parse).await?;
    let anomalies = Anomaly::all(&caller, caller.service.report_lineage(&caller.access, runs).await?);
    let summary = EventCounts { received, successful: received, failed: 0 };
    Ok(Json(EventsTaken { status: "success", summary, anomalies }))
}

/// Take an array of OpenLineage events
///
/// Needs Report syncs.
#[utoipa::path(
    post, path = "/api/v1/lineage/batch",
    request_body = Vec<Value>,
    responses((status = 200, body = EventsTaken)),
)]
async fn batch(caller: Caller, body: Body) -> Answer<Json<EventsTaken>> {
    one(caller, body).await
}
