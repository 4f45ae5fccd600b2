use jiff::Timestamp;

use crate::{Db, Result};

record! {
    /// A form that was sent.
    pub struct Submission {
        pub request_hash: String,
        pub sent_at: Timestamp,
        pub sealed_answer: Option<String>,
        pub expires_at: Timestamp,
    }
}

impl Db {
    /// False if there is one of this hash that has not expired.
    pub async fn add_submission(&mut self, request_hash: &str, now: Timestamp, expires_at: Timestamp) -> Result<bool> {
        let sql = "INSERT INTO submissions (request_hash, sent_at, expires_at) VALUES ($1, $2, $3)
                   ON CONFLICT (request_hash) DO UPDATE SET sent_at = $2, sealed_answer = NULL, expires_at = $3
                   WHERE submissions.expires_at <= $2";
        Ok(self.run(sql, params![request_hash, now, expires_at]).await? == 1)
    }

    pub async fn submission(&mut self, request_hash: &str, now: Timestamp) -> Result<Option<Submission>> {
        self.find("submissions", "WHERE request_hash = $1 AND expires_at > $2", params![request_hash, now]).await
    }

    pub async fn answer_submission(&mut self, request_hash: &str, sealed: &str, expires_at: Timestamp) -> Result<()> {
        let sql = "UPDATE submissions SET sealed_answer = $2, expires_at = $3 WHERE request_hash = $1";
        self.execute(sql, params![request_hash, sealed, expires_at]).await
    }

    pub async fn forget_submissions(&mut self, now: Timestamp, answers_before: Timestamp) -> Result<()> {
        self.execute("DELETE FROM submissions WHERE expires_at <= $1", params![now]).await?;
        let sql = "UPDATE submissions SET sealed_answer = NULL WHERE sent_at < $1 AND sealed_answer IS NOT NULL";
        self.execute(sql, params![answers_before]).await
    }
}
