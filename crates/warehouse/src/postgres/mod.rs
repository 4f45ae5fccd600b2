//! PostgreSQL: a bounded set of connections to each warehouse, kept only while it has queries.

mod address;
mod transaction;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, Row};
use tokio::sync::{OnceCell, Semaphore, oneshot};
use tokio::time::{sleep, timeout};

use self::address::{Address, same_database};
use self::transaction::cause;
use crate::table::{Task, TextTable};
use crate::{Error, Sandbox, Target};

const MOST_CONNECTIONS: usize = 16;
const LONGEST_CONNECT: Duration = Duration::from_secs(10);
/// For the server to act on its own timeout, before its process is ended.
const GRACE: Duration = Duration::from_secs(1);
/// How long connections wait for another query.
const LINGER: Duration = Duration::from_millis(100);

pub struct Postgres {
    sandbox: Arc<Sandbox>,
    own: Option<Arc<OwnDatabase>>,
    servers: Mutex<HashMap<String, Weak<Server>>>,
}

struct OwnDatabase {
    options: PgConnectOptions,
    name: OnceCell<String>,
}

struct Server {
    address: Address,
    own: Option<Arc<OwnDatabase>>,
    turns: Semaphore,
    idle: Mutex<Vec<PgConnection>>,
    /// Answers the queries that were waiting then, instead of a slow try for each.
    last_failure: Mutex<Option<(Instant, Error)>>,
}

/// What tells a database from others, whatever name its server is reached by.
struct Identity {
    name: String,
    oid: String,
    server_start: String,
    is_standby: bool,
}

impl Postgres {
    pub fn new(sandbox: Arc<Sandbox>) -> Self {
        let options = sandbox.own_database.as_ref().and_then(|url| url.parse().ok());
        let own = options.map(|options| Arc::new(OwnDatabase { options, name: OnceCell::new() }));
        Self { sandbox, own, servers: Mutex::default() }
    }

    pub fn admitted(&self, url: &str) -> Result<Address, Error> {
        let address = Address::parse(url)?;
        address.files.iter().try_for_each(|file| self.sandbox.admitted(file).map(drop))?;
        match &self.own {
            Some(own) if same_database(&own.options, &address.options) => Err(Error::own_data()),
            _ => Ok(address),
        }
    }

    pub async fn run(&self, url: &str, target: &Target, task: Task) -> Result<TextTable, Error> {
        let (zone, limit) = (target.zone_name()?.to_owned(), target.time_limit);
        transaction::refuse_forbidden(&task)?;
        let server = self.server(url)?;
        let (mut answer, answered) = oneshot::channel();
        // A task of its own, which is still there to cancel the query when the caller has gone.
        tokio::spawn(async move {
            if let Some(result) = server.run(&task, &zone, limit, answer.closed()).await.transpose() {
                let _ = answer.send(result);
            }
            sleep(LINGER).await;
            if let Some(server) = Arc::into_inner(server) {
                let idle = std::mem::take(&mut *locked(&server.idle));
                let _ = timeout(GRACE, futures::future::join_all(idle.into_iter().map(Connection::close))).await;
            }
        });
        answered.await.unwrap_or_else(|_| Err(Error::Unreachable("Tidemark is stopping".into())))
    }

    fn server(&self, url: &str) -> Result<Arc<Server>, Error> {
        let mut servers = locked(&self.servers);
        if let Some(server) = servers.get(url).and_then(Weak::upgrade) {
            return Ok(server);
        }
        servers.retain(|_, server| server.strong_count() > 0);
        let server = Arc::new(Server {
            address: self.admitted(url)?,
            own: self.own.clone(),
            turns: Semaphore::new(MOST_CONNECTIONS),
            idle: Mutex::default(),
            last_failure: Mutex::default(),
        });
        servers.insert(url.to_owned(), Arc::downgrade(&server));
        Ok(server)
    }
}

impl Server {
    /// `None` if the caller has `gone`.
    async fn run(
        &self,
        task: &Task,
        zone: &str,
        limit: Duration,
        gone: impl Future<Output = ()>,
    ) -> Result<Option<TextTable>, Error> {
        let arrived = Instant::now();
        tokio::pin!(gone);
        let _turn = tokio::select! {
            biased;
            () = &mut gone => return Ok(None),
            turn = self.turns.acquire() => turn,
        };
        if let Some((_, error)) = locked(&self.last_failure).as_ref().filter(|(at, _)| *at > arrived) {
            return Err(error.clone());
        }
        let (mut connection, backend) = timeout(LONGEST_CONNECT, self.begin(zone, limit))
            .await
            .unwrap_or_else(|_| Err(self.address.unreachable("it does not answer")))
            .inspect_err(|error| {
                if matches!(error, Error::Unreachable(_)) {
                    *locked(&self.last_failure) = Some((Instant::now(), error.clone()));
                }
            })?;

        let began = Instant::now();
        let ended = tokio::select! {
            result = transaction::read(&mut connection, task) => Ok(result),
            () = sleep(limit.saturating_add(GRACE)) => Err(Err(Error::timed_out(limit))),
            () = &mut gone => Err(Ok(None)),
        };
        let result = match ended {
            Ok(result) => result,
            Err(outcome) => {
                let _ = timeout(LONGEST_CONNECT, self.terminate(backend)).await;
                return outcome;
            }
        };
        let is_late = began.elapsed() >= limit;
        match timeout(GRACE, sqlx::raw_sql("ROLLBACK").execute(&mut connection)).await {
            Ok(Ok(_)) => locked(&self.idle).push(connection),
            _ => drop(timeout(LONGEST_CONNECT, self.terminate(backend)).await),
        }
        result.map(Some).map_err(|error| match error {
            sqlx::Error::Database(_) if is_late => Error::timed_out(limit),
            sqlx::Error::Io(_) | sqlx::Error::Tls(_) => self.address.unreachable(&cause(&error)),
            _ => Error::Failed(cause(&error)),
        })
    }

    /// A connection in a read-only transaction, and its process on the server.
    async fn begin(&self, zone: &str, limit: Duration) -> Result<(PgConnection, i32), Error> {
        let idle = locked(&self.idle).pop();
        if let Some(mut connection) = idle
            && let Ok(backend) = transaction::begin(&mut connection, zone, limit).await
        {
            return Ok((connection, backend));
        }
        let unreachable = |error| self.address.unreachable(&cause(&error));
        let mut connection = self.address.options.connect().await.map_err(unreachable)?;
        if let Some(own) = &self.own {
            own.refuse(&Identity::of(&mut connection).await.map_err(unreachable)?).await?;
        }
        let backend = transaction::begin(&mut connection, zone, limit).await;
        Ok((connection, backend.map_err(|error| Error::Failed(cause(&error)))?))
    }

    /// A function can catch a cancel, but not this.
    async fn terminate(&self, backend: i32) -> sqlx::Result<()> {
        let mut connection = self.address.options.connect().await?;
        sqlx::raw_sql(AssertSqlSafe(format!("SELECT pg_terminate_backend({backend})")))
            .execute(&mut connection)
            .await?;
        connection.close().await
    }
}

impl OwnDatabase {
    async fn refuse(&self, other: &Identity) -> Result<(), Error> {
        let name = self.name.get_or_try_init(|| async { self.identity().await.map(|own| own.name) }).await?;
        if *name != other.name {
            return Ok(());
        }
        let own = self.identity().await?;
        let is_own = own.oid == other.oid && (other.is_standby || own.server_start == other.server_start);
        if is_own { Err(Error::own_data()) } else { Ok(()) }
    }

    async fn identity(&self) -> Result<Identity, Error> {
        let ask = async {
            let mut connection = self.options.connect().await?;
            let identity = Identity::of(&mut connection).await?;
            connection.close().await.map(|()| identity)
        };
        ask.await.map_err(|_| Error::Unreachable("Tidemark's own database does not answer".into()))
    }
}

impl Identity {
    async fn of(connection: &mut PgConnection) -> sqlx::Result<Self> {
        let sql = "SELECT datname::text, oid::text, extract(epoch FROM pg_catalog.pg_postmaster_start_time())::text,
                     pg_catalog.pg_is_in_recovery()
                   FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()";
        let row = sqlx::raw_sql(sql).fetch_one(connection).await?;
        Ok(Self {
            name: row.try_get(0)?,
            oid: row.try_get(1)?,
            server_start: row.try_get(2)?,
            is_standby: row.try_get(3)?,
        })
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
