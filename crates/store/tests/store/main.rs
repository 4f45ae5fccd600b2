//! What the databases themselves must guarantee. Queries are tested through the service.

mod anomalies;
mod assets;
mod destinations;
mod migrations;
mod shrinking;
mod standings;
mod upgrade;
mod warehouse_secrets;
