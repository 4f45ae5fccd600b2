//! Makes one sync of a DAG run and its tasks, a Spark application and its jobs, or a dbt command and its models.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tidemark_core::report::{Column, StreamReport, SyncReport};

use super::{End, Output, Run, SPARK_APPLICATION, failures, keep_greater};
use crate::reports::foreign::{add_counts, nothing_loaded, stream, sync};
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
    /// Leaves out the steps that are in a sync already.
    pub fn new(head: Run, mut parts: Vec<Run>) -> Self {
        parts.retain(|part| head.reported_until.is_none() || part.last_event_at > head.reported_until);
        Self { head, parts }
    }

    /// Whether a step's events may still be on their way.
    pub fn awaits_steps(&self) -> bool {
        !self.parts.iter().all(Run::has_ended) || self.is_application_without_jobs()
    }

    /// The time of the latest event among the steps that have not ended.
    pub fn last_sign_of_work(&self) -> Option<Timestamp> {
        self.parts.iter().filter(|part| !part.has_ended()).filter_map(|part| part.last_event_at).max()
    }

    /// None until the head has ended, and if its end adds nothing to the syncs that its steps have made.
    pub fn sync(&self) -> Option<SyncReport> {
        let (end, finished_at) = self.head.end?;
        match self.head.reported_until {
            None => Some(self.report(end, self.head.started_at, finished_at)),
            Some(_) if self.parts.is_empty() && end == End::Complete => None,
            Some(_) => Some(self.report(end, self.first_step_at(), finished_at)),
        }
    }

    /// Makes a sync of the steps so far, without the head's end. With it comes the head, which remembers that.
    pub fn sync_so_far(self) -> Option<(SyncReport, Run)> {
        let finished_at = self.parts.iter().filter_map(|part| Some(part.end?.1)).max()?;
        let sync = self.report(End::Complete, self.first_step_at(), finished_at);
        let reported_until = self.parts.iter().filter_map(|part| part.last_event_at).chain([finished_at]).max();
        Some((sync, Run { reported_until, ..self.head }))
    }

    fn first_step_at(&self) -> Option<Timestamp> {
        self.parts.iter().filter_map(|part| part.started_at).min()
    }

    fn report(&self, mut end: End, started_at: Option<Timestamp>, finished_at: Timestamp) -> SyncReport {
        let head = &self.head;
        let failures = failures::of(self);
        // A Spark application always says that it completed, and a DAG run does if its last tasks did.
        if failures.iter().any(|failure| failure.fails_the_sync) {
            end = End::Fail;
        }
        let id = head.reported_until.map_or_else(|| head.id.clone(), |since| format!("{} after {since}", head.id));
        let connection = match DEFAULT_NAMESPACES.contains(&head.namespace.as_str()) {
            true => head.job.clone(),
            false => format!("{}/{}", head.namespace, head.job),
        };
        let own_error = head.error.iter().map(|(_, error)| error.clone());
        let errors: Vec<_> = own_error.chain(failures.into_iter().map(|failure| failure.line)).collect();
        SyncReport {
            streams: if end == End::Complete && self.did_nothing() { vec![nothing_loaded()] } else { self.streams() },
            error: (end != End::Complete && !errors.is_empty()).then(|| storable_error(&errors.join("\n"))),
            backfill: head.backfill,
            ..sync(&id, &connection, end.into(), started_at, finished_at)
        }
    }

    fn did_nothing(&self) -> bool {
        let all_skipped =
            |states: &BTreeMap<_, String>| !states.is_empty() && states.values().all(|it| it == "skipped");
        self.is_application_without_jobs() || self.head.task_states.as_ref().is_some_and(|(_, all)| all_skipped(all))
    }

    fn is_application_without_jobs(&self) -> bool {
        self.head.kind() == SPARK_APPLICATION && self.parts.is_empty() && self.head.outputs.is_empty()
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
