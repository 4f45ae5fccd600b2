//! Keeps the rail's count, and the parts of a page marked `data-live`, up to date.
//!
//! It asks rather than listens: that needs nothing of a proxy or of other nodes, and holds no connection per tab.

use std::time::Duration;

use leptos::{ev, prelude::*, task::spawn_local};
use serde::{Deserialize, Serialize};
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Document, HtmlElement, HtmlFormElement, SubmitEvent};

use super::dom::{elements, fetch_page, form_fields, replace_content, target_within};

const ASK_EVERY: Duration = Duration::from_secs(2);
/// "3 min ago" goes stale even when nothing happens.
const ROUNDS_UNTIL_STALE: u32 = 30;
const IN_USE: &str = "details[open], input:checked, :focus-visible";
const ROWS: &str = "main .anomalies > li, main tbody > tr";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Pulse {
    pub open: i64,
    pub revision: i64,
}

/// None once the login or the role is gone.
#[server(prefix = "/ui", endpoint = "pulse")]
async fn read_pulse(environment: String) -> Result<Option<Pulse>, ServerFnError> {
    let Some(visit) = crate::web::Visit::of_server_function(&environment).await else { return Ok(None) };
    Ok(visit.pulse().await.ok())
}

#[derive(Clone, Copy)]
struct Live {
    environment: StoredValue<String>,
    open: RwSignal<i64>,
    shown_revision: StoredValue<i64>,
    rounds_since_shown: StoredValue<u32>,
    /// Counts form posts, so that a page fetched before one never replaces the page that it brought.
    posts: StoredValue<u32>,
}

#[island]
pub fn RailCount(environment: String, first: Pulse) -> impl IntoView {
    let live = Live {
        environment: StoredValue::new(environment),
        open: RwSignal::new(first.open),
        shown_revision: StoredValue::new(first.revision),
        rounds_since_shown: StoredValue::new(0),
        posts: StoredValue::new(0),
    };
    Effect::new(move || {
        live.ask_again_soon();
        window_event_listener(ev::submit, move |event| live.post_in_place(&event));
    });
    view! {
        <span class="count" class:none=move || live.open.get() == 0 data-testid="rail-count" title="Open anomalies">
            {move || live.open.get()}
        </span>
    }
}

impl Live {
    fn ask_again_soon(self) {
        let round = async move {
            if !document().hidden() {
                self.follow().await;
            }
            self.ask_again_soon();
        };
        set_timeout(move || spawn_local(round), ASK_EVERY);
    }

    async fn count(self) -> Option<Pulse> {
        let pulse = read_pulse(self.environment.get_value()).await.ok()??;
        self.open.set(pulse.open);
        Some(pulse)
    }

    async fn follow(self) -> Option<()> {
        let posts = self.posts.get_value();
        let Pulse { revision, .. } = self.count().await?;
        self.rounds_since_shown.update_value(|rounds| *rounds += 1);
        if revision == self.shown_revision.get_value() && self.rounds_since_shown.get_value() < ROUNDS_UNTIL_STALE {
            return None;
        }
        // The page's own address, which after a refused form is not the one in the address bar.
        let address = document().query_selector("main:has([data-live])").ok()??.get_attribute("data-address")?;
        let (_, page) = fetch_page(&address, None).await.ok().filter(|(ok, _)| *ok)?;
        if posts == self.posts.get_value() && show(&page, "[data-live], #overdue", true) {
            self.shown_revision.set_value(revision);
            self.rounds_since_shown.set_value(0);
        }
        None
    }

    /// Posts a form marked `data-in-place` without leaving the page or losing the scroll position.
    fn post_in_place(self, event: &SubmitEvent) {
        let form = target_within(event, "form[data-in-place]").and_then(|form| form.dyn_into::<HtmlFormElement>().ok());
        let Some((form, fields)) = form.and_then(|form| form_fields(&form).ok().map(|fields| (form, fields))) else {
            return;
        };
        event.prevent_default();
        if form.has_attribute("aria-busy") {
            return;
        }
        if let Some(button) = event.submitter()
            && let Some(name) = button.get_attribute("name")
        {
            fields.append(&name, &button.get_attribute("value").unwrap_or_default());
        }
        let by_keyboard = form.query_selector(":focus-visible").is_ok_and(|found| found.is_some());
        form.set_attribute("aria-busy", "true").ok();
        self.posts.update_value(|posts| *posts += 1);
        spawn_local(async move {
            let answer = fetch_page(&form.get_attribute("action").unwrap_or_default(), Some(fields)).await;
            form.remove_attribute("aria-busy").ok();
            self.posts.update_value(|posts| *posts += 1);
            show_answer(&form, by_keyboard, answer);
            self.count().await;
        });
    }
}

fn show_answer(form: &HtmlFormElement, by_keyboard: bool, answer: Result<(bool, Document), JsValue>) {
    let Some(notices) = document().get_element_by_id("notices") else { return };
    match answer {
        Ok((true, page)) if page.get_element_by_id("notices").is_none() => drop(window().location().reload()),
        Ok((true, page)) => {
            form.reset();
            let row = elements(document().query_selector_all(ROWS))
                .iter()
                .position(|row| row.contains(Some(form)))
                .filter(|_| by_keyboard);
            show(&page, "[data-live], #notices", false);
            // The button that had the focus may be gone, and a keyboard must not be sent back to the top.
            if !form.is_connected() {
                let rows = elements(document().query_selector_all(ROWS));
                let place = row.and_then(|index| rows.get(index).or(rows.last())?.query_selector("a").ok()?);
                let place = place.or_else(|| document().get_element_by_id(&form.get_attribute("data-in-place")?));
                place.and_then(|place| place.dyn_into::<HtmlElement>().ok()).map(|place| place.focus());
            }
        }
        failed => {
            let cause = failed.ok().and_then(|(_, page)| page.get_element_by_id("problem")?.text_content());
            notices.set_inner_html(r#"<p class="notice bad"></p>"#);
            if let Some(notice) = notices.first_element_child() {
                notice.set_text_content(Some(cause.as_deref().unwrap_or("Tidemark is not answering. Try again.")));
            }
        }
    }
}

/// Copies the matching parts of `page` over ours. Returns false if it spared one that someone is using.
fn show(page: &Document, parts: &str, spare_in_use: bool) -> bool {
    let mut complete = true;
    for ours in elements(document().query_selector_all(parts)) {
        let Some(theirs) = page.get_element_by_id(&ours.id()).map(|theirs| theirs.inner_html()) else { continue };
        if spare_in_use && ours.query_selector(IN_USE).is_ok_and(|found| found.is_some()) {
            complete = false;
        } else if !spare_in_use || theirs != ours.inner_html() {
            replace_content(&ours, &theirs);
        }
    }
    complete
}
