//! Makes one sync of a DAG run and its tasks, a Spark application and its jobs, or a dbt command and its models.

use std::collections::{BTreeMap, BTreeSet};

use tidemark_core::report::{Column, StreamReport, SyncReport};

use super::{End, Output, Run, keep_greater};
use crate::reports::foreign::{add_counts, stream, sync};
use crate::reports::{MAX_STREAMS, storable_error};

/// How many levels of steps are followed. A dbt statement under an Airflow task is at the third.
pub const DEEPEST: usize = 6;
/// What clients send when nobody chose a namespace.
const DEFAULT_NAMESPACES: [&str; 3] = ["", "default", "dbt"];

#[derive(Debug, Clone)]
pub struct Family {
    pub head: Run,
    /// The steps of the head, and theirs.
    pub parts: Vec<Run>,
}

type Steps<'a> = BTreeMap<&'a str, Vec<&'a Run>>;
/// By name and namespace.
type Written<'a> = BTreeMap<(&'a str, &'a str), Output>;

impl Family {
    /// Whether a step's last event may still be on its way.
    pub fn has_open_parts(&self) -> bool {
        !self.parts.iter().all(Run::has_ended)
    }

    /// None until the head has ended.
    pub fn sync(&self) -> Option<SyncReport> {
        let head = &self.head;
        let (mut end, finished_at) = head.end?;
        let failed = self.failed_parts();
        // A Spark application always says that it completed.
        if head.kind().0 == "SPARK" && !failed.is_empty() {
            end = End::Fail;
        }
        let connection = match DEFAULT_NAMESPACES.contains(&head.namespace.as_str()) {
            true => head.job.clone(),
            false => format!("{}/{}", head.namespace, head.job),
        };
        Some(SyncReport {
            streams: self.streams(),
            error: (end != End::Complete).then(|| error(head, &failed)).flatten(),
            ..sync(&head.id, &connection, end.into(), head.started_at, finished_at)
        })
    }

    /// The steps that failed, less the tries that another try made good.
    fn failed_parts(&self) -> Vec<&Run> {
        let completed = self.parts.iter().filter(|part| part.ended_in(End::Complete));
        let made_good: BTreeSet<_> = completed.map(|part| &part.job).collect();
        let failed = self.parts.iter().filter(|part| match part.kind().0 {
            "SPARK" => part.ended_in(End::Fail) || part.error.is_some(),
            _ => part.ended_in(End::Fail) && !made_good.contains(&part.job),
        });
        failed.collect()
    }

    fn streams(&self) -> Vec<StreamReport> {
        let mut steps = Steps::new();
        for part in &self.parts {
            steps.entry(part.part_of().unwrap_or_default()).or_default().push(part);
        }
        let written = written(&self.head, &steps, DEEPEST);
        let mut namespaces = BTreeMap::<_, usize>::new();
        for (name, _) in written.keys() {
            *namespaces.entry(*name).or_default() += 1;
        }
        let streams = written.into_iter().map(|((name, namespace), Output { rows, columns })| {
            let name = if namespaces[name] > 1 { format!("{namespace}/{name}") } else { name.to_owned() };
            let column = |(name, data_type)| Column { name, data_type };
            let schema = columns.map(|(_, columns)| columns.into_iter().map(column).collect());
            StreamReport { schema, ..stream(&name, rows.map(|(_, rows)| rows)) }
        });
        let mut seen = BTreeSet::new();
        streams.filter(|stream| seen.insert(stream.name.clone())).take(MAX_STREAMS).collect()
    }
}

/// Steps' counts add up, but a run's own count already includes its steps'.
fn written<'a>(run: &'a Run, steps: &Steps<'a>, levels: usize) -> Written<'a> {
    let (mut all, mut uncounted) = (Written::new(), BTreeSet::new());
    let own_steps = steps.get(run.id.as_str()).into_iter().flatten().filter(|_| levels > 0);
    // A failed try's rows were rolled back or are loaded again, and dbt's statements write to temporary tables.
    let lasting =
        |step: &&&Run| !step.ended_in(End::Fail) && !step.ended_in(End::Abort) && step.kind() != ("DBT", "SQL");
    for (dataset, output) in own_steps.filter(lasting).flat_map(|step| written(step, steps, levels - 1)) {
        let sum = all.entry(dataset).or_default();
        keep_greater(&mut sum.columns, output.columns);
        match (output.rows, sum.rows) {
            (Some((at, rows)), Some((_, more))) => sum.rows = Some((at, add_counts(rows, more))),
            (Some(rows), None) => sum.rows = Some(rows),
            (None, _) => drop(uncounted.insert(dataset)),
        }
    }
    for (dataset, sum) in &mut all {
        sum.rows.take_if(|(_, rows)| *rows == 0 && uncounted.contains(dataset));
    }
    for (name, by_namespace) in &run.outputs {
        for (namespace, own) in by_namespace {
            let sum = all.entry((name, namespace)).or_default();
            sum.rows = own.rows.or(sum.rows);
            // dbt may list only the columns that someone documented, and does not say when it has.
            if run.kind().0 != "DBT" {
                keep_greater(&mut sum.columns, own.columns.clone());
            }
        }
    }
    all
}

fn error(head: &Run, failed: &[&Run]) -> Option<String> {
    let causes = failed.iter().map(|part| match &part.error {
        Some((_, error)) => format!("{}: {error}", part.job),
        None => format!("{} failed", part.job),
    });
    let own = head.error.iter().map(|(_, error)| error.clone());
    let lines: Vec<_> = own.chain(causes.collect::<BTreeSet<_>>()).collect();
    (!lines.is_empty()).then(|| storable_error(&lines.join("\n")))
}
