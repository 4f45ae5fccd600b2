//! The notice above every page while checks or deliveries are behind.

use leptos::prelude::*;
use tidemark_core::words;
use tidemark_service::{Overdue, store::Waiting};

use super::{Icon, Tone, banner, link, relative};
use crate::web::Visit;

fn how_many(waiting: Waiting, thing: &str) -> String {
    format!("{} {} overdue.", words::count(waiting.count as f64, thing), if waiting.count == 1 { "is" } else { "are" })
}

/// Its box is there even when empty, so that a live page can fill it.
pub fn overdue_notice(visit: &Visit, Overdue { checks, messages }: Overdue) -> AnyView {
    let checks = checks.since.map(|since| {
        view! {
            <p>
                <strong>{how_many(checks, "check")}</strong> " Tidemark fell behind " {relative(visit, since)}
                ", so it may be missing anomalies. If this lasts, look at the server's log."
            </p>
        }
    });
    let messages = messages.since.map(|since| {
        view! {
            <p>
                <strong>{how_many(messages, "message")}</strong> " Alerts from " {relative(visit, since)}
                " have not reached everyone. " {link(visit.path("/settings/destinations"), "See which destination fails")} "."
            </p>
        }
    });
    let notice = (checks.is_some() || messages.is_some()).then(|| banner(Tone::Warn, Icon::Clock, (checks, messages)));
    view! { <div id="overdue">{notice}</div> }.into_any()
}
