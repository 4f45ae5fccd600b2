//! The REST API. A handler reads the request, calls one service method, and writes the answer.

mod anomalies;
mod backtests;
mod credits;
mod destinations;
mod monitors;
mod orchestrators;
mod pipelines;
mod problem;
mod queries;
mod request;
mod runs;
mod syncs;
mod warehouses;

use axum::{
    Json, Router,
    extract::State,
    http::StatusCode,
    routing::{any, get},
};
use serde_json::{Value, json};
use tidemark_service::Service;
use tower_http::decompression::RequestDecompressionLayer;

use self::problem::{Answer, Problem};

pub fn router(service: Service) -> Router {
    let environment = Router::new()
        .merge(syncs::routes())
        .merge(anomalies::routes())
        .merge(monitors::routes())
        .merge(destinations::routes())
        .merge(backtests::routes())
        .merge(pipelines::routes())
        .merge(runs::routes())
        .merge(orchestrators::routes())
        .merge(credits::routes())
        .merge(warehouses::routes())
        .merge(queries::routes());
    Router::new()
        .route("/healthz", get(health))
        .nest("/api/v1/environments/{environment}", environment)
        .method_not_allowed_fallback(|| async {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "This address does not take that method.")
        })
        .route("/api/{*unknown}", any(|| async { Problem::new(StatusCode::NOT_FOUND, "The API has no such address.") }))
        .layer(RequestDecompressionLayer::new().pass_through_unaccepted(true))
        .with_state(service)
}

async fn health(State(service): State<Service>) -> Answer<Json<Value>> {
    service.check_health().await?;
    Ok(Json(json!({ "status": "ok" })))
}
