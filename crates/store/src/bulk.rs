//! Statements that take many rows at once.

use crate::{
    Db, Result,
    record::{FromRow, Record, Value},
};

/// Few lengths make few statements, and each of those is prepared only once. All are well under the limit on parameters.
const SQLITE_ROWS: [usize; 5] = [200, 50, 10, 3, 1];
const POSTGRES_ROWS: usize = 5000;

/// A record as it was read, and as it is to be stored.
#[derive(Debug)]
pub struct Changed<T> {
    pub before: T,
    pub after: T,
}

impl Db {
    /// Inserts whole records, ids included; `rest` follows the values.
    pub(crate) async fn insert_all<T: Record>(&mut self, table: &str, records: &[T], rest: &str) -> Result<()> {
        let head = format!("INSERT INTO {table} ({})", T::FIELDS.join(", "));
        self.with_rows(&head, records, T::values, rest).await
    }

    /// Inserts records whose first field is an id that the database gives, and returns them in any order.
    pub(crate) async fn insert_new<T: Record>(&mut self, table: &str, records: &[T]) -> Result<Vec<T>> {
        let head = format!("INSERT INTO {table} ({})", T::FIELDS[1..].join(", "));
        let rest = format!("RETURNING {}", T::FIELDS.join(", "));
        self.with_rows_giving(&head, records, |record| record.values().split_off(1), &rest).await
    }

    /// Runs `head ROWS rest` as often as it takes to pass all the rows.
    pub(crate) async fn with_rows<T>(
        &mut self,
        head: &str,
        rows: &[T],
        values: fn(&T) -> Vec<Value>,
        rest: &str,
    ) -> Result<()> {
        self.with_rows_giving::<T, i64>(head, rows, values, rest).await.map(drop)
    }

    /// Like [`Self::with_rows`], with what the statement returns.
    pub(crate) async fn with_rows_giving<T, Given: FromRow>(
        &mut self,
        head: &str,
        mut rows: &[T],
        values: fn(&T) -> Vec<Value>,
        rest: &str,
    ) -> Result<Vec<Given>> {
        let mut given = Vec::new();
        while !rows.is_empty() {
            let count = match self.is_postgres() {
                true => rows.len().min(POSTGRES_ROWS),
                false => SQLITE_ROWS.into_iter().find(|count| *count <= rows.len()).unwrap_or(1),
            };
            let some = Vec::from_iter(rows[..count].iter().map(values));
            let (source, params) = if self.is_postgres() { as_arrays(some) } else { as_tuples(some) };
            given.extend(self.all(&format!("{head} {source} {rest}"), params).await?);
            rows = &rows[count..];
        }
        Ok(given)
    }
}

/// With `?`, because SQLite finds each numbered parameter by searching all of them.
fn as_tuples(rows: Vec<Vec<Value>>) -> (String, Vec<Value>) {
    let tuple = format!("({})", vec!["?"; rows[0].len()].join(","));
    (format!("VALUES {}", vec![tuple.as_str(); rows.len()].join(",")), rows.into_iter().flatten().collect())
}

/// An array for each column, so that PostgreSQL has one small statement for any number of rows.
fn as_arrays(rows: Vec<Vec<Value>>) -> (String, Vec<Value>) {
    let mut columns = Vec::from_iter(rows[0].iter().map(|_| Vec::with_capacity(rows.len())));
    for row in rows {
        columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
    }
    let arrays = Vec::from_iter((1..=columns.len()).map(|number| format!("unnest(${number})")));
    (format!("SELECT {}", arrays.join(", ")), columns.into_iter().map(Value::Array).collect())
}
