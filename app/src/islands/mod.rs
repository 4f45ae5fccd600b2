//! The only code that runs in the browser.

mod conveniences;
mod copy;
mod dom;
mod in_place;
mod live;
mod preview;
mod sql_editor;
mod table_suggestions;

pub use conveniences::Conveniences;
pub use copy::CopyButton;
pub use live::{Pulse, RailCount};
pub use preview::{LivePreview, Preview};
pub use sql_editor::SqlEditor;
pub use table_suggestions::TableSuggestions;

/// The field by which a form that is sent twice is known.
pub const FORM_KEY: &str = "_key";
