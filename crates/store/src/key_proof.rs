//! How nodes tell that they have the same secret key.

use crate::{Db, Result};

impl Db {
    pub async fn key_proof(&mut self) -> Result<Option<String>> {
        self.first("SELECT sealed FROM key_proof", params![]).await
    }

    /// The first one stands, and is returned.
    pub async fn offer_key_proof(&mut self, sealed: &str) -> Result<String> {
        let sql = "INSERT INTO key_proof (id, sealed) VALUES (1, $1)
                   ON CONFLICT (id) DO UPDATE SET sealed = key_proof.sealed RETURNING sealed";
        self.one(sql, params![sealed]).await
    }
}
