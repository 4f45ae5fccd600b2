use axum::{Json, http::StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidemark_core::named_enum;
use tidemark_service::{
    Error, PASSWORD_MASK, POSTGRES_PORT, Password, Service, WarehouseInUse, WarehouseSettings, parse_postgres_url,
    store::{self, Address, ConnectionParameter, ConnectionParameters, QueryId, Right, TlsMode, WarehouseId},
};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    problem::Answer,
    queries::{Column, Rows},
    request::{Body, Caller, List, present},
};

pub fn routes() -> OpenApiRouter<Service> {
    OpenApiRouter::new()
        .routes(routes!(list, create))
        .routes(routes!(test_unsaved))
        .routes(routes!(one, change, delete))
        .routes(routes!(test))
        .routes(routes!(tables))
        .routes(routes!(query))
}

#[derive(Serialize, ToSchema)]
struct Warehouse {
    id: WarehouseId,
    name: String,
    #[serde(flatten)]
    address: Address,
    /// The mask, if one is stored.
    password: Option<&'static str>,
    time_limit_seconds: i64,
    queries: Vec<QueryId>,
    /// Their slugs.
    monitors: Vec<String>,
    /// What is saved, yet will not work as it is: a path that does not exist.
    warnings: Vec<String>,
}

impl From<WarehouseInUse> for Warehouse {
    fn from(used: WarehouseInUse) -> Self {
        let warnings = used.warnings();
        let WarehouseInUse { warehouse, queries, monitors } = used;
        Self {
            id: warehouse.id,
            name: warehouse.name,
            warnings,
            address: warehouse.address,
            password: warehouse.sealed_password.map(|_| PASSWORD_MASK),
            time_limit_seconds: warehouse.time_limit_seconds,
            queries: queries.iter().map(|query| query.id).collect(),
            monitors: monitors.into_iter().map(|monitor| monitor.slug).collect(),
        }
    }
}

named_enum! {
    enum WarehouseKind {
        DuckDb = "duckdb",
        Folder = "folder",
        Postgres = "postgres",
    }
}

/// A key that is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = WarehouseChanges)]
struct Changes {
    name: Option<String>,
    kind: Option<WarehouseKind>,
    path: Option<String>,
    /// Stands for the keys below it, any of which overrides its part.
    url: Option<String>,
    host: Option<String>,
    port: Option<u16>,
    database: Option<String>,
    user: Option<String>,
    tls: Option<TlsMode>,
    /// Replaces them all.
    #[schema(value_type = Option<BTreeMap<ConnectionParameter, String>>)]
    parameters: Option<ConnectionParameters>,
    /// Null removes it.
    #[serde(default, deserialize_with = "present")]
    password: Option<Option<String>>,
    time_limit_seconds: Option<i64>,
    // What a reply holds besides, so that one can be sent back.
    #[serde(rename = "id")]
    #[schema(ignore)]
    _id: Option<Value>,
    #[serde(rename = "queries")]
    #[schema(ignore)]
    _queries: Option<Value>,
    #[serde(rename = "monitors")]
    #[schema(ignore)]
    _monitors: Option<Value>,
    #[serde(rename = "warnings")]
    #[schema(ignore)]
    _warnings: Option<Value>,
}

impl Changes {
    fn applied_to(self, stored: Option<&store::Warehouse>) -> Result<WarehouseSettings, Error> {
        let (from_url, url_password) = self.url.as_deref().map(parse_postgres_url).transpose()?.unzip();
        let address = self.address(from_url.as_ref().or(stored.map(|stored| &stored.address)))?;
        let password = match self.password {
            Some(None) => Password::Removed,
            typed => Password::Typed(typed.flatten().or(url_password.flatten()).unwrap_or_default()),
        };
        let time_limit = self.time_limit_seconds.or(stored.map(|stored| stored.time_limit_seconds));
        Ok(WarehouseSettings {
            name: self.name.or(stored.map(|stored| stored.name.clone())).unwrap_or_default(),
            address,
            password,
            time_limit_seconds: time_limit.unwrap_or(WarehouseSettings::DEFAULT_TIME_LIMIT),
        })
    }

    fn address(&self, base: Option<&Address>) -> Result<Address, Error> {
        let kind = self.kind.or(base.map(|base| match base {
            Address::DuckDb { .. } => WarehouseKind::DuckDb,
            Address::Folder { .. } => WarehouseKind::Folder,
            Address::Postgres { .. } => WarehouseKind::Postgres,
        }));
        let kind = kind.ok_or_else(|| Error::invalid("kind", "Give one of duckdb, folder, postgres."))?;
        if let Some(key) = self.key_foreign_to(kind) {
            return Err(Error::invalid(key, format!("A warehouse of the kind {kind} has no {key}.")));
        }
        let text = |new: &Option<String>, old: &str| new.as_deref().unwrap_or(old).to_owned();
        let path = match base {
            Some(Address::DuckDb { path } | Address::Folder { path }) => path,
            _ => "",
        };
        let (host, port, database, user, tls, parameters) = match base {
            Some(Address::Postgres { host, port, database, user, tls, parameters }) => {
                (&**host, *port, &**database, &**user, *tls, Some(parameters))
            }
            _ => ("", POSTGRES_PORT, "", "", TlsMode::default(), None),
        };
        Ok(match kind {
            WarehouseKind::DuckDb => Address::DuckDb { path: text(&self.path, path) },
            WarehouseKind::Folder => Address::Folder { path: text(&self.path, path) },
            WarehouseKind::Postgres => Address::Postgres {
                host: text(&self.host, host),
                port: self.port.unwrap_or(port),
                database: text(&self.database, database),
                user: text(&self.user, user),
                tls: self.tls.unwrap_or(tls),
                parameters: self.parameters.as_ref().or(parameters).cloned().unwrap_or_default(),
            },
        })
    }

    fn key_foreign_to(&self, kind: WarehouseKind) -> Option<&'static str> {
        if kind == WarehouseKind::Postgres {
            return self.path.as_ref().map(|_| "path");
        }
        let given = [
            ("url", self.url.is_some()),
            ("host", self.host.is_some()),
            ("port", self.port.is_some()),
            ("database", self.database.is_some()),
            ("user", self.user.is_some()),
            ("tls", self.tls.is_some()),
            ("parameters", self.parameters.is_some()),
            ("password", matches!(self.password, Some(Some(_)))),
        ];
        given.into_iter().find_map(|(key, given)| given.then_some(key))
    }
}

fn new_settings(caller: &Caller, body: &Body) -> Result<WarehouseSettings, Error> {
    caller.access.require(Right::Manage)?;
    body.json::<Changes>()?.applied_to(None)
}

async fn changed_settings(caller: &Caller, body: &Body) -> Result<WarehouseSettings, Error> {
    let stored = caller.service.warehouse(&caller.access, caller.id()?).await?.warehouse;
    body.json::<Changes>()?.applied_to(Some(&stored))
}

/// List warehouses
///
/// Needs Manage settings and access.
#[utoipa::path(get, path = "/warehouses", responses((status = 200, body = List<Warehouse>)))]
async fn list(caller: Caller) -> Answer<Json<List<Warehouse>>> {
    Ok(Json(caller.page_of(caller.service.warehouses(&caller.access).await?.into_iter().map(Warehouse::from))?))
}

/// Add a warehouse
///
/// The name of a deleted one resumes its queries and monitors. Needs Manage settings and access.
#[utoipa::path(post, path = "/warehouses", request_body = Changes, responses((status = 201, body = Warehouse)))]
async fn create(caller: Caller, body: Body) -> Answer<(StatusCode, Json<Warehouse>)> {
    let created = caller.service.create_warehouse(&caller.access, new_settings(&caller, &body)?).await?;
    Ok((StatusCode::CREATED, Json(created.into())))
}

/// Read a warehouse
///
/// Needs Manage settings and access.
#[utoipa::path(get, path = "/warehouses/{id}", responses((status = 200, body = Warehouse)))]
async fn one(caller: Caller) -> Answer<Json<Warehouse>> {
    Ok(Json(caller.service.warehouse(&caller.access, caller.id()?).await?.into()))
}

/// Change a warehouse
///
/// The stored password stays unless the host or port changes. Needs Manage settings and access.
#[utoipa::path(patch, path = "/warehouses/{id}", request_body = Changes, responses((status = 200, body = Warehouse)))]
async fn change(caller: Caller, body: Body) -> Answer<Json<Warehouse>> {
    let settings = changed_settings(&caller, &body).await?;
    Ok(Json(caller.service.update_warehouse(&caller.access, caller.id()?, settings).await?.into()))
}

/// Delete a warehouse
///
/// Its queries and monitors pause. Needs Manage settings and access.
#[utoipa::path(delete, path = "/warehouses/{id}", responses((status = 204)))]
async fn delete(caller: Caller) -> Answer<StatusCode> {
    caller.service.delete_warehouse(&caller.access, caller.id()?).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Serialize, ToSchema)]
#[schema(as = WarehouseTest)]
struct Tested {
    tables: usize,
}

/// Try a warehouse without saving it
///
/// 422 with the cause if it cannot be read. Needs Manage settings and access.
#[utoipa::path(post, path = "/warehouses/test", request_body = Changes, responses((status = 200, body = Tested)))]
async fn test_unsaved(caller: Caller, body: Body) -> Answer<Json<Tested>> {
    let tables = caller.service.test_warehouse(&caller.access, None, Some(new_settings(&caller, &body)?)).await?;
    Ok(Json(Tested { tables }))
}

/// Try a stored warehouse
///
/// A body holds changes to try without saving them. Needs Manage settings and access.
#[utoipa::path(
    post, path = "/warehouses/{id}/test",
    request_body = Option<Changes>,
    responses((status = 200, body = Tested)),
)]
async fn test(caller: Caller, body: Body) -> Answer<Json<Tested>> {
    let settings = if body.0.is_empty() { None } else { Some(changed_settings(&caller, &body).await?) };
    let tables = caller.service.test_warehouse(&caller.access, Some(caller.id()?), settings).await?;
    Ok(Json(Tested { tables }))
}

#[derive(Serialize, ToSchema)]
struct Table {
    name: String,
    columns: Vec<Column>,
}

/// List a warehouse's tables and columns
///
/// Needs Write and run SQL.
#[utoipa::path(get, path = "/warehouses/{id}/tables", responses((status = 200, body = List<Table>)))]
async fn tables(caller: Caller) -> Answer<Json<List<Table>>> {
    let catalog = caller.service.catalog(&caller.access, caller.id()?).await?;
    let tables = catalog.into_iter().map(|table| Table { name: table.name, columns: Column::all(table.columns) });
    Ok(Json(caller.page_of(tables)?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Statement {
    sql: String,
}

/// Run SQL
///
/// 422 if it fails, and 503 while another process writes a DuckDB file. Needs Write and run SQL.
#[utoipa::path(
    post, path = "/warehouses/{id}/query",
    params(("limit" = Option<usize>, Query, description = "The most rows to give: 100 by default, at most 1,000.")),
    request_body = Statement,
    responses((status = 200, body = Rows)),
)]
async fn query(caller: Caller, body: Body) -> Answer<Json<Rows>> {
    caller.access.require(Right::Sql)?;
    let Statement { sql } = body.json()?;
    Ok(Json(caller.service.run_sql(&caller.access, caller.id()?, &sql, caller.limit()?).await?.into()))
}
