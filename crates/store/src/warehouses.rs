use std::{collections::BTreeMap, path::Path};

use serde::{Deserialize, Serialize};
use tidemark_core::named_enum;
use utoipa::ToSchema;

use crate::{Db, EnvironmentId, Result, WarehouseId};

named_enum! {
    /// PostgreSQL's `sslmode`.
    #[derive(Default)]
    pub enum TlsMode {
        Disable = "disable",
        #[default]
        Prefer = "prefer",
        Require = "require",
        VerifyCa = "verify-ca",
        VerifyFull = "verify-full",
    }
}

named_enum! {
    /// What else a PostgreSQL URL can set, by libpq's names.
    pub enum ConnectionParameter {
        RootCertificate = "sslrootcert",
        ClientCertificate = "sslcert",
        ClientKey = "sslkey",
        ChannelBinding = "channel_binding",
        ApplicationName = "application_name",
        Options = "options",
    }
}

pub type ConnectionParameters = BTreeMap<ConnectionParameter, String>;

/// Where a warehouse is. It holds no secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Address {
    DuckDb {
        path: String,
    },
    Folder {
        path: String,
    },
    Postgres {
        host: String,
        port: u16,
        database: String,
        user: String,
        tls: TlsMode,
        #[serde(default)]
        #[schema(value_type = BTreeMap<ConnectionParameter, String>)]
        parameters: ConnectionParameters,
    },
}
stored_as_json!(Address);

impl Address {
    /// Whether both lead to the same data: the same path, or the same host, port and database.
    pub fn same_place(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::DuckDb { path }, Self::DuckDb { path: other })
            | (Self::Folder { path }, Self::Folder { path: other }) => Path::new(path) == Path::new(other),
            (
                Self::Postgres { host, port, database, .. },
                Self::Postgres { host: other_host, port: other_port, database: other_database, .. },
            ) => host.eq_ignore_ascii_case(other_host) && port == other_port && database == other_database,
            _ => false,
        }
    }
}

record! {
    pub struct Warehouse {
        pub id: WarehouseId,
        pub environment_id: EnvironmentId,
        pub name: String,
        pub address: Address,
        pub sealed_password: Option<String>,
        pub time_limit_seconds: i64,
        /// Its queries and monitors are paused until a warehouse of this name is added again.
        pub deleted: bool,
    }
}

impl Db {
    /// Those not deleted, by name.
    pub async fn warehouses(&mut self, environment: EnvironmentId) -> Result<Vec<Warehouse>> {
        let rest = "WHERE environment_id = $1 AND NOT deleted ORDER BY LOWER(name), id";
        self.select("warehouses", rest, params![environment]).await
    }

    /// Finds a deleted one too.
    pub async fn warehouse(&mut self, environment: EnvironmentId, id: WarehouseId) -> Result<Option<Warehouse>> {
        self.find("warehouses", "WHERE environment_id = $1 AND id = $2", params![environment, id]).await
    }

    /// Finds a deleted one too.
    pub async fn warehouse_named(&mut self, environment: EnvironmentId, name: &str) -> Result<Option<Warehouse>> {
        self.find("warehouses", "WHERE environment_id = $1 AND name = $2", params![environment, name]).await
    }

    pub async fn add_warehouse(&mut self, warehouse: &Warehouse) -> Result<WarehouseId> {
        self.insert("warehouses", warehouse).await
    }

    pub async fn save_warehouse(&mut self, warehouse: &Warehouse) -> Result<()> {
        self.update("warehouses", warehouse).await
    }
}
