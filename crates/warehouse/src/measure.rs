//! What a custom monitor measures, and the SQL for it.

use jiff::tz::TimeZone;
use tidemark_core::custom::{AsOf, Window};

use crate::guard::{self, timestamptz, uses_now, with_now};

pub(crate) const NO_AGGREGATE: &str =
    "the expression must be an aggregate that gives one value for all rows, such as count(*) or sum(amount)";

#[derive(Debug, Clone, PartialEq)]
pub enum Measure {
    Query { sql: String, column: String },
    Table { table: String, expression: String, filter: Option<String>, time_column: Option<String>, window: Window },
}

/// A field, and what is wrong with it.
type Fault = (&'static str, String);

/// A measure as of one time, after the guard.
pub(crate) enum Plan<'a> {
    Query { sql: String, column: &'a str },
    Table(Scan),
}

pub(crate) struct Scan {
    pub expression: String,
    /// The FROM and WHERE clauses.
    pub rows: String,
}

impl Measure {
    /// Whether it can be run as of a past time.
    pub fn replayable(&self) -> bool {
        match self {
            Self::Query { sql, .. } => uses_now(sql),
            Self::Table { expression, filter, time_column, .. } => {
                given(time_column).is_some() || uses_now(expression) || given(filter).is_some_and(uses_now)
            }
        }
    }

    /// The SQL as it is shown to people.
    pub fn sql(&self, as_of: AsOf, zone: &TimeZone) -> String {
        match (self, self.plan(as_of, zone, str::to_owned)) {
            (Self::Query { sql, .. }, _) => with_now(sql, as_of.now),
            (_, Ok(Plan::Table(Scan { expression, rows }))) => {
                format!("SELECT {} AS value\n{rows}", &expression[1..expression.len() - 1])
            }
            (Self::Table { table, expression, .. }, _) => format!("SELECT {expression} AS value\nFROM {table}"),
        }
    }

    /// Refuses what is wrong on any warehouse, naming the field.
    pub fn check(&self) -> Result<(), Fault> {
        let any_time = jiff::Timestamp::UNIX_EPOCH;
        self.plan(AsOf { now: any_time, previous: any_time }, &TimeZone::UTC, str::to_owned).map(drop)
    }

    /// Like [`Self::check`], for what its groups would be read with.
    pub fn check_dimension(&self, dimension: &str) -> Result<(), String> {
        match self {
            Self::Query { .. } => guard::query(dimension).map(drop),
            Self::Table { .. } => guard::expression(dimension).map(drop),
        }
    }

    /// `bare` spells a table's name that came without quotes.
    pub(crate) fn plan(&self, as_of: AsOf, zone: &TimeZone, bare: fn(&str) -> String) -> Result<Plan<'_>, Fault> {
        let part = |field, sql: &str| match guard::expression(sql) {
            Ok(sql) => Ok(with_now(&sql, as_of.now)),
            Err(fault) => Err((field, fault)),
        };
        match self {
            Self::Query { column, .. } if column.is_empty() => Err(("column", "choose a column".into())),
            Self::Query { sql, column } => {
                let sql = guard::query(sql).map_err(|fault| ("sql", fault))?;
                Ok(Plan::Query { sql: with_now(&sql, as_of.now), column })
            }
            Self::Table { table, expression, filter, time_column, window } => {
                let table = guard::table_name(table, bare).map_err(|fault| ("table", fault))?;
                let expression = part("expression", expression)?;
                if !guard::may_aggregate(&expression) {
                    return Err(("expression", NO_AGGREGATE.into()));
                }
                let mut conditions = Vec::from_iter(given(filter).map(|sql| part("filter", sql)).transpose()?);
                if let Some(time) = given(time_column) {
                    let time = part("time_column", time)?;
                    // Against a TIMESTAMPTZ, a DATE or TIMESTAMP is read in the connection's time zone.
                    let (from, until) = window.bounds(as_of.now, as_of.previous, zone);
                    conditions.extend(from.map(|from| format!("{time} >= {}", timestamptz(from))));
                    conditions.push(format!("{time} < {}", timestamptz(until)));
                } else if *window != Window::Everything {
                    return Err(("time_column", "this window needs a time column".into()));
                }
                let rows = match conditions.join("\n  AND ") {
                    none if none.is_empty() => format!("FROM {table}"),
                    all => format!("FROM {table}\nWHERE {all}"),
                };
                Ok(Plan::Table(Scan { expression, rows }))
            }
        }
    }
}

fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.trim().is_empty())
}

/// One row with a column for each expression, and a last one that makes any bare column an error.
pub(crate) fn aggregates<'a>(expressions: impl Iterator<Item = &'a str>, rows: &str) -> String {
    format!("SELECT {}, count(*)\n{rows}", columns(expressions))
}

pub(crate) fn columns<'a>(expressions: impl Iterator<Item = &'a str>) -> String {
    expressions.enumerate().map(|(at, sql)| format!("{sql} AS \"#{at}\"")).collect::<Vec<_>>().join(", ")
}
