//! The files that pages load. Their folder is named after their content, so browsers may keep them for ever.

use axum::{Router, http::header, routing::get};

pub const FOLDER: &str = env!("ASSETS_FOLDER");

const FILES: [(&str, &str, &[u8]); 4] = [
    ("tidemark.js", "text/javascript", include_bytes!(concat!(env!("OUT_DIR"), "/tidemark.js"))),
    ("tidemark_bg.wasm", "application/wasm", include_bytes!(concat!(env!("OUT_DIR"), "/tidemark_bg.wasm"))),
    ("tidemark.css", "text/css; charset=utf-8", include_bytes!(concat!(env!("OUT_DIR"), "/tidemark.css"))),
    ("icon.svg", "image/svg+xml", include_bytes!("../../style/icon.svg")),
];

pub fn router() -> Router {
    FILES.into_iter().fold(Router::new(), |router, (name, kind, content)| {
        let headers = [(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "public, max-age=31536000, immutable")];
        router.route(&format!("/{FOLDER}/{name}"), get(move || async move { (headers, content) }))
    })
}
