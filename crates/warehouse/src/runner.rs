use std::fmt;
use std::sync::Arc;

use tidemark_core::custom::AsOf;
use tidemark_core::drill_down::{Aggregate, Groups, MOST_GROUPS};

use crate::duck::{Duck, Place};
use crate::groups::{GroupQuery, aggregate_of, groups_in};
use crate::measure::{NO_AGGREGATE, Plan, aggregates, columns};
use crate::postgres::Postgres;
use crate::scans::Scans;
use crate::table::{MOST_ROWS, Task, TextTable};
use crate::tokens::quoted_string;
use crate::{CatalogTable, Cell, Error, Measure, Sandbox, Source, Table, Target, guard, with_now};

/// Runs users' SQL. Any number of calls may wait at once, and dropping one cancels its query.
#[derive(Clone)]
pub struct Runner(Arc<Engines>);

struct Engines {
    sandbox: Arc<Sandbox>,
    duck: Duck,
    postgres: Postgres,
    scans: Scans,
}

impl Runner {
    pub fn new(sandbox: Sandbox) -> Self {
        let sandbox = Arc::new(sandbox);
        let (duck, postgres) = (Duck::new(sandbox.worker.clone()), Postgres::new(sandbox.clone()));
        Self(Arc::new(Engines { sandbox, duck, postgres, scans: Scans::default() }))
    }

    /// Refuses Tidemark's own data and a malformed URL, without connecting.
    pub fn admits(&self, source: &Source) -> Result<(), Error> {
        match source {
            Source::DuckDb(path) | Source::Folder(path) => self.0.sandbox.admitted(path).map(drop),
            Source::Postgres(url) => self.0.postgres.admitted(url).map(drop),
        }
    }

    /// Any `{{now}}` must have been filled in by [`with_now`].
    pub async fn query(&self, target: &Target, sql: &str, most_rows: usize) -> Result<Table, Error> {
        self.read(target, guard::query(sql).map_err(Error::Failed)?, most_rows).await
    }

    pub async fn catalog(&self, target: &Target) -> Result<Vec<CatalogTable>, Error> {
        self.run(target, Task::Catalog).await.map(TextTable::into_catalog)
    }

    /// A finite number, or `None` for no row or NULL.
    pub async fn value(&self, target: &Target, measure: &Measure, as_of: AsOf) -> Result<Option<f64>, Error> {
        match self.plan(target, measure, as_of).await? {
            Plan::Query { sql, column } => self.read(target, sql, 1).await?.value(column),
            Plan::Table(scan) => {
                let cell = match self.0.scans.share(self, target, &scan, None).await {
                    Some(shared) => shared?.concat().pop(),
                    None => self.aggregate(target, &[&scan.expression], &scan.rows).await?.pop(),
                };
                cell.unwrap_or(Cell::Null).value("the expression")
            }
        }
    }

    /// The largest groups. `dimension` is an expression for a table, and for a query a companion query that gives group,
    /// value and perhaps rows. A group whose value is NULL or NaN, as a ratio's can be, is left out.
    pub async fn groups(
        &self,
        target: &Target,
        measure: &Measure,
        dimension: &str,
        as_of: AsOf,
    ) -> Result<Groups, Error> {
        let plan = self.plan(target, measure, as_of).await?;
        let dimension = filled(&plan, dimension, as_of)?;
        if let Plan::Table(scan) = &plan
            && let Some(shared) = self.0.scans.share(self, target, scan, Some(&dimension)).await
        {
            return groups_in(shared?, aggregate_of(&scan.expression));
        }
        let query = self.group_query(target, &plan, &dimension).await?;
        groups_in(self.read(target, query.largest, MOST_GROUPS).await?.rows, query.aggregate)
    }

    /// Whether the warehouse understands the dimension, without reading a row.
    pub async fn try_dimension(
        &self,
        target: &Target,
        measure: &Measure,
        dimension: &str,
        as_of: AsOf,
    ) -> Result<(), Error> {
        let plan = self.plan(target, measure, as_of).await?;
        self.group_query(target, &plan, &filled(&plan, dimension, as_of)?).await.map(drop)
    }

    async fn group_query(&self, target: &Target, plan: &Plan<'_>, dimension: &str) -> Result<GroupQuery, Error> {
        let sql = match plan {
            Plan::Table(scan) => {
                format!("SELECT {dimension}, {}, count(*)\n{}\nGROUP BY 1", scan.expression, scan.rows)
            }
            Plan::Query { .. } => dimension.to_owned(),
        };
        let columns = self.read(target, format!("SELECT * FROM ({sql}) AS q LIMIT 0"), 0).await?.columns;
        let aggregate = match plan {
            Plan::Table(scan) => aggregate_of(&scan.expression),
            Plan::Query { .. } if columns.len() > 2 => Aggregate::Average,
            Plan::Query { .. } => aggregate_of(&sql),
        };
        GroupQuery::new(&sql, &columns, aggregate)
    }

    /// Keeps a DuckDB file open for a few seconds or until it is dropped, so that rounds of queries share what is read.
    pub async fn keep_open(&self, target: &Target) {
        if let Source::DuckDb(path) = &target.source
            && let Ok(path) = self.0.sandbox.admitted(path)
        {
            self.0.duck.keep_open(Place::File(path)).await;
        }
    }

    /// The group, its rows and a cell for each expression. It fails where each expression must pick its own largest groups.
    pub(crate) async fn aggregate_by(
        &self,
        target: &Target,
        dimension: &str,
        expressions: &[&str],
        rows: &str,
    ) -> Result<Vec<Vec<Cell>>, Error> {
        let sql = format!(
            "SELECT {dimension} AS \"#group\", count(*), {}\n{rows}\nGROUP BY 1",
            columns(expressions.iter().copied())
        );
        let table = self.read(target, sql, MOST_GROUPS).await?;
        let fits = !table.truncated && table.columns.len() == 2 + expressions.len();
        if fits { Ok(table.rows) } else { Err(Error::Failed("these groups cannot be read together".into())) }
    }

    /// One cell for each expression.
    pub(crate) async fn aggregate(
        &self,
        target: &Target,
        expressions: &[&str],
        rows: &str,
    ) -> Result<Vec<Cell>, Error> {
        let no_aggregate = || Error::Failed(NO_AGGREGATE.into());
        let table = match self.read(target, aggregates(expressions.iter().copied(), rows), 1).await {
            Err(Error::Failed(cause)) if cause.contains("must appear in the GROUP BY") => return Err(no_aggregate()),
            other => other?,
        };
        let mut row = table.rows.into_iter().next().ok_or_else(no_aggregate)?;
        row.pop();
        if table.truncated || row.len() != expressions.len() { Err(no_aggregate()) } else { Ok(row) }
    }

    async fn plan<'a>(&self, target: &Target, measure: &'a Measure, as_of: AsOf) -> Result<Plan<'a>, Error> {
        let mut bare: fn(&str) -> String = str::to_owned;
        // On PostgreSQL, Orders means "Orders" where there is such a table, and otherwise orders.
        if let (Source::Postgres(_), Measure::Table { table, .. }) = (&target.source, measure)
            && let Ok(exact) = guard::table_name(table, bare)
            && guard::table_name(table, str::to_ascii_lowercase).is_ok_and(|folded| folded != exact)
        {
            let missing =
                self.read(target, format!("SELECT to_regclass({}) IS NULL", quoted_string(&exact)), 1).await?;
            if missing.rows == [[Cell::Bool(true)]] {
                bare = str::to_ascii_lowercase;
            }
        }
        let plan = measure.plan(as_of, &target.zone, bare);
        plan.map_err(|(field, fault)| Error::Failed(format!("{}: {fault}", field.replace('_', " "))))
    }

    /// The SQL, or each part of it that a user wrote, has passed the guard.
    async fn read(&self, target: &Target, sql: String, most_rows: usize) -> Result<Table, Error> {
        self.run(target, Task::Query { sql, most_rows: most_rows.min(MOST_ROWS) }).await.map(Table::from)
    }

    async fn run(&self, target: &Target, task: Task) -> Result<TextTable, Error> {
        let Engines { sandbox, duck, postgres, .. } = &*self.0;
        match &target.source {
            Source::DuckDb(path) => duck.run(Place::File(sandbox.admitted(path)?), target, task).await,
            Source::Folder(path) => duck.run(Place::Folder(sandbox.admitted(path)?), target, task).await,
            Source::Postgres(url) => postgres.run(url, target, task).await,
        }
    }
}

/// The dimension after the guard, as of that time.
fn filled(plan: &Plan, dimension: &str, as_of: AsOf) -> Result<String, Error> {
    let guarded = match plan {
        Plan::Table(_) => guard::expression(dimension),
        Plan::Query { .. } => guard::query(dimension),
    };
    guarded.map(|sql| with_now(&sql, as_of.now)).map_err(Error::Failed)
}

impl fmt::Debug for Runner {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Runner").field(&self.0.sandbox).finish()
    }
}
