use axum::{
    Json, Router,
    http::StatusCode,
    routing::{get, post},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tidemark_service::{
    Error, OrchestratorInUse, OrchestratorSettings, PASSWORD_MASK, Password, Service, Tool,
    store::{OrchestratorId, Right},
};

use super::{
    problem::Answer,
    request::{Body, Caller, List, from_json, present},
};

pub fn routes() -> Router<Service> {
    Router::new()
        .route("/orchestrators", get(list).post(create))
        .route("/orchestrators/test", post(test))
        .route("/orchestrators/{id}", get(one).patch(change).delete(delete))
        .route("/orchestrators/{id}/refresh", post(refresh))
}

#[derive(Serialize)]
struct Orchestrator {
    id: OrchestratorId,
    name: String,
    tool: Tool,
    url: String,
    user: Option<String>,
    /// The mask, if one is stored.
    secret: Option<&'static str>,
    pipelines: usize,
    read_at: Option<Timestamp>,
    error: Option<String>,
}

impl From<OrchestratorInUse> for Orchestrator {
    fn from(OrchestratorInUse { orchestrator, tool, pipelines }: OrchestratorInUse) -> Self {
        Self {
            id: orchestrator.id,
            name: orchestrator.name,
            tool,
            url: orchestrator.url,
            user: orchestrator.user_name,
            secret: orchestrator.sealed_secret.map(|_| PASSWORD_MASK),
            pipelines,
            read_at: orchestrator.read_at,
            error: orchestrator.error,
        }
    }
}

/// A key that is left out stays as it is, and null removes the user or the secret.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Changes {
    name: Option<String>,
    tool: Option<Tool>,
    url: Option<String>,
    #[serde(default, deserialize_with = "present")]
    user: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    secret: Option<Option<String>>,
}

fn settings(caller: &Caller, body: &Body, stored: Option<Orchestrator>) -> Result<OrchestratorSettings, Error> {
    caller.access.require(Right::Manage)?;
    let mut keys: Map<_, _> = body.json()?;
    // What a reply holds besides, so that one can be sent back.
    keys.retain(|key, _| !["id", "pipelines", "read_at", "error"].contains(&key.as_str()));
    let (new, stored): (Changes, _) = (from_json(keys.into())?, stored.as_ref());
    let tool = new.tool.or(stored.map(|stored| stored.tool));
    Ok(OrchestratorSettings {
        name: new.name.or(stored.map(|stored| stored.name.clone())).unwrap_or_default(),
        tool: tool.ok_or_else(|| Error::invalid("tool", "Give one of airflow, dagster, prefect, airbyte."))?,
        url: new.url.or(stored.map(|stored| stored.url.clone())).unwrap_or_default(),
        user: new.user.unwrap_or_else(|| stored.and_then(|stored| stored.user.clone())),
        secret: match new.secret {
            Some(None) => Password::Removed,
            typed => Password::Typed(typed.flatten().unwrap_or_default()),
        },
    })
}

async fn list(caller: Caller) -> Answer<Json<List<Orchestrator>>> {
    Ok(Json(caller.page_of(caller.service.orchestrators(&caller.access).await?.into_iter().map(Orchestrator::from))?))
}

async fn create(caller: Caller, body: Body) -> Answer<(StatusCode, Json<Orchestrator>)> {
    let created = caller.service.create_orchestrator(&caller.access, settings(&caller, &body, None)?).await?;
    Ok((StatusCode::CREATED, Json(created.into())))
}

async fn one(caller: Caller) -> Answer<Json<Orchestrator>> {
    Ok(Json(caller.service.orchestrator(&caller.access, caller.id()?).await?.into()))
}

async fn change(caller: Caller, body: Body) -> Answer<Json<Orchestrator>> {
    let stored = caller.service.orchestrator(&caller.access, caller.id()?).await?;
    let settings = settings(&caller, &body, Some(stored.into()))?;
    Ok(Json(caller.service.update_orchestrator(&caller.access, caller.id()?, settings).await?.into()))
}

async fn delete(caller: Caller) -> Answer<StatusCode> {
    caller.service.delete_orchestrator(&caller.access, caller.id()?).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn test(caller: Caller, body: Body) -> Answer<Json<Value>> {
    let pipelines = caller.service.test_orchestrator(&caller.access, None, settings(&caller, &body, None)?).await?;
    Ok(Json(json!({ "pipelines": pipelines })))
}

async fn refresh(caller: Caller) -> Answer<Json<Orchestrator>> {
    Ok(Json(caller.service.refresh_orchestrator(&caller.access, caller.id()?).await?.into()))
}
