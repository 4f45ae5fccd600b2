//! What a loader says about one sync. The serde form is the API's JSON.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::{
    ToSchema,
    openapi::{Object, OneOf, Schema, Type},
};

/// The stream of a tool that counts only a sync's total.
pub const ALL_STREAMS: &str = "(all streams)";

crate::named_enum! {
    pub enum SyncStatus {
        Succeeded = "succeeded",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

/// How often a loader says it syncs. In JSON, `"manual"` or a number of minutes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Schedule {
    Manual,
    EveryMinutes(u32),
}

impl Serialize for Schedule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Manual => serializer.serialize_str("manual"),
            Self::EveryMinutes(minutes) => serializer.serialize_u32(*minutes),
        }
    }
}

impl<'de> Deserialize<'de> for Schedule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "lowercase")]
        enum Written {
            Manual,
            #[serde(untagged)]
            Minutes(u32),
        }
        match Written::deserialize(deserializer) {
            Ok(Written::Manual) => Ok(Self::Manual),
            Ok(Written::Minutes(minutes)) => Ok(Self::EveryMinutes(minutes)),
            Err(_) => Err(serde::de::Error::custom("expected \"manual\" or a whole number of minutes")),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = SchemaColumn)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: String,
}

fn schedule_schema() -> Schema {
    let manual = Object::builder().schema_type(Type::String).enum_values(Some(["manual"]));
    let either = OneOf::builder().item(Object::with_type(Type::Integer)).item(manual);
    Schema::OneOf(either.description(Some("Minutes between syncs, for Freshness.")).build())
}

/// One table of a sync. A count that is left out is unknown, never 0.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct StreamReport {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejected: Option<i64>,
    /// Every column, for Schema changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Vec<Column>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct SyncReport {
    /// The sync's name within its connection. The same again only fills in what was unknown.
    pub id: String,
    /// The loader job, which appears with its first report.
    pub connection: String,
    pub status: SyncStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    /// The sync's time, at most 15 minutes ahead of the server's clock.
    pub finished_at: Timestamp,
    #[serde(default)]
    pub streams: Vec<StreamReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// A repair, which can resolve an anomaly but is neither judged nor learned.
    #[serde(default)]
    pub backfill: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(schema_with = schedule_schema)]
    pub schedule: Option<Schedule>,
}

impl SyncReport {
    /// Whether it counts for Freshness: it succeeded, and is not known to have loaded no rows.
    pub fn is_load(&self) -> bool {
        self.status == SyncStatus::Succeeded && self.rows() != Some(0)
    }

    /// How long it ran, if it gave its start.
    pub fn seconds(&self) -> Option<f64> {
        self.started_at.map(|started_at| self.finished_at.duration_since(started_at).as_secs_f64())
    }

    /// The sum of the row counts it gave. This is 0 only when every stream said 0.
    pub fn rows(&self) -> Option<i64> {
        let is_total = |stream: &&StreamReport| stream.name == ALL_STREAMS;
        if let Some(total) = self.streams.iter().find(is_total).and_then(|total| total.rows) {
            return Some(total);
        }
        let total = self.streams.iter().filter_map(|stream| stream.rows).reduce(i64::saturating_add)?;
        (total > 0 || self.streams.iter().all(|stream| stream.rows.is_some())).then_some(total)
    }
}
