//! The query editor's comforts. Its form works without them.

use leptos::{ev, prelude::*, task::spawn_local};
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Document, Element, HtmlElement, HtmlFormElement, HtmlTextAreaElement, SubmitEvent, js_sys};

use super::dom::{fetch_page, form_fields, target_within};

/// A step that is taken without leaving the page, so that the cursor and the undo history stay.
#[derive(Clone, Copy)]
struct Step {
    name: &'static str,
    /// The id of the part of the page that it fills.
    part: &'static str,
    /// Only the answer to the latest question is shown.
    latest: StoredValue<u32>,
}

/// A click on a name inserts it, Ctrl+Enter runs, and the tables follow the chosen warehouse.
#[island]
pub fn SqlEditor() -> impl IntoView {
    let run = Step { name: "run", part: "result", latest: StoredValue::new(0) };
    let tables = Step { name: "tables", part: "catalog", latest: StoredValue::new(0) };
    Effect::new(move || {
        window_event_listener(ev::click, |event| {
            target_within(&event, "[data-insert]").and_then(|name| insert(&name.get_attribute("data-insert")?));
        });
        window_event_listener(ev::keydown, move |event| {
            if event.key() != "Enter" {
                return;
            }
            if event.ctrl_key() || event.meta_key() {
                event.prevent_default();
                by_id::<HtmlElement>("run").inspect(|button| button.click());
            } else if target_within(&event, "#find").is_some() {
                event.prevent_default();
                tables.take();
            }
        });
        window_event_listener(ev::change, move |event| {
            target_within(&event, "#field-warehouse").and_then(|_| tables.take());
        });
        window_event_listener(ev::submit, move |event: SubmitEvent| {
            let pressed = event.submitter().map(|button| button.id());
            let step = match pressed.as_deref() {
                Some("run") => run,
                Some("refresh") => tables,
                _ => return,
            };
            event.prevent_default();
            step.take();
        });
    });
}

fn by_id<T: JsCast>(id: &str) -> Option<T> {
    document().get_element_by_id(id)?.dyn_into().ok()
}

/// `execCommand` is the only way to insert text that Ctrl+Z can take back.
fn insert(text: &str) -> Option<()> {
    by_id::<HtmlTextAreaElement>("field-sql")?.focus().ok()?;
    let command: js_sys::Function = js_sys::Reflect::get(&document(), &"execCommand".into()).ok()?.dyn_into().ok()?;
    command.call3(&document(), &"insertText".into(), &JsValue::FALSE, &text.into()).ok().map(drop)
}

impl Step {
    fn take(self) -> Option<()> {
        let (form, part) = (by_id::<HtmlFormElement>("query")?, by_id::<Element>(self.part)?);
        let (action, fields) = (form.get_attribute("action")?, form_fields(&form).ok()?);
        // The same query is run as often as it is asked for.
        fields.delete(super::FORM_KEY);
        fields.append("step", self.name);
        fields.append("in_place", "true");
        part.set_attribute("aria-busy", "true").ok();
        self.latest.update_value(|latest| *latest += 1);
        let question = self.latest.get_value();
        spawn_local(async move {
            let page = fetch_page(&action, Some(fields)).await.ok().map(|(_, page)| page);
            if question != self.latest.get_value() {
                return;
            }
            part.remove_attribute("aria-busy").ok();
            if page.as_ref().and_then(|page| self.show(&part, page)).is_none() {
                let cause = page.and_then(|page| page.get_element_by_id("problem")?.text_content());
                let cause = cause.as_deref().unwrap_or("No answer. Check that you are still signed in, and try again.");
                part.set_inner_html(r#"<p class="banner bad" role="alert"></p>"#);
                part.first_element_child().inspect(|banner| banner.set_text_content(Some(cause)));
            }
        });
        Some(())
    }

    fn show(self, part: &Element, page: &Document) -> Option<()> {
        let focused = document().active_element().filter(|focused| part.contains(Some(focused)));
        part.set_inner_html(&page.get_element_by_id(self.part)?.inner_html());
        focused.and_then(|old| by_id::<HtmlElement>(&old.id())?.focus().ok());
        if self.name == "run" {
            by_id::<Element>("field-sql-notes")?
                .set_inner_html(&page.get_element_by_id("field-sql-notes")?.inner_html());
            let sql = by_id::<Element>("field-sql")?;
            match page.get_element_by_id("field-sql")?.get_attribute("aria-invalid") {
                Some(invalid) => sql.set_attribute("aria-invalid", &invalid).ok()?,
                None => sql.remove_attribute("aria-invalid").ok()?,
            }
        }
        Some(())
    }
}
