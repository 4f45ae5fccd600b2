use jiff::Timestamp;
use tidemark_core::named_enum;

use crate::{AnomalyId, Db, EventId, Result};

named_enum! {
    pub enum EventKind {
        Opened = "opened",
        Changed = "changed",
        Rechecked = "rechecked",
        Resolved = "resolved",
        Review = "review",
        Mute = "mute",
        Comment = "comment",
        Run = "run",
        Delivered = "delivered",
        Undelivered = "undelivered",
    }
}
stored_by_name!(EventKind);

record! {
    /// One line of an anomaly's timeline.
    pub struct Event {
        pub id: EventId,
        pub anomaly_id: AnomalyId,
        pub at: Timestamp,
        pub kind: EventKind,
        /// None when Tidemark did it.
        pub actor: Option<String>,
        pub text: String,
    }
}

impl Db {
    pub async fn add_event(&mut self, event: &Event) -> Result<EventId> {
        self.insert("events", event).await
    }

    pub async fn events(&mut self, anomaly: AnomalyId) -> Result<Vec<Event>> {
        self.select("events", "WHERE anomaly_id = $1 ORDER BY id", params![anomaly]).await
    }
}
