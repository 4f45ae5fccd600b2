//! PostgreSQL: a bounded set of connections to each warehouse, kept only while it has queries.

mod address;
mod connection;
mod own;
mod tls;
mod transaction;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, oneshot};
use tokio::time::{sleep, timeout};

use self::address::Address;
use self::connection::{Connection, blame};
use self::own::{Identity, OwnDatabase};
use crate::table::{Task, TextTable};
use crate::{Error, Sandbox, Target};

const MOST_CONNECTIONS: usize = 16;
/// Connecting may take as long as a query, within these bounds.
const SHORTEST_CONNECT: Duration = Duration::from_secs(5);
const LONGEST_CONNECT: Duration = Duration::from_secs(10);
/// For the server to act on its own timeout, before its process is ended.
const GRACE: Duration = Duration::from_millis(250);
/// A server that takes longer over what costs it nothing has stopped answering.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long connections wait for another query.
const LINGER: Duration = Duration::from_millis(100);

pub struct Postgres {
    sandbox: Arc<Sandbox>,
    own: Option<Arc<OwnDatabase>>,
    servers: Mutex<HashMap<String, Weak<Server>>>,
}

struct Server {
    address: Arc<Address>,
    own: Option<Arc<OwnDatabase>>,
    turns: Semaphore,
    idle: Mutex<Vec<Connection>>,
    /// Answers the queries that were waiting then, instead of a slow try for each.
    last_failure: Mutex<Option<(Instant, Error)>>,
}

impl Postgres {
    pub fn new(sandbox: Arc<Sandbox>) -> Self {
        let own = sandbox.own_database.as_deref().and_then(OwnDatabase::at).map(Arc::new);
        Self { sandbox, own, servers: Mutex::default() }
    }

    pub fn admitted(&self, url: &str) -> Result<Address, Error> {
        let address = Address::parse(url)?;
        address.tls.files().try_for_each(|file| self.sandbox.admitted(file).map(drop))?;
        match &self.own {
            Some(own) if own.is_at(&address) => Err(Error::own_data()),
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
                let _ = timeout(PATIENCE, futures::future::join_all(idle.into_iter().map(Connection::close))).await;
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
            address: Arc::new(self.admitted(url)?),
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
        let begun = timeout(limit.clamp(SHORTEST_CONNECT, LONGEST_CONNECT), self.begin(zone, limit)).await;
        let (connection, backend) = (begun.unwrap_or_else(|_| Err(self.address.unreachable("it does not answer"))))
            .map_err(|error| self.noted(error))?;

        let began = Instant::now();
        let result = {
            let read = transaction::read(&connection.client, task);
            tokio::pin!(read);
            tokio::select! {
                result = &mut read => result,
                () = &mut gone => {
                    terminate(self.address.clone(), backend).await;
                    return Ok(None);
                }
                () = sleep(limit.saturating_add(GRACE)) => {
                    tokio::spawn(terminate(self.address.clone(), backend));
                    return Err(match timeout(PATIENCE, read).await {
                        Ok(_) => Error::timed_out(limit),
                        Err(_) => self.noted(self.address.unreachable("it stopped answering during a query")),
                    });
                }
            }
        };
        let is_late = began.elapsed() >= limit;
        match timeout(PATIENCE, connection.client.batch_execute("ROLLBACK")).await {
            Ok(Ok(())) => locked(&self.idle).push(connection),
            Ok(Err(_)) => {}
            Err(_) => drop(tokio::spawn(terminate(self.address.clone(), backend))),
        }
        result.map(Some).map_err(|error| match blame(&self.address, &error) {
            Error::Failed(_) if is_late => Error::timed_out(limit),
            error => error,
        })
    }

    fn noted(&self, error: Error) -> Error {
        if matches!(error, Error::Unreachable(_)) {
            *locked(&self.last_failure) = Some((Instant::now(), error.clone()));
        }
        error
    }

    /// A connection in a read-only transaction, and its process on the server.
    async fn begin(&self, zone: &str, limit: Duration) -> Result<(Connection, i32), Error> {
        let idle = locked(&self.idle).pop();
        if let Some(connection) = idle
            && let Ok(backend) = transaction::begin(&connection.client, zone, limit).await
        {
            return Ok((connection, backend));
        }
        let blamed = |error| blame(&self.address, &error);
        let connection = Connection::open(&self.address).await?;
        if let Some(own) = &self.own {
            own.refuse(&Identity::of(&connection.client).await.map_err(blamed)?).await?;
        }
        let backend = transaction::begin(&connection.client, zone, limit).await.map_err(blamed)?;
        Ok((connection, backend))
    }
}

/// A function can catch a cancel, but not this.
async fn terminate(address: Arc<Address>, backend: i32) {
    let attempt = async {
        if let Ok(connection) = Connection::open(&address).await {
            let _ = connection.client.batch_execute(&format!("SELECT pg_terminate_backend({backend})")).await;
            connection.close().await;
        }
    };
    let _ = timeout(LONGEST_CONNECT, attempt).await;
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
