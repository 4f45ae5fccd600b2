//! Insights → Monitors.

mod backtest;
mod built_in;
mod built_in_form;
mod list;
mod mute;

use axum::{
    Router,
    routing::{get, post},
};
pub use backtest::preview;
pub use mute::{MuteRequest, mute_banner, mute_menu};

use crate::web::{Site, Visit};

pub fn routes() -> Router<Site> {
    Router::new()
        .route("/insights/monitors", get(list::page))
        .route("/insights/monitors/{slug}", get(built_in::page).post(built_in_form::save))
        .route("/insights/monitors/{slug}/streams", post(built_in::switch_stream))
        .route("/insights/monitors/{slug}/mute", post(mute::mute))
}

pub fn monitor_path(visit: &Visit, slug: &str) -> String {
    visit.path(&format!("/insights/monitors/{slug}"))
}
