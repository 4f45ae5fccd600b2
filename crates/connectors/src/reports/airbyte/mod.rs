//! Airbyte: a job is a sync. Its webhooks tell of a job at once but only in total, and its APIs tell the rest.

mod jobs;
mod schema_text;
mod webhook;

use tidemark_core::report::SyncReport;

pub(crate) use jobs::{add_details, from_public_job, schedule};
pub use webhook::{Message, parse};

use super::{MAX_NAME_CHARS, foreign::fitted};

/// One of Airbyte's connections. Names there can change, and need not differ.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Link {
    pub id: String,
    pub name: String,
}

/// A job that has ended. The sync's connection is the name in Airbyte.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Job {
    pub link: Link,
    pub sync: SyncReport,
}

impl Link {
    pub(crate) fn new(id: &str, name: &str) -> Self {
        let name = if name.trim().is_empty() { id } else { name };
        Self { id: fitted(id, MAX_NAME_CHARS), name: fitted(name, MAX_NAME_CHARS) }
    }

    /// For when another of Airbyte's connections has the name already.
    pub fn distinct_name(&self) -> String {
        fitted(&format!("{} ({})", self.name, self.id), MAX_NAME_CHARS)
    }
}
