//! Times written for people, in the environment's zone, and exact on hover.

use jiff::{Timestamp, tz::TimeZone};
use leptos::prelude::*;

use crate::web::Visit;

pub fn exact(at: Timestamp, zone: &TimeZone) -> String {
    at.to_zoned(zone.clone()).strftime("%a %-d %b %Y, %H:%M:%S %Z").to_string()
}

/// "25 Dec, 14:05", with the year if it is not this one.
fn short(visit: &Visit, at: Timestamp) -> String {
    let local = at.to_zoned(visit.zone().clone());
    let this_year = local.year() == visit.now().to_zoned(visit.zone().clone()).year();
    local.strftime(if this_year { "%-d %b, %H:%M" } else { "%-d %b %Y, %H:%M" }).to_string()
}

fn time(visit: &Visit, at: Timestamp, text: String) -> AnyView {
    view! { <time datetime=at.to_string() title=exact(at, visit.zone())>{text}</time> }.into_any()
}

pub fn moment(visit: &Visit, at: Timestamp) -> AnyView {
    time(visit, at, short(visit, at))
}

/// "3 h ago" or "in 5 min", and the date once that says more.
pub fn relative(visit: &Visit, at: Timestamp) -> AnyView {
    let seconds = visit.now().duration_since(at).as_secs();
    let span = match seconds.abs() / 60 {
        0 => return time(visit, at, if seconds < -5 { "within a minute" } else { "just now" }.to_owned()),
        minutes @ ..60 => format!("{minutes} min"),
        minutes @ ..2880 => format!("{} h", minutes / 60),
        minutes @ ..20160 => format!("{} days", minutes / 1440),
        _ => return moment(visit, at),
    };
    time(visit, at, if seconds < 0 { format!("in {span}") } else { format!("{span} ago") })
}
