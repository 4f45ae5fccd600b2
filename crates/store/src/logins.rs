use jiff::Timestamp;

use crate::{Db, PersonId, Result};

record! {
    pub struct Login {
        pub secret_hash: String,
        pub person_id: PersonId,
        pub expires_at: Timestamp,
    }
}

impl Db {
    pub async fn add_login(&mut self, login: Login) -> Result<()> {
        self.insert_all("logins", &[login], "").await
    }

    pub async fn login(&mut self, secret_hash: &str, now: Timestamp) -> Result<Option<Login>> {
        self.find("logins", "WHERE secret_hash = $1 AND expires_at > $2", params![secret_hash, now]).await
    }

    pub async fn delete_login(&mut self, secret_hash: &str) -> Result<()> {
        self.execute("DELETE FROM logins WHERE secret_hash = $1", params![secret_hash]).await
    }

    pub async fn delete_logins_of(&mut self, person: PersonId) -> Result<()> {
        self.execute("DELETE FROM logins WHERE person_id = $1", params![person]).await
    }

    pub async fn add_sign_in_attempt(&mut self, subject: &str, at: Timestamp) -> Result<()> {
        self.execute("INSERT INTO sign_in_attempts (subject, at) VALUES ($1, $2)", params![subject, at]).await
    }

    /// Newest first.
    pub async fn sign_in_attempts(&mut self, subject: &str, since: Timestamp) -> Result<Vec<Timestamp>> {
        let sql = "SELECT at FROM sign_in_attempts WHERE subject = $1 AND at > $2 ORDER BY at DESC";
        self.all(sql, params![subject, since]).await
    }

    pub async fn forget_sign_in_attempts(&mut self, subject: &str) -> Result<()> {
        self.execute("DELETE FROM sign_in_attempts WHERE subject = $1", params![subject]).await
    }

    pub async fn delete_expired_credentials(&mut self, now: Timestamp, attempts_before: Timestamp) -> Result<()> {
        self.execute("DELETE FROM logins WHERE expires_at <= $1", params![now]).await?;
        self.execute("DELETE FROM links WHERE expires_at <= $1", params![now]).await?;
        self.execute("DELETE FROM sign_in_attempts WHERE at < $1", params![attempts_before]).await
    }
}
