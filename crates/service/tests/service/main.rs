//! The service as a team uses it. Every story runs on SQLite and on PostgreSQL.

mod access;
mod alerts;
mod arrivals;
mod built_ins;
mod custom;
mod environments;
mod freshness;
mod links;
mod people;
mod pipelines;
mod reviews;
mod rights;
mod settings;
mod syncs;
mod team;
