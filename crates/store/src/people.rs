use jiff::Timestamp;
use tidemark_core::named_enum;

use crate::{Db, EnvironmentId, LinkId, PersonId, Result, Rights};

record! {
    pub struct Person {
        pub id: PersonId,
        pub email: String,
        pub password_hash: String,
        pub created_at: Timestamp,
    }
}

record! {
    pub struct Membership {
        pub person_id: PersonId,
        pub environment_id: EnvironmentId,
        pub role: String,
    }
}

named_enum! {
    pub enum LinkPurpose {
        FirstAdmin = "first_admin",
        Invitation = "invitation",
        PasswordReset = "password_reset",
    }
}
stored_by_name!(LinkPurpose);

record! {
    /// A link that works once and lets its holder choose a password.
    pub struct Link {
        pub id: LinkId,
        pub secret_hash: String,
        pub purpose: LinkPurpose,
        pub email: Option<String>,
        pub environment_id: Option<EnvironmentId>,
        pub role: Option<String>,
        pub expires_at: Timestamp,
    }
}

impl Db {
    pub async fn has_people(&mut self) -> Result<bool> {
        self.one("SELECT EXISTS (SELECT 1 FROM people)", params![]).await
    }

    pub async fn person(&mut self, id: PersonId) -> Result<Option<Person>> {
        self.find("people", "WHERE id = $1", params![id]).await
    }

    pub async fn person_by_email(&mut self, email: &str) -> Result<Option<Person>> {
        self.find("people", "WHERE email = $1", params![email]).await
    }

    pub async fn add_person(&mut self, person: &Person) -> Result<PersonId> {
        self.insert("people", person).await
    }

    pub async fn save_membership(&mut self, membership: Membership) -> Result<()> {
        let upsert = "ON CONFLICT (person_id, environment_id) DO UPDATE SET role = excluded.role";
        self.insert_all("memberships", &[membership], upsert).await
    }

    /// The person's role and its rights in each environment where they have one.
    pub async fn grants(&mut self, person: PersonId) -> Result<Vec<(EnvironmentId, String, Rights)>> {
        let sql = "SELECT m.environment_id, r.name, r.rights FROM memberships m JOIN roles r ON r.name = m.role
                   WHERE m.person_id = $1";
        self.all(sql, params![person]).await
    }

    pub async fn add_link(&mut self, link: &Link) -> Result<LinkId> {
        self.insert("links", link).await
    }

    pub async fn link(&mut self, secret_hash: &str, now: Timestamp) -> Result<Option<Link>> {
        self.find("links", "WHERE secret_hash = $1 AND expires_at > $2", params![secret_hash, now]).await
    }

    /// False if it was gone already.
    pub async fn delete_link(&mut self, id: LinkId) -> Result<bool> {
        Ok(self.run("DELETE FROM links WHERE id = $1", params![id]).await? > 0)
    }
}
