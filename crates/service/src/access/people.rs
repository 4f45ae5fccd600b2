//! How people get their accounts.

use jiff::SignedDuration;
use tidemark_store::{Db, Link, LinkId, LinkPurpose, Membership, Person, PersonId, Right, Role};

use super::{
    passwords::hash_new_password,
    secrets::{hash_of, new_secret},
};
use crate::{Access, Error, Result, Service, error::one_line};

const FIRST_ADMIN_LINK_LIFE: SignedDuration = SignedDuration::from_hours(24);

pub(super) fn checked_email(email: &str) -> Result<String> {
    let email = one_line("email", email, 254)?.to_lowercase();
    match email.split_once('@') {
        Some((name, host)) if !name.is_empty() && !host.is_empty() && !email.contains(char::is_whitespace) => Ok(email),
        _ => Err(Error::invalid("email", format!("“{email}” is not an email address."))),
    }
}

pub(super) async fn checked_role(db: &mut Db, role: &str) -> Result<String> {
    let names: Vec<_> = db.roles().await?.into_iter().map(|role| role.name).collect();
    if names.iter().any(|name| name == role) {
        return Ok(role.to_owned());
    }
    Err(Error::invalid("role", format!("There is no role “{role}”. The roles are {}.", names.join(", "))))
}

impl Service {
    /// Makes an account with a role in the actor's environment.
    pub async fn add_person(&self, access: &Access, email: &str, password: &str, role: &str) -> Result<PersonId> {
        access.require_organization()?;
        let person = self.new_person(email, password).await?;
        let mut db = self.store.write().await?;
        let role = checked_role(&mut db, role).await?;
        let person_id =
            db.add_person(&person).await.map_err(Error::taken("email", "This person has an account already."))?;
        self.audit(&mut db, access, "Added a person", format!("{} as {role}", person.email)).await?;
        db.save_membership(Membership { person_id, environment_id: access.environment.id, role }).await?;
        db.commit().await?;
        Ok(person_id)
    }

    async fn new_person(&self, email: &str, password: &str) -> Result<Person> {
        let email = checked_email(email)?;
        let password_hash = hash_new_password(password).await?;
        Ok(Person { id: PersonId::default(), email, password_hash, created_at: self.now() })
    }

    pub async fn roles(&self, access: &Access) -> Result<Vec<Role>> {
        access.require(Right::View)?;
        Ok(self.store.read().roles().await?)
    }

    pub async fn has_people(&self) -> Result<bool> {
        Ok(self.store.read().has_people().await?)
    }

    /// A link that makes the first admin, while there is nobody.
    pub async fn first_admin_link(&self) -> Result<Option<String>> {
        let mut db = self.store.write().await?;
        if db.has_people().await? {
            return Ok(None);
        }
        let secret = new_secret();
        let link = Link {
            id: LinkId::default(),
            secret_hash: hash_of(&secret),
            purpose: LinkPurpose::FirstAdmin,
            email: None,
            environment_id: db.environments().await?.first().map(|first| first.id),
            role: Some("admin".to_owned()),
            expires_at: self.now() + FIRST_ADMIN_LINK_LIFE,
        };
        db.add_link(&link).await?;
        db.commit().await?;
        Ok(Some(self.link_to(&format!("/join/{secret}"))))
    }

    pub async fn open_link(&self, secret: &str) -> Result<Link> {
        self.usable_link(&mut self.store.read(), secret).await
    }

    async fn usable_link(&self, db: &mut Db, secret: &str) -> Result<Link> {
        match db.link(&hash_of(secret), self.now()).await? {
            Some(link) if link.purpose != LinkPurpose::FirstAdmin || !db.has_people().await? => Ok(link),
            _ => Err(spent_link()),
        }
    }

    pub async fn join(&self, secret: &str, email: &str, password: &str) -> Result<PersonId> {
        let link = self.open_link(secret).await?;
        let person = self.new_person(email, password).await?;
        let (Some(environment_id), Some(role)) = (link.environment_id, link.role) else { return Err(spent_link()) };
        let mut db = self.store.write().await?;
        db.lock_environment(environment_id).await?;
        self.usable_link(&mut db, secret).await?;
        db.delete_link(link.id).await?;
        let person_id = db.add_person(&person).await?;
        db.save_membership(Membership { person_id, environment_id, role }).await?;
        db.commit().await?;
        Ok(person_id)
    }
}

fn spent_link() -> Error {
    Error::missing("such link: it was used already or has expired")
}
