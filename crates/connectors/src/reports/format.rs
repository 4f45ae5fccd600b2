//! Tells which tool wrote a report.

use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Native,
    OpenLineage,
    Dlt,
    Dbt,
    Airbyte,
}

impl Format {
    /// Goes by the keys that mark each format, and leaves it to that format's reader to find faults.
    /// Only Tidemark's reports and OpenLineage's events come in arrays.
    pub fn of(body: &Value) -> Option<Self> {
        if let Some(items) = body.as_array() {
            let first = items.first().filter(|first| first.is_object())?;
            return Self::of(first).filter(|format| matches!(format, Self::Native | Self::OpenLineage));
        }
        let has = |pointer| body.pointer(pointer).is_some();
        if has("/eventTime") {
            Some(Self::OpenLineage)
        } else if has("/connection") {
            Some(Self::Native)
        } else if has("/transaction_id") || has("/loads_ids") {
            Some(Self::Dlt)
        } else if has("/metadata/dbt_schema_version") {
            Some(Self::Dbt)
        } else if has("/data/jobId") || has("/blocks") || has("/text") {
            Some(Self::Airbyte)
        } else {
            None
        }
    }
}
