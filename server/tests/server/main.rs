//! The real binary, driven as loaders, browsers and operators drive it.

mod api;
mod commands;
mod install;
mod monitors;
#[cfg(unix)]
mod pipelines;
mod queries;
mod reports;
mod sign_in;
mod warehouses;
