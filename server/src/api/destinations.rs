use axum::{
    Json, Router,
    http::StatusCode,
    routing::{get, post, put},
};
use serde::Serialize;
use tidemark_service::{
    DestinationInput, Error, NewSecret, Service,
    store::{self, DestinationId, DestinationKind, Right},
};

use super::{
    problem::Answer,
    request::{Body, Caller, List},
};

pub fn routes() -> Router<Service> {
    Router::new()
        .route("/destinations", get(list).post(create))
        .route("/destinations/defaults", put(set_defaults).get(defaults))
        .route("/destinations/{id}", get(one).patch(change).delete(delete))
        .route("/destinations/{id}/test", post(test))
}

#[derive(Clone, Serialize)]
pub struct Destination {
    pub id: DestinationId,
    kind: DestinationKind,
    name: Option<String>,
    /// A mask. Sending it back keeps the URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    addresses: Vec<String>,
    /// A webhook's signing secret, only in the answer that made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
}

/// All of the environment's.
pub async fn shown(caller: &Caller, secrets: &[NewSecret]) -> Result<Vec<Destination>, Error> {
    let show = |store::Destination { id, kind, name, address, .. }| {
        let (url, addresses) = match kind {
            DestinationKind::Email => (None, address.split(", ").map(str::to_owned).collect()),
            _ => (Some(address), Vec::new()),
        };
        let secret = secrets.iter().find(|new| new.destination == id).map(|new| new.secret.clone());
        Destination { id, kind, name, url, addresses, secret }
    };
    Ok(caller.service.destinations(&caller.access).await?.into_iter().map(show).collect())
}

/// In the order of `ids`.
pub fn among(all: &[Destination], ids: &[DestinationId]) -> Vec<Destination> {
    ids.iter().filter_map(|id| all.iter().find(|each| each.id == *id)).cloned().collect()
}

async fn by_id(caller: &Caller, id: DestinationId, secrets: &[NewSecret]) -> Answer<Json<Destination>> {
    Ok(Json(
        among(&shown(caller, secrets).await?, &[id])
            .pop()
            .ok_or_else(|| Error::NotFound(format!("destination {id}")))?,
    ))
}

async fn list(caller: Caller) -> Answer<Json<List<Destination>>> {
    Ok(Json(caller.page_of(shown(&caller, &[]).await?)?))
}

async fn one(caller: Caller) -> Answer<Json<Destination>> {
    by_id(&caller, caller.id()?, &[]).await
}

async fn create(caller: Caller, body: Body) -> Answer<(StatusCode, Json<Destination>)> {
    caller.access.require(Right::EditMonitors)?;
    let (id, secrets) = caller.service.add_destination(&caller.access, body.json()?).await?;
    Ok((StatusCode::CREATED, by_id(&caller, id, &secrets).await?))
}

async fn change(caller: Caller, body: Body) -> Answer<Json<Destination>> {
    caller.access.require(Right::Manage)?;
    caller.service.update_destination(&caller.access, caller.id()?, body.json()?, false).await?;
    one(caller).await
}

async fn delete(caller: Caller) -> Answer<StatusCode> {
    caller.service.delete_destination(&caller.access, caller.id()?).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn test(caller: Caller) -> Answer<StatusCode> {
    caller.service.send_test(&caller.access, caller.id()?).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn defaults(caller: Caller) -> Answer<Json<List<Destination>>> {
    Ok(Json(caller.page_of(among(&shown(&caller, &[]).await?, &caller.access.environment().destinations))?))
}

async fn set_defaults(caller: Caller, body: Body) -> Answer<Json<List<Destination>>> {
    caller.access.require(Right::Manage)?;
    let secrets =
        caller.service.set_default_destinations(&caller.access, body.json::<Vec<DestinationInput>>()?).await?;
    let now = caller.service.enter(caller.access.actor(), &caller.access.environment().name).await?;
    Ok(Json(caller.page_of(among(&shown(&caller, &secrets).await?, &now.environment().destinations))?))
}
