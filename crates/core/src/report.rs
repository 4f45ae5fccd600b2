//! What a loader says about one sync. The serde form is the API's JSON.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: String,
}

/// One table of a sync. A count that is `None` is unknown, never 0.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamReport {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejected: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Vec<Column>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SyncReport {
    pub id: String,
    pub connection: String,
    pub status: SyncStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    pub finished_at: Timestamp,
    #[serde(default)]
    pub streams: Vec<StreamReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(default)]
    pub backfill: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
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
        let total = self.streams.iter().filter_map(|stream| stream.rows).reduce(i64::saturating_add)?;
        (total > 0 || self.streams.iter().all(|stream| stream.rows.is_some())).then_some(total)
    }
}
