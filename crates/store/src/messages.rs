//! The outbox.

use jiff::Timestamp;
use tidemark_core::named_enum;

use crate::{AnomalyId, Db, DestinationId, EventKind, MessageId, Result};

named_enum! {
    pub enum MessageStatus {
        Pending = "pending",
        Delivered = "delivered",
        Failed = "failed",
    }
}
stored_by_name!(MessageStatus);
stored_as_json!(Vec<String>);

record! {
    pub struct StoredMessage {
        pub id: MessageId,
        pub destination_id: DestinationId,
        /// JSON, in a form that is the senders' business.
        pub body: String,
        pub status: MessageStatus,
        /// Kept back by the limit on messages a minute.
        pub held: bool,
        pub attempts: i64,
        pub created_at: Timestamp,
        /// The next attempt while it is pending, and afterwards the last.
        pub attempt_at: Timestamp,
        /// The email addresses that have it already.
        pub reached: Vec<String>,
        pub error: Option<String>,
    }
}

/// Pairs a message's topics, `own`, with each pending message, `ahead`, that came earlier on one of them.
const AHEAD: &str = "message_topics own JOIN message_topics earlier ON earlier.destination_id = own.destination_id
        AND earlier.anomaly_id = own.anomaly_id AND earlier.message_id < own.message_id
    JOIN messages ahead ON ahead.id = earlier.message_id";

impl Db {
    /// `topics` are the anomalies it is about, with None for anything else.
    pub async fn add_message(&mut self, message: &StoredMessage, topics: &[Option<AnomalyId>]) -> Result<()> {
        let id: MessageId = self.insert("messages", message).await?;
        let rows: Vec<_> =
            topics.iter().map(|topic| params![id, message.destination_id, topic.unwrap_or_default()]).collect();
        self.with_rows("INSERT INTO message_topics", &rows, Vec::clone, "ON CONFLICT DO NOTHING").await
    }

    /// The one whose attempt comes first, of those that are not behind a message that nobody has yet.
    pub async fn next_message(&mut self, destination: DestinationId) -> Result<Option<StoredMessage>> {
        let rest = format!(
            "WHERE t.destination_id = $1 AND t.status = 'pending'
                 AND NOT EXISTS (SELECT 1 FROM {AHEAD} WHERE own.message_id = t.id AND ahead.reached = '[]')
             ORDER BY attempt_at, id LIMIT 1"
        );
        self.find("messages", &rest, params![destination]).await
    }

    /// The pending messages that came earlier on one of its topics.
    pub async fn messages_ahead_of(&mut self, id: MessageId) -> Result<Vec<StoredMessage>> {
        let rest = format!("WHERE t.id IN (SELECT ahead.id FROM {AHEAD} WHERE own.message_id = $1)");
        self.select("messages", &rest, params![id]).await
    }

    /// Newest first. An email that one address refused for good has still reached the others.
    pub async fn delivery_times(&mut self, destination: DestinationId, since: Timestamp) -> Result<Vec<Timestamp>> {
        let sql = "SELECT attempt_at FROM messages WHERE destination_id = $1 AND attempt_at > $2
                   AND (status = 'delivered' OR (status = 'failed' AND reached <> '[]'))
                   ORDER BY attempt_at DESC";
        self.all(sql, params![destination, since]).await
    }

    /// Puts off all that is pending, for a digest.
    pub async fn hold_messages(&mut self, destination: DestinationId, until: Timestamp) -> Result<()> {
        let sql = "UPDATE messages SET attempt_at = $2, held = TRUE
                   WHERE destination_id = $1 AND status = 'pending' AND attempt_at < $2";
        self.execute(sql, params![destination, until]).await
    }

    /// Oldest first.
    pub async fn pending_messages(&mut self, destination: DestinationId) -> Result<Vec<StoredMessage>> {
        self.select("messages", "WHERE destination_id = $1 AND status = 'pending' ORDER BY id", params![destination])
            .await
    }

    pub async fn delete_message(&mut self, id: MessageId) -> Result<()> {
        self.execute("DELETE FROM messages WHERE id = $1", params![id]).await
    }

    /// Saves how an attempt went, with a line on the timeline of each anomaly that the message is about.
    pub async fn save_attempt(
        &mut self,
        message: &StoredMessage,
        now: Timestamp,
        log_line: Option<&str>,
    ) -> Result<()> {
        self.update("messages", message).await?;
        if let Some(line) = log_line {
            let sql = "INSERT INTO events (anomaly_id, at, kind, text)
                       SELECT a.id, $2, $3, $4 FROM message_topics m JOIN anomalies a ON a.id = m.anomaly_id WHERE m.message_id = $1";
            let kind =
                if message.status == MessageStatus::Delivered { EventKind::Delivered } else { EventKind::Undelivered };
            self.execute(sql, params![message.id, now, kind, line]).await?;
        }
        if message.status != MessageStatus::Pending {
            self.execute("DELETE FROM message_topics WHERE message_id = $1", params![message.id]).await?;
        }
        Ok(())
    }

    /// The newest that has been tried, and how many are pending.
    pub async fn delivery_health(&mut self, destination: DestinationId) -> Result<(Option<StoredMessage>, i64)> {
        let last = self
            .find(
                "messages",
                "WHERE destination_id = $1 AND attempts > 0 ORDER BY id DESC LIMIT 1",
                params![destination],
            )
            .await?;
        let sql = "SELECT COUNT(*) FROM messages WHERE destination_id = $1 AND status = 'pending'";
        Ok((last, self.one(sql, params![destination]).await?))
    }

    /// Their anomalies' timelines keep the log.
    pub async fn delete_finished_messages_before(&mut self, at: Timestamp) -> Result<()> {
        self.execute("DELETE FROM messages WHERE status <> 'pending' AND attempt_at < $1", params![at]).await
    }
}
