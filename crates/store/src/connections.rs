use jiff::Timestamp;
use tidemark_core::{report::Schedule, schema::Watch};

use crate::{ConnectionId, Db, EnvironmentId, Result, StreamId, db::Conditions};

record! {
    pub struct Connection {
        pub id: ConnectionId,
        pub environment_id: EnvironmentId,
        pub name: String,
        pub archived: bool,
        pub schedule: Option<Schedule>,
        /// The newest sync judged. Older ones that arrive now change no state.
        pub judged_until: Option<Timestamp>,
        /// When a report more than a day old last came in.
        pub history_arrived_at: Option<Timestamp>,
    }
}

record! {
    pub struct Stream {
        pub id: StreamId,
        pub connection_id: ConnectionId,
        pub name: String,
        pub archived: bool,
        pub watch: Watch,
    }
}

/// A stretch of the connections in order of name.
#[derive(Debug, Clone, Default)]
pub struct ConnectionFilter {
    pub archived: bool,
    pub name_contains: Option<String>,
    pub after_name: Option<String>,
}

/// Ignores case. SQLite's own LOWER knows only ASCII, and PostgreSQL's depends on the database's locale.
pub(crate) fn containing(named: Vec<(ConnectionId, String)>, wanted: &str) -> impl Iterator<Item = ConnectionId> {
    let wanted = wanted.trim().to_lowercase();
    named.into_iter().filter(move |(_, name)| name.to_lowercase().contains(&wanted)).map(|(id, _)| id)
}

impl Db {
    pub async fn connections(
        &mut self,
        environment: EnvironmentId,
        filter: &ConnectionFilter,
        limit: usize,
    ) -> Result<Vec<Connection>> {
        let in_order = || {
            Conditions::default()
                .and("environment_id = ? AND archived = ?", params![environment, filter.archived])
                .and_some("name > ?", filter.after_name.as_ref())
        };
        let mut conditions = in_order();
        if let Some(wanted) = &filter.name_contains {
            let sql = format!("SELECT id, name FROM connections {} ORDER BY name", conditions.sql());
            let found: Vec<_> = containing(self.all(&sql, conditions.params).await?, wanted).take(limit).collect();
            if found.is_empty() {
                return Ok(Vec::new());
            }
            conditions = in_order().and_in("id", &found);
        }
        let rest = format!("{} ORDER BY name LIMIT {limit}", conditions.sql());
        self.select("connections", &rest, conditions.params).await
    }

    pub async fn connection_names(&mut self, environment: EnvironmentId) -> Result<Vec<(ConnectionId, String)>> {
        let sql = "SELECT id, name FROM connections WHERE environment_id = $1 AND NOT archived ORDER BY name";
        self.all(sql, params![environment]).await
    }

    pub async fn connection(&mut self, environment: EnvironmentId, id: ConnectionId) -> Result<Option<Connection>> {
        self.find("connections", "WHERE environment_id = $1 AND id = $2", params![environment, id]).await
    }

    pub async fn connection_named(&mut self, environment: EnvironmentId, name: &str) -> Result<Option<Connection>> {
        self.find("connections", "WHERE environment_id = $1 AND name = $2", params![environment, name]).await
    }

    pub async fn connections_named(&mut self, environment: EnvironmentId, names: &[&str]) -> Result<Vec<Connection>> {
        let conditions = Conditions::default().and("environment_id = ?", params![environment]).and_in("name", names);
        self.select("connections", &conditions.sql(), conditions.params).await
    }

    pub async fn add_connection(&mut self, connection: &Connection) -> Result<ConnectionId> {
        self.insert("connections", connection).await
    }

    pub async fn save_connections(&mut self, connections: &[Connection]) -> Result<()> {
        self.stale.connections.extend(connections.iter().map(|connection| connection.id));
        let upsert = "ON CONFLICT (id) DO UPDATE SET archived = excluded.archived, schedule = excluded.schedule,
            judged_until = excluded.judged_until, history_arrived_at = excluded.history_arrived_at";
        self.insert_all("connections", connections, upsert).await
    }

    /// In order of name.
    pub async fn streams(&mut self, connection: ConnectionId) -> Result<Vec<Stream>> {
        self.streams_of_connections(&[connection]).await
    }

    pub async fn streams_of_connections(&mut self, connections: &[ConnectionId]) -> Result<Vec<Stream>> {
        let conditions = Conditions::default().and_in("connection_id", connections);
        self.select("streams", &format!("{} ORDER BY connection_id, name", conditions.sql()), conditions.params).await
    }

    pub async fn add_stream(&mut self, stream: &Stream) -> Result<StreamId> {
        self.insert("streams", stream).await
    }

    pub async fn save_streams(&mut self, streams: &[Stream]) -> Result<()> {
        self.stale.connections.extend(streams.iter().map(|stream| stream.connection_id));
        let upsert = "ON CONFLICT (id) DO UPDATE SET archived = excluded.archived, watch = excluded.watch";
        self.insert_all("streams", streams, upsert).await
    }
}
