//! The wasm entry point.
#![cfg(target_arch = "wasm32")]

// Links the islands in; the page calls each by name.
use tidemark_app as _;

#[wasm_bindgen::prelude::wasm_bindgen]
pub fn hydrate() {
    console_error_panic_hook::set_once();
    leptos::mount::hydrate_islands();
}
