//! The only code that runs in the browser.

mod conveniences;
mod copy;
mod dom;
mod live;
mod preview;
mod sql_editor;

pub use conveniences::Conveniences;
pub use copy::CopyButton;
pub use live::{Pulse, RailCount};
pub use preview::{LivePreview, Preview};
pub use sql_editor::SqlEditor;
