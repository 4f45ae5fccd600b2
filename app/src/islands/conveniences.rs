use leptos::{ev, prelude::*};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlFormElement, HtmlInputElement};

use super::dom::{elements, target_within};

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
        window_event_listener(ev::change, |event| {
            if let Some(form) = target_within(&event, "form[data-applies-itself]") {
                form.unchecked_into::<HtmlFormElement>().submit().ok();
            } else if let Some(all) = target_within(&event, "input[data-ticks]") {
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

fn close_menus_but(spared: Option<Element>) {
    for menu in elements(document().query_selector_all("details.menu[open]")) {
        if Some(&menu) != spared.as_ref() {
            menu.remove_attribute("open").ok();
        }
    }
}
