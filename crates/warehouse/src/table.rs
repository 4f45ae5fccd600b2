//! What a warehouse is asked, and what it gives.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

use crate::Error;

/// In characters. Warehouses are asked for one more, so that a cut shows.
pub(crate) const LONGEST_CELL: usize = 10_000;
pub(crate) const MOST_ROWS: usize = 100_000;
const MOST_BYTES: usize = 16 << 20;
const AS_SECONDS: &str = "which is a time or an interval, not a number. For seconds, write extract(epoch FROM …), \
                          as in extract(epoch FROM {{now}} - max(created_at))";

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Table {
    /// Name and type. No two names are the same.
    pub columns: Vec<(String, String)>,
    pub rows: Vec<Vec<Cell>>,
    /// Whether the query has more rows than these.
    pub truncated: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Cell {
    Null,
    Bool(bool),
    /// With the warehouse's exact digits.
    Number(f64, String),
    /// A date, a time or an interval.
    Time(String),
    Text(String),
}

/// Names are as they must be written in SQL, with quotes where those are needed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct CatalogTable {
    pub name: String,
    /// Name and type.
    pub columns: Vec<(String, String)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Task {
    Query {
        sql: String,
        most_rows: usize,
    },
    /// Gives rows of table, column and type.
    Catalog,
}

/// A result in the warehouse's own spelling.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct TextTable {
    pub columns: Vec<(String, String)>,
    pub rows: Vec<Vec<Option<String>>>,
    truncated: bool,
    bytes: usize,
}

impl TextTable {
    /// Adds the row if there is room for it.
    pub fn push(&mut self, row: Vec<Option<String>>, most_rows: usize) -> bool {
        self.truncated = self.rows.len() >= most_rows || self.bytes >= MOST_BYTES;
        if !self.truncated {
            self.bytes +=
                row.iter().map(|text| size_of::<Cell>() + text.as_ref().map_or(0, String::len)).sum::<usize>();
            self.rows.push(row);
        }
        !self.truncated
    }

    /// Reads rows of table, column and type. A table whose columns are unknown has one row, with NULLs.
    pub fn into_catalog(self) -> Vec<CatalogTable> {
        self.rows
            .chunk_by(|one, next| one.first() == next.first())
            .filter_map(|rows| {
                let column = |row: &Vec<Option<String>>| row.get(1)?.clone().zip(row.get(2)?.clone());
                Some(CatalogTable {
                    name: rows[0].first()?.clone()?,
                    columns: rows.iter().filter_map(column).collect(),
                })
            })
            .collect()
    }
}

impl From<TextTable> for Table {
    fn from(TextTable { columns, rows, truncated, .. }: TextTable) -> Self {
        let cells =
            |row: Vec<_>| row.into_iter().zip(&columns).map(|(text, (_, kind))| Cell::read(text, kind)).collect();
        Self { rows: rows.into_iter().map(cells).collect(), columns: told_apart(columns), truncated }
    }
}

/// A second `count` becomes `count_1`, as DuckDB has it, so that each column can be asked for by name.
fn told_apart(mut columns: Vec<(String, String)>) -> Vec<(String, String)> {
    let mut taken: HashSet<String> = columns.iter().map(|(name, _)| name.clone()).collect();
    let mut seen = HashSet::new();
    for (name, _) in &mut columns {
        if !seen.insert(name.clone()) {
            let free = (1..).map(|number| format!("{name}_{number}")).find(|free| taken.insert(free.clone()));
            *name = free.unwrap_or_default();
        }
    }
    columns
}

impl Table {
    /// Whether a monitor could read that column: by its first value, or if it has none by its type.
    pub fn holds_numbers(&self, column: usize) -> bool {
        match self.rows.iter().filter_map(|row| row.get(column)).find(|cell| **cell != Cell::Null) {
            Some(cell) => matches!(cell, Cell::Number(..)) || cell.value("").is_ok(),
            None => {
                self.columns.get(column).is_some_and(|(_, kind)| matches!(Kind::of(kind), Kind::Bool | Kind::Number))
            }
        }
    }

    /// That column of the first row.
    pub(crate) fn value(&self, column: &str) -> Result<Option<f64>, Error> {
        let names: Vec<&str> = self.columns.iter().map(|(name, _)| name.as_str()).collect();
        let position = (names.iter().position(|name| *name == column))
            .or_else(|| names.iter().position(|name| name.eq_ignore_ascii_case(column)))
            .ok_or_else(|| {
                Error::Failed(format!("the query has no column \"{column}\"; its columns are: {}", names.join(", ")))
            })?;
        let cell = self.rows.first().and_then(|row| row.get(position));
        cell.map_or(Ok(None), |cell| cell.value(&format!("column \"{column}\"")))
    }
}

enum Kind {
    Bool,
    Number,
    Time,
    Other,
}

impl Kind {
    fn of(type_name: &str) -> Self {
        match type_name.split('(').next().unwrap_or(type_name).to_ascii_lowercase().as_str() {
            _ if type_name.ends_with(']') => Self::Other,
            "boolean" => Self::Bool,
            "tinyint" | "smallint" | "integer" | "bigint" | "hugeint" | "utinyint" | "usmallint" | "uinteger"
            | "ubigint" | "uhugeint" | "bignum" | "float" | "double" | "decimal" | "real" | "double precision"
            | "numeric" | "money" => Self::Number,
            name if matches!(name.split([' ', '_']).next(), Some("date" | "time" | "timestamp" | "interval")) => {
                Self::Time
            }
            _ => Self::Other,
        }
    }
}

impl Cell {
    fn read(text: Option<String>, kind: &str) -> Self {
        let Some(mut text) = text else { return Self::Null };
        if let Some((end, _)) = text.char_indices().nth(LONGEST_CELL) {
            text.replace_range(end.., "…");
        }
        match (Kind::of(kind), text.parse()) {
            (Kind::Bool, _) if matches!(text.as_str(), "true" | "false") => Self::Bool(text == "true"),
            (Kind::Number, Ok(number)) => Self::Number(number, text),
            (Kind::Time, Err(_)) => Self::Time(text),
            _ => Self::Text(text),
        }
    }

    /// The cell as a monitor's value. `origin` names it in the error.
    pub(crate) fn value(&self, origin: &str) -> Result<Option<f64>, Error> {
        let (number, text) = match self {
            Self::Null => return Ok(None),
            Self::Bool(truth) => return Ok(Some(f64::from(*truth))),
            Self::Number(number, text) => (Some(*number), text),
            Self::Time(text) => return Err(Error::Failed(format!("{origin} gave \"{text:.80}\", {AS_SECONDS}"))),
            Self::Text(text) => (text.trim().parse().ok(), text),
        };
        let fault = match number {
            Some(number) if number.is_finite() => return Ok(Some(number)),
            Some(_) => "a finite number",
            None => "a number",
        };
        Err(Error::Failed(format!("{origin} gave \"{text:.80}\", which is not {fault}")))
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => formatter.pad("NULL"),
            Self::Bool(truth) => truth.fmt(formatter),
            Self::Number(_, text) | Self::Time(text) | Self::Text(text) => formatter.pad(text),
        }
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Bool(truth) => serializer.serialize_bool(*truth),
            Self::Number(number, text) if number.is_finite() => match text.parse() {
                Ok(whole) => serializer.serialize_i64(whole),
                Err(_) => serializer.serialize_f64(*number),
            },
            // JSON has no NaN or infinity.
            Self::Number(_, text) | Self::Time(text) | Self::Text(text) => serializer.serialize_str(text),
        }
    }
}
