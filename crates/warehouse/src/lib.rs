//! Reads users' files and runs users' SQL.

mod duck;
mod error;
mod groups;
mod guard;
mod measure;
mod postgres;
mod runner;
mod scans;
pub mod series_file;
mod source;
mod table;
mod tokens;

pub use duck::{serve_worker, write_duckdb};
pub use error::Error;
pub use guard::{LONGEST_SQL, uses_now, with_now};
pub use measure::Measure;
pub use runner::Runner;
pub use source::{Sandbox, Source, Target};
pub use table::{CatalogTable, Cell, Table};
pub use tokens::same_statement;
