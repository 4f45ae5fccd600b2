//! Runs statements on either database, inside a transaction or not.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt};
use sqlx::{
    AssertSqlSafe, PgPool, Postgres, Sqlite, SqlitePool, Transaction, postgres::PgArguments, query::Query,
    sqlite::SqliteArguments,
};

use crate::{
    AssetId, Error, Result,
    record::{FromRow, Param, Record, Row, Value},
    spin::spinning,
};

/// Where queries go. One from [`Store::write`](crate::Store::write) is a transaction, undone unless committed.
pub struct Db {
    handle: Handle,
    /// The roots whose standings the commit must work out again.
    pub(crate) stale: BTreeSet<AssetId>,
    /// It has changed which tables, streams or connections there are, or their labels or lineage.
    pub is_map_stale: bool,
}

pub(crate) enum Handle {
    Sqlite(SqlitePool),
    Postgres(PgPool),
    SqliteTransaction(Transaction<'static, Sqlite>),
    PostgresTransaction(Transaction<'static, Postgres>),
}

pub(crate) const IDS_PER_QUERY: usize = 100;

macro_rules! bound {
    ($sql:expr, $params:expr, $bind_array:expr) => {
        // Statements are put together from this crate's own text alone; values are always bound.
        $params.into_iter().fold(sqlx::query(AssertSqlSafe($sql)), |query, param| match param {
            Value::Int(value) => query.bind(value),
            Value::Float(value) => query.bind(value),
            Value::Bool(value) => query.bind(value),
            Value::Text(value) => query.bind(value),
            Value::Bytes(value) => query.bind(value),
            Value::Array(values) => $bind_array(query, values),
        })
    };
}

fn on_sqlite(sql: &str, params: Vec<Value>) -> Query<'_, Sqlite, SqliteArguments> {
    bound!(sql, params, |_, _| unreachable!("SQLite is given rows, not arrays"))
}

fn on_postgres(sql: &str, params: Vec<Value>) -> Query<'_, Postgres, PgArguments> {
    bound!(sql, params, bind_array)
}

fn bind_array(query: Query<'_, Postgres, PgArguments>, values: Vec<Value>) -> Query<'_, Postgres, PgArguments> {
    macro_rules! each {
        ($variant:ident) => {
            query.bind(Vec::from_iter(values.into_iter().map(|value| match value {
                Value::$variant(value) => value,
                _ => unreachable!("a column has one type"),
            })))
        };
    }
    match values.first() {
        Some(Value::Float(_)) => each!(Float),
        Some(Value::Bool(_)) => each!(Bool),
        Some(Value::Text(_)) => each!(Text),
        Some(Value::Bytes(_)) => each!(Bytes),
        _ => each!(Int),
    }
}

impl Db {
    pub(crate) fn new(handle: Handle) -> Self {
        Self { handle, stale: BTreeSet::new(), is_map_stale: false }
    }

    pub(crate) fn is_postgres(&self) -> bool {
        matches!(self.handle, Handle::Postgres(_) | Handle::PostgresTransaction(_))
    }

    #[crate::boxed]
    pub async fn commit(mut self) -> Result<()> {
        self.refresh_standings().await?;
        match self.handle {
            Handle::SqliteTransaction(transaction) => transaction.commit().await?,
            Handle::PostgresTransaction(transaction) => transaction.commit().await?,
            Handle::Sqlite(_) | Handle::Postgres(_) => {}
        }
        Ok(())
    }

    /// Keeps out other transactions that lock the same name, as SQLite's one writer does anyway.
    pub async fn lock(&mut self, name: &str) -> Result<()> {
        match self.handle {
            Handle::PostgresTransaction(_) => {
                self.execute("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", params![name]).await
            }
            _ => Ok(()),
        }
    }

    /// Returns the number of rows changed.
    #[crate::boxed]
    pub(crate) async fn run(&mut self, sql: &str, params: Vec<Value>) -> Result<u64> {
        Ok(match &mut self.handle {
            Handle::Sqlite(pool) => on_sqlite(sql, params).execute(&*pool).await?.rows_affected(),
            Handle::Postgres(pool) => on_postgres(sql, params).execute(&*pool).await?.rows_affected(),
            Handle::SqliteTransaction(open) => {
                spinning(on_sqlite(sql, params).execute(&mut **open)).await?.rows_affected()
            }
            Handle::PostgresTransaction(open) => on_postgres(sql, params).execute(&mut **open).await?.rows_affected(),
        })
    }

    pub(crate) async fn execute(&mut self, sql: &str, params: Vec<Value>) -> Result<()> {
        self.run(sql, params).await.map(drop)
    }

    /// Reads each row while the database works on the next.
    #[crate::boxed]
    async fn each_row(&mut self, sql: &str, params: Vec<Value>, read: &mut (dyn FnMut(Row) + Send)) -> Result<()> {
        let spins = matches!(self.handle, Handle::SqliteTransaction(_));
        let mut rows = match &mut self.handle {
            Handle::Sqlite(pool) => on_sqlite(sql, params).fetch(&*pool).map_ok(Row::Sqlite).left_stream(),
            Handle::Postgres(pool) => on_postgres(sql, params).fetch(&*pool).map_ok(Row::Postgres).right_stream(),
            Handle::SqliteTransaction(open) => {
                on_sqlite(sql, params).fetch(&mut **open).map_ok(Row::Sqlite).left_stream()
            }
            Handle::PostgresTransaction(open) => {
                on_postgres(sql, params).fetch(&mut **open).map_ok(Row::Postgres).right_stream()
            }
        };
        while let Some(row) = if spins { spinning(rows.try_next()).await? } else { rows.try_next().await? } {
            read(row);
        }
        Ok(())
    }

    pub(crate) async fn all<T: FromRow>(&mut self, sql: &str, params: Vec<Value>) -> Result<Vec<T>> {
        let (mut all, mut failure) = (Vec::new(), None);
        let mut read = |row| match T::from_row(&row, &mut 0) {
            Ok(found) => all.push(found),
            Err(error) => failure = Some(error),
        };
        self.each_row(sql, params, &mut read).await?;
        failure.map_or(Ok(all), Err)
    }

    pub(crate) async fn first<T: FromRow>(&mut self, sql: &str, params: Vec<Value>) -> Result<Option<T>> {
        Ok(self.all(sql, params).await?.into_iter().next())
    }

    pub(crate) async fn one<T: FromRow>(&mut self, sql: &str, params: Vec<Value>) -> Result<T> {
        self.first(sql, params).await?.ok_or_else(|| Error::unreadable("a row is missing"))
    }

    /// Selects records from `table`, which `rest` may call `t`.
    pub(crate) async fn select<T: Record>(&mut self, table: &str, rest: &str, params: Vec<Value>) -> Result<Vec<T>> {
        self.all(&format!("SELECT {} FROM {table} t {rest}", T::columns("t")), params).await
    }

    pub(crate) async fn find<T: Record>(&mut self, table: &str, rest: &str, params: Vec<Value>) -> Result<Option<T>> {
        Ok(self.select(table, rest, params).await?.into_iter().next())
    }

    /// Inserts a record whose first field is an id that the database gives, and returns that id.
    pub(crate) async fn insert<T: Record, Id: FromRow>(&mut self, table: &str, record: &T) -> Result<Id> {
        let fields = &T::FIELDS[1..];
        let numbers = Vec::from_iter((1..=fields.len()).map(|number| format!("${number}")));
        let sql = format!("INSERT INTO {table} ({}) VALUES ({}) RETURNING id", fields.join(", "), numbers.join(", "));
        self.one(&sql, record.values().split_off(1)).await
    }

    /// Writes every field of a record whose first field is its id.
    pub(crate) async fn update<T: Record>(&mut self, table: &str, record: &T) -> Result<()> {
        let fields = T::FIELDS.iter().zip(1..).skip(1).map(|(field, number)| format!("{field} = ${number}"));
        let sql = format!("UPDATE {table} SET {} WHERE id = $1", fields.collect::<Vec<_>>().join(", "));
        self.execute(&sql, record.values()).await
    }
}

/// Reads what `string_agg` joined with commas. Thousands of small things come far faster as one value than as rows.
pub(crate) fn entries<T>(joined: Option<String>, read: impl Fn(&str) -> Option<T>) -> Result<Vec<T>> {
    let entries = joined.iter().flat_map(|joined| joined.split(','));
    entries.map(|entry| read(entry).ok_or_else(|| Error::unreadable(entry))).collect()
}

/// A WHERE clause built from the conditions that apply.
#[derive(Default)]
pub(crate) struct Conditions {
    clauses: Vec<String>,
    pub params: Vec<Value>,
}

impl Conditions {
    /// Adds `clause`, with a parameter for each `?` in it.
    pub fn and(mut self, clause: &str, params: Vec<Value>) -> Self {
        let mut clause = clause.to_owned();
        for param in params {
            self.params.push(param);
            clause = clause.replacen('?', &format!("${}", self.params.len()), 1);
        }
        self.clauses.push(clause);
        self
    }

    pub fn and_some(self, clause: &str, param: Option<impl Param>) -> Self {
        match param {
            Some(param) => self.and(clause, params![param]),
            None => self,
        }
    }

    /// `column` is one of `choices`, of which there must be some.
    pub fn and_in(self, column: &str, choices: &[impl Param]) -> Self {
        let clause = format!("{column} IN ({})", vec!["?"; choices.len()].join(", "));
        self.and(&clause, choices.iter().map(Param::value).collect())
    }

    pub fn sql(&self) -> String {
        format!("WHERE {}", self.clauses.join(" AND "))
    }
}
