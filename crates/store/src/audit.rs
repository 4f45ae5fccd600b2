use jiff::Timestamp;

use crate::{AuditEntryId, Db, EnvironmentId, Page, Paging, Result, db::Conditions};

record! {
    pub struct AuditEntry {
        pub id: AuditEntryId,
        /// None for a change to the whole organization.
        pub environment_id: Option<EnvironmentId>,
        pub at: Timestamp,
        pub actor: String,
        pub action: String,
        pub detail: String,
    }
}

impl Db {
    pub async fn add_audit_entry(&mut self, entry: &AuditEntry) -> Result<AuditEntryId> {
        self.insert("audit_entries", entry).await
    }

    pub async fn audit_entries(
        &mut self,
        environment: EnvironmentId,
        with_organization: bool,
        paging: Paging,
    ) -> Result<Page<AuditEntry>> {
        let visible = "(environment_id = ? OR (environment_id IS NULL AND ?))";
        let (rest, params) =
            paging.clauses(Conditions::default().and(visible, params![environment, with_organization]), "at");
        Ok(paging.page(self.select("audit_entries", &rest, params).await?, |entry: &AuditEntry| (entry.at, entry.id.0)))
    }
}
