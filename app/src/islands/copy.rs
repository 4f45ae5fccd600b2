use std::time::Duration;

use leptos::prelude::*;

use super::dom::target_within;

/// Copies the `code` beside it.
#[island]
pub fn CopyButton() -> impl IntoView {
    let label = RwSignal::new("Copy");
    let copy = move |event: leptos::ev::MouseEvent| {
        let Some(code) = target_within(&event, ".copyable").and_then(|block| block.query_selector("code").ok()?) else {
            return;
        };
        // Browsers keep the clipboard from pages served over plain HTTP.
        if window().is_secure_context() {
            let _ = window().navigator().clipboard().write_text(&code.text_content().unwrap_or_default());
            label.set("Copied");
        } else if let Ok(Some(selection)) = window().get_selection() {
            selection.select_all_children(&code).ok();
            label.set("Selected");
        }
        set_timeout(move || label.set("Copy"), Duration::from_secs(2));
    };
    view! {
        <button type="button" class="small needs-script" aria-live="polite" on:click=copy>
            {move || label.get()}
        </button>
    }
}
