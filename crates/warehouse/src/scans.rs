//! Lets aggregates that arrive together over the same rows share one scan.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::oneshot;

use crate::measure::Scan;
use crate::{Cell, Error, Runner, Source, Target};

/// A scan starts when nobody has joined it for this long,
const QUIET: Duration = Duration::from_millis(5);
/// or after this many such waits.
const MOST_WAITS: usize = 20;
const MOST_EXPRESSIONS: usize = 64;
/// A slower scan is split up, so that one slow expression holds up no other for long.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub struct Scans(Arc<Mutex<HashMap<Rows, Vec<Member>>>>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Rows {
    source: Source,
    zone: String,
    time_limit: Duration,
    clauses: String,
    /// What the rows are grouped by, if they are.
    dimension: Option<String>,
}

/// What a member's own query would give: its value, or a row of group, rows and value for each group.
type Answer = Result<Vec<Vec<Cell>>, Error>;

struct Member {
    expression: String,
    /// Dropped to send the member off alone.
    answer: oneshot::Sender<Answer>,
}

impl Scans {
    /// `None` if the caller has to run the scan itself: nobody joined, or the shared one failed.
    pub async fn share(
        &self,
        runner: &Runner,
        target: &Target,
        scan: &Scan,
        dimension: Option<&str>,
    ) -> Option<Answer> {
        let (source, zone) = (target.source.clone(), target.zone_name().ok()?.to_owned());
        let (clauses, dimension) = (scan.rows.clone(), dimension.map(str::to_owned));
        let rows = Rows { source, zone, time_limit: target.time_limit, clauses, dimension };
        let (answer, answered) = oneshot::channel();
        (self.gathering().entry(rows))
            .or_insert_with_key(|rows| {
                let target = Target { time_limit: target.time_limit.min(PATIENCE), ..target.clone() };
                tokio::spawn(self.clone().gather(runner.clone(), target, rows.clone()));
                Vec::new()
            })
            .push(Member { expression: scan.expression.clone(), answer });
        answered.await.ok()
    }

    async fn gather(self, runner: Runner, target: Target, rows: Rows) {
        let size = || self.gathering().get(&rows).map(Vec::len);
        for _ in 0..MOST_WAITS {
            let before = size();
            tokio::time::sleep(QUIET).await;
            if size() == before {
                break;
            }
        }
        let mut members = self.gathering().remove(&rows).unwrap_or_default();
        let mut scans = Vec::new();
        while members.len() > 1 {
            let batch = members.split_off(members.len().saturating_sub(MOST_EXPRESSIONS));
            scans.push(scan(&runner, &target, &rows, batch));
        }
        drop(members);
        join_all(scans).await;
    }

    fn gathering(&self) -> MutexGuard<'_, HashMap<Rows, Vec<Member>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn scan(runner: &Runner, target: &Target, rows: &Rows, members: Vec<Member>) {
    let (expressions, mut answers): (Vec<_>, Vec<_>) =
        members.into_iter().map(|member| (member.expression, member.answer)).unzip();
    let expressions: Vec<&str> = expressions.iter().map(String::as_str).collect();
    let read = async {
        match &rows.dimension {
            Some(dimension) => runner.aggregate_by(target, dimension, &expressions, &rows.clauses).await,
            None => runner.aggregate(target, &expressions, &rows.clauses).await.map(|cells| vec![cells]),
        }
    };
    let table = tokio::select! {
        _ = join_all(answers.iter_mut().map(oneshot::Sender::closed)) => return,
        table = read => table,
    };
    if matches!(table, Err(Error::Failed(_))) {
        return;
    }
    let keys = if rows.dimension.is_some() { 2 } else { 0 };
    for (column, answer) in (keys..).zip(answers) {
        let own = |row: &Vec<Cell>| row[..keys].iter().chain([&row[column]]).cloned().collect();
        let _ = answer.send(table.as_ref().map(|table| table.iter().map(own).collect()).map_err(Clone::clone));
    }
}
