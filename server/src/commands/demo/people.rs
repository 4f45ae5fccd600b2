//! The demo's logins, one for each role.

use anyhow::{Context, Result};
use tidemark_service::{Access, Actor, Service};

/// Each person's access to production.
pub struct People {
    pub admin: Access,
    pub operator: Access,
    pub editor: Access,
    pub viewer: Access,
}

impl People {
    pub async fn add(service: &Service, password: &str) -> Result<Self> {
        let installer = service.enter(&Actor::operator(), "production").await?;
        let admin = add(service, &installer, "admin", password).await?;
        let (operator, editor, viewer) = tokio::try_join!(
            add(service, &admin, "operator", password),
            add(service, &admin, "editor", password),
            add(service, &admin, "viewer", password),
        )?;
        Ok(Self { admin, operator, editor, viewer })
    }

    /// Those who build things try them in staging, where the editor may also start runs. The viewer has no role there.
    pub async fn admit_to_staging(&self, service: &Service, staging: &str) -> Result<()> {
        for access in [&self.operator, &self.editor] {
            let person = access.actor().person().context("a demo login is not a person")?;
            service.set_roles(&self.admin, person, &[(staging, Some("operator"))]).await?;
        }
        Ok(())
    }

    pub fn all(&self) -> [&Access; 4] {
        [&self.admin, &self.operator, &self.editor, &self.viewer]
    }
}

async fn add(service: &Service, by: &Access, role: &str, password: &str) -> Result<Access> {
    let person = service.add_person(by, &format!("{role}@example.com"), password, role).await?;
    let actor = service.signed_in(person).await?.context("a new account is missing")?;
    Ok(service.enter(&actor, &by.environment().name).await?)
}
