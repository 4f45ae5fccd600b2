//! Links to the pages around this one. Cursors lead only forwards, so the address carries the way back.

use leptos::prelude::*;

use crate::web::{Fields, Visit};

const MOST_PAGES_BACK: usize = 50;

/// `after` is the next page's cursor.
pub fn pager(visit: &Visit, path: &str, after: Option<impl ToString>) -> AnyView {
    pager_by(visit, path, "after", after)
}

/// For a page with two lists, each of which has its own cursor's `name`.
pub fn pager_by(visit: &Visit, path: &str, name: &str, after: Option<impl ToString>) -> AnyView {
    let (query, way_back) = (visit.query(), format!("{name}_from"));
    // The cursors of the pages so far, this one's last. The first page's is "~", which is given as none.
    let passed: Vec<_> =
        query.given(name).map(|here| query.all(&way_back).chain([here]).collect()).unwrap_or(vec!["~"]);
    let href = |cursors: &[&str]| {
        let (here, before) = cursors.split_last().filter(|_| cursors != ["~"]).unwrap_or((&"", &[]));
        let query = query.clone().with(name, here).with(&way_back, "");
        let before = before[before.len().saturating_sub(MOST_PAGES_BACK)..].iter();
        format!("{path}{}", Fields::to_query(&before.fold(query, |query, cursor| query.also(&way_back, cursor))))
    };
    let before = &passed[..passed.len() - 1];
    let first = (query.given(name).is_some() && before != ["~"])
        .then(|| view! { <a class="button" href=href(&[])>"First page"</a> });
    let previous =
        (!before.is_empty()).then(|| view! { <a class="button" rel="prev" href=href(before)>"Previous page"</a> });
    let next = after.map(|after| href(&[passed.as_slice(), &[after.to_string().as_str()]].concat()));
    let next = next.map(|href| view! { <a class="button" rel="next" href=href>"Next page"</a> });
    let label = if name == "after" { "Pages".to_owned() } else { format!("Pages of {name}") };
    (first.is_some() || previous.is_some() || next.is_some())
        .then(|| view! { <nav class="pager" aria-label=label>{first} {previous} {next}</nav> })
        .into_any()
}
