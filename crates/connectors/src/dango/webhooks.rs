//! The webhooks in `.dango/schedules.yml`.

use serde::Deserialize;
use serde_json::Value;

use super::{Fault, Project, yaml};

pub const FILE: &str = ".dango/schedules.yml";

#[derive(Clone, PartialEq, Eq)]
pub struct Webhook {
    pub name: String,
    pub url: String,
    pub is_slack: bool,
    /// Whether the project tells it of flagged monitors.
    pub hears_of_monitors: bool,
}

#[derive(Deserialize)]
struct File {
    notifications: Option<Notifications>,
}

#[derive(Deserialize)]
struct Notifications {
    webhooks: Option<Vec<Written>>,
    on_analysis: Option<Value>,
}

#[derive(Deserialize)]
struct Written {
    name: String,
    url: String,
    format: Option<String>,
}

impl Project {
    pub fn webhooks(&self) -> Result<Vec<Webhook>, Fault> {
        let Some(Notifications { webhooks, on_analysis }) = self.yaml(FILE)?.and_then(|file: File| file.notifications)
        else {
            return Ok(Vec::new());
        };
        let hears_of_monitors = on_analysis.as_ref().map_or(Ok(true), yaml::switch);
        let hears_of_monitors =
            hears_of_monitors.map_err(|cause| Fault::new(FILE, None, format!("`on_analysis` {cause}")))?;
        let webhook = |Written { name, url, format }| Webhook {
            name,
            url,
            is_slack: format.as_deref() == Some("slack"),
            hears_of_monitors,
        };
        Ok(webhooks.unwrap_or_default().into_iter().map(webhook).collect())
    }
}
