use leptos::prelude::*;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Document, Element, Event, FormData, HtmlFormElement, NodeList, UrlSearchParams};

const IN_USE: &str = "details[open], input:checked, :focus-visible, form[aria-busy]";

pub fn elements(found: Result<NodeList, JsValue>) -> Vec<Element> {
    let Ok(list) = found else { return Vec::new() };
    (0..list.length()).filter_map(|index| list.item(index)?.dyn_into().ok()).collect()
}

/// The nearest element at or above the event's target that matches.
pub fn target_within(event: &Event, selector: &str) -> Option<Element> {
    event.target()?.dyn_into::<Element>().ok()?.closest(selector).ok()?
}

pub fn form_fields(form: &HtmlFormElement) -> Result<UrlSearchParams, JsValue> {
    UrlSearchParams::new_with_str_sequence_sequence(FormData::new_with_form(form)?.as_ref())
}

/// Fetches a page, posting `fields` if there are some. Returns whether it succeeded, and the page.
pub async fn fetch_page(url: &str, fields: Option<UrlSearchParams>) -> Result<(bool, Document), JsValue> {
    let request = web_sys::RequestInit::new();
    if let Some(fields) = fields {
        request.set_method("POST");
        request.set_body(&fields);
    }
    let response = wasm_bindgen_futures::JsFuture::from(window().fetch_with_str_and_init(url, &request)).await?;
    let response: web_sys::Response = response.dyn_into()?;
    let html = wasm_bindgen_futures::JsFuture::from(response.text()?).await?.as_string().unwrap_or_default();
    Ok((response.ok(), web_sys::DomParser::new()?.parse_from_string(&html, web_sys::SupportedType::TextHtml)?))
}

/// Replaces an element's content with HTML from the server, and wakes the islands in it.
pub fn replace_content(element: &Element, html: &str) {
    element.set_inner_html(html);
    let hydrate = window().get("__hydrateIsland").and_then(|found| found.dyn_into::<web_sys::js_sys::Function>().ok());
    for island in elements(element.query_selector_all("leptos-island")) {
        if let (Some(hydrate), Some(name)) = (&hydrate, island.get_attribute("data-component")) {
            hydrate.call2(&JsValue::NULL, &island, &name.into()).ok();
        }
    }
}

/// Copies the matching parts of `page` over ours. Returns false if it spared one that someone is using.
pub fn show(page: &Document, parts: &str, spare_in_use: bool) -> bool {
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
