use std::collections::BTreeSet;

use tidemark_core::named_enum;

use crate::{Db, Result};

named_enum! {
    pub enum Right {
        View = "view",
        Review = "review",
        EditMonitors = "edit_monitors",
        Sql = "sql",
        Runs = "runs",
        Report = "report",
        Manage = "manage",
    }
}

impl Right {
    pub fn label(self) -> &'static str {
        match self {
            Self::View => "View",
            Self::Review => "Review anomalies",
            Self::EditMonitors => "Edit monitors",
            Self::Sql => "Write and run SQL",
            Self::Runs => "Start and cancel runs",
            Self::Report => "Report syncs",
            Self::Manage => "Manage settings and access",
        }
    }
}

pub type Rights = BTreeSet<Right>;
stored_as_json!(Rights);

record! {
    pub struct Role {
        pub name: String,
        pub position: i64,
        pub rights: Rights,
    }
}

impl Db {
    pub async fn roles(&mut self) -> Result<Vec<Role>> {
        self.select("roles", "ORDER BY position", params![]).await
    }
}
