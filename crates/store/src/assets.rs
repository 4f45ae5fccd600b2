//! What is watched.

use jiff::Timestamp;
use tidemark_core::{LabelFilter, named_enum, report::Schedule, schema::Watch};

use crate::{AssetId, Changed, Db, EnvironmentId, Result, db::Conditions};

named_enum! {
    pub enum AssetKind {
        Connection = "connection",
        /// Its parent is a connection.
        Stream = "stream",
        /// The SQL that one custom monitor runs. Its name is that monitor's id.
        Query = "query",
        /// One that a watch covers.
        Table = "table",
        /// Its parent is a table. It is made when it first has an anomaly.
        Column = "column",
        /// A dbt test, or a source's freshness, named by its id. Its parent is a connection. It is made when it first fails.
        Test = "test",
    }
}
stored_by_name!(AssetKind);

record! {
    /// One without a parent is a root. Overrides, mutes and standings are by root, and cover its children.
    pub struct Asset {
        pub id: AssetId,
        pub environment_id: EnvironmentId,
        pub kind: AssetKind,
        pub parent_id: Option<AssetId>,
        pub name: String,
        pub archived: bool,
        pub schedule: Option<Schedule>,
        /// The newest sync judged. Older ones that arrive now change no state.
        pub judged_until: Option<Timestamp>,
        /// When a report more than a day old last came in.
        pub history_arrived_at: Option<Timestamp>,
        /// Its columns as last seen.
        pub watch: Watch,
    }
}

impl Asset {
    fn new(environment_id: EnvironmentId, kind: AssetKind, parent_id: Option<AssetId>, name: &str) -> Self {
        let (id, archived, schedule, judged_until, history_arrived_at, watch) = Default::default();
        let name = name.to_owned();
        Self { id, environment_id, kind, parent_id, name, archived, schedule, judged_until, history_arrived_at, watch }
    }

    pub fn root_id(&self) -> AssetId {
        self.parent_id.unwrap_or(self.id)
    }
}

const IS_CONNECTION: &str = "kind = 'connection' AND parent_id IS NULL";

/// A stretch of the connections in order of name.
#[derive(Debug, Clone, Default)]
pub struct ConnectionFilter {
    pub archived: bool,
    pub name_contains: Option<String>,
    pub after_name: Option<String>,
    pub labels: LabelFilter,
}

/// Ignores case. SQLite's own LOWER knows only ASCII, and PostgreSQL's depends on the database's locale.
pub(crate) fn containing(named: Vec<(AssetId, String)>, wanted: &str) -> impl Iterator<Item = AssetId> {
    let wanted = wanted.trim().to_lowercase();
    named.into_iter().filter(move |(_, name)| name.to_lowercase().contains(&wanted)).map(|(id, _)| id)
}

impl Db {
    pub async fn connections(
        &mut self,
        environment: EnvironmentId,
        filter: &ConnectionFilter,
        limit: usize,
    ) -> Result<Vec<Asset>> {
        let in_order = || {
            Conditions::default()
                .and(IS_CONNECTION, params![])
                .and("environment_id = ? AND archived = ?", params![environment, filter.archived])
                .and_some("name > ?", filter.after_name.as_ref())
        };
        let mut conditions = in_order();
        if filter.name_contains.is_some() || !filter.labels.is_empty() {
            let sql = format!("SELECT id, name FROM assets {} ORDER BY name", conditions.sql());
            let (named, labels) = (self.all(&sql, conditions.params).await?, self.asset_labels(environment).await?);
            let found: Vec<_> = containing(named, filter.name_contains.as_deref().unwrap_or_default())
                .filter(|id| filter.labels.admits(labels.get(id).unwrap_or(&Default::default())))
                .take(limit)
                .collect();
            if found.is_empty() {
                return Ok(Vec::new());
            }
            conditions = in_order().and_in("id", &found);
        }
        let rest = format!("{} ORDER BY name LIMIT {limit}", conditions.sql());
        self.select("assets", &rest, conditions.params).await
    }

    pub async fn connection_names(&mut self, environment: EnvironmentId) -> Result<Vec<(AssetId, String)>> {
        let sql = format!(
            "SELECT id, name FROM assets WHERE environment_id = $1 AND {IS_CONNECTION} AND NOT archived ORDER BY name"
        );
        self.all(&sql, params![environment]).await
    }

    pub async fn asset(&mut self, environment: EnvironmentId, id: AssetId) -> Result<Option<Asset>> {
        self.find("assets", "WHERE environment_id = $1 AND id = $2", params![environment, id]).await
    }

    pub async fn connection_named(&mut self, environment: EnvironmentId, name: &str) -> Result<Option<Asset>> {
        Ok(self.connections_named(environment, &[name]).await?.pop())
    }

    /// A connection, or else a table.
    pub async fn root_named(&mut self, environment: EnvironmentId, name: &str) -> Result<Option<Asset>> {
        let rest = "WHERE environment_id = $1 AND kind IN ('connection', 'table') AND name = $2 AND parent_id IS NULL
                    ORDER BY kind";
        self.find("assets", rest, params![environment, name]).await
    }

    /// These roots, of which there must be some, and their children.
    pub async fn assets_under(&mut self, roots: &[AssetId]) -> Result<Vec<Asset>> {
        let mut found = Vec::new();
        for column in ["id", "parent_id"] {
            let conditions = Conditions::default().and_in(column, roots);
            found.extend(self.select("assets", &conditions.sql(), conditions.params).await?);
        }
        Ok(found)
    }

    /// Each stream that is not archived, with its connection's name and its own.
    pub async fn stream_names(&mut self, environment: EnvironmentId) -> Result<Vec<(AssetId, String, String)>> {
        let sql = "SELECT s.id, c.name, s.name FROM assets c JOIN assets s ON s.parent_id = c.id
                   WHERE c.environment_id = $1 AND c.kind = 'connection' AND c.parent_id IS NULL
                   AND s.kind = 'stream' AND NOT c.archived AND NOT s.archived ORDER BY c.name, s.name";
        self.all(sql, params![environment]).await
    }

    pub async fn connections_named(&mut self, environment: EnvironmentId, names: &[&str]) -> Result<Vec<Asset>> {
        let conditions = Conditions::default()
            .and(IS_CONNECTION, params![])
            .and("environment_id = ?", params![environment])
            .and_in("name", names);
        self.select("assets", &conditions.sql(), conditions.params).await
    }

    /// Each connection's in order of name.
    pub async fn streams(&mut self, connections: &[AssetId]) -> Result<Vec<Asset>> {
        let conditions = Conditions::default().and_in("parent_id", connections).and("kind = 'stream'", params![]);
        self.select("assets", &format!("{} ORDER BY parent_id, name", conditions.sql()), conditions.params).await
    }

    pub async fn tests_of(&mut self, connection: AssetId) -> Result<Vec<Asset>> {
        self.select("assets", "WHERE parent_id = $1 AND kind = 'test'", params![connection]).await
    }

    /// The names of the streams, and of the tables that are watched or that custom monitors measure.
    pub async fn table_names(&mut self, environment: EnvironmentId) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT s.name FROM assets c JOIN assets s ON s.parent_id = c.id
                   WHERE c.environment_id = $1 AND c.kind = 'connection' AND c.parent_id IS NULL";
        let mut names: Vec<String> = self.all(sql, params![environment]).await?;
        let definitions = self.definitions(environment).await?;
        names.extend(definitions.iter().filter_map(|(_, definition)| definition.subject.table().map(str::to_owned)));
        names.extend(self.watched_tables(environment).await?.into_iter().map(|table| table.name));
        Ok(names)
    }

    pub async fn add_asset(
        &mut self,
        environment_id: EnvironmentId,
        kind: AssetKind,
        parent_id: Option<AssetId>,
        name: &str,
    ) -> Result<Asset> {
        self.is_map_stale |= matches!(kind, AssetKind::Connection | AssetKind::Stream | AssetKind::Table);
        let new = Asset::new(environment_id, kind, parent_id, name);
        Ok(Asset { id: self.insert("assets", &new).await?, ..new })
    }

    /// Returns them in any order.
    pub async fn add_streams(&mut self, connection: &Asset, names: &[&str]) -> Result<Vec<Asset>> {
        self.is_map_stale |= !names.is_empty();
        let new = |name: &&str| Asset::new(connection.environment_id, AssetKind::Stream, Some(connection.id), name);
        self.insert_new("assets", &Vec::from_iter(names.iter().map(new))).await
    }

    pub async fn save_assets(&mut self, assets: &[Asset]) -> Result<()> {
        self.stale.extend(assets.iter().map(Asset::root_id));
        self.write_assets(assets).await
    }

    /// Of all that can change, only being archived bears on a standing.
    pub async fn save_changed_assets(&mut self, changed: Vec<Changed<Asset>>) -> Result<()> {
        let moved = changed.iter().filter(|each| each.before.archived != each.after.archived);
        self.stale.extend(moved.map(|each| each.after.root_id()));
        self.write_assets(&Vec::from_iter(changed.into_iter().map(|each| each.after))).await
    }

    async fn write_assets(&mut self, assets: &[Asset]) -> Result<()> {
        let upsert = "ON CONFLICT (id) DO UPDATE SET archived = excluded.archived, schedule = excluded.schedule,
            judged_until = excluded.judged_until, history_arrived_at = excluded.history_arrived_at, watch = excluded.watch";
        self.insert_all("assets", assets, upsert).await
    }
}
