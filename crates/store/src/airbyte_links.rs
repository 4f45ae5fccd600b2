use crate::{Db, EnvironmentId, OrchestratorId, Result};

record! {
    /// Which of our connections one of Airbyte's is.
    pub struct AirbyteLink {
        pub environment_id: EnvironmentId,
        pub airbyte_id: String,
        pub connection_name: String,
        /// The orchestrator whose polls give its streams.
        pub detailed_by: Option<OrchestratorId>,
    }
}

impl Db {
    pub async fn airbyte_link(&mut self, environment: EnvironmentId, airbyte_id: &str) -> Result<Option<AirbyteLink>> {
        self.find("airbyte_links", "WHERE environment_id = $1 AND airbyte_id = $2", params![environment, airbyte_id])
            .await
    }

    pub async fn is_linked_to_airbyte(&mut self, environment: EnvironmentId, connection: &str) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM airbyte_links WHERE environment_id = $1 AND connection_name = $2)";
        self.one(sql, params![environment, connection]).await
    }

    pub async fn save_airbyte_link(&mut self, link: &AirbyteLink) -> Result<()> {
        let upsert = "ON CONFLICT (environment_id, airbyte_id) DO UPDATE SET detailed_by = excluded.detailed_by";
        self.insert_all("airbyte_links", std::slice::from_ref(link), upsert).await
    }
}
