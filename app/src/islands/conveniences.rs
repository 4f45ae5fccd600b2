use leptos::{ev, prelude::*};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlFormElement, HtmlInputElement};

use super::dom::{elements, target_within};

const FILTERS: &str = "form[data-applies-itself]";

/// Small things that plain HTML leaves undone: menus close, filters apply themselves, one box ticks all.
#[island]
pub fn Conveniences() -> impl IntoView {
    Effect::new(|| {
        window_event_listener(ev::click, |event| close_menus_but(target_within(&event, "details.menu")));
        window_event_listener(ev::keydown, |event| {
            if event.key() == "Escape" {
                close_menus_but(None);
            }
        });
        apply_filters();
        window_event_listener(ev::change, |event| {
            if let Some(all) = target_within(&event, "input[data-ticks]") {
                let selector = all.get_attribute("data-ticks").unwrap_or_default();
                let ticked = all.unchecked_into::<HtmlInputElement>().checked();
                for each in elements(document().query_selector_all(&selector)) {
                    each.unchecked_into::<HtmlInputElement>().set_checked(ticked);
                }
            }
        });
        document().body().map(|body| body.set_attribute("data-hydrated", ""));
    });
}

/// A choice applies at once, unless a key is stepping through the choices: then Enter or the button applies it.
fn apply_filters() {
    let stepping = StoredValue::new(false);
    let submit = |form: Element| form.unchecked_into::<HtmlFormElement>().submit().ok();
    window_event_listener(ev::keydown, move |event| {
        stepping.set_value(!(matches!(event.key().as_str(), "Enter" | " ") || event.alt_key()));
        if event.key() == "Enter" {
            target_within(&event, "form[data-unapplied]").and_then(submit);
        }
    });
    window_event_listener(ev::keyup, move |_| stepping.set_value(false));
    window_event_listener(ev::pointerdown, move |_| stepping.set_value(false));
    window_event_listener(ev::change, move |event| {
        target_within(&event, FILTERS).and_then(|form| match stepping.get_value() {
            true => form.set_attribute("data-unapplied", "").ok(),
            false => submit(form),
        });
    });
    // Back may bring the page as it was left: with the choice that led away from it.
    window_event_listener_untyped("pageshow", |event| {
        if web_sys::js_sys::Reflect::get(&event, &"persisted".into()).is_ok_and(|kept| kept.is_truthy()) {
            for form in elements(document().query_selector_all(FILTERS)) {
                form.remove_attribute("data-unapplied").ok();
                form.unchecked_into::<HtmlFormElement>().reset();
            }
        }
    });
}

fn close_menus_but(spared: Option<Element>) {
    for menu in elements(document().query_selector_all("details.menu[open]")) {
        if Some(&menu) != spared.as_ref() {
            menu.remove_attribute("open").ok();
        }
    }
}
