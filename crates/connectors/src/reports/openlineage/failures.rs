//! Which of a run's steps failed for good.

use std::collections::{BTreeMap, BTreeSet};

use super::{End, Family, Run};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Failure {
    /// Names the step, with its error.
    pub line: String,
    /// False for a step whose own parent decides, as a task may get over a failed query.
    pub fails_the_sync: bool,
}

/// Leaves out the tries that another try made good.
pub fn of(Family { head, parts }: &Family) -> BTreeSet<Failure> {
    let states = head.task_states.iter().flat_map(|(_, states)| states);
    let states: BTreeMap<_, _> = states.map(|(task, state)| (format!("{}.{task}", head.job), state.as_str())).collect();
    let completed = parts.iter().filter(|part| part.ended_in(End::Complete));
    let completed: BTreeSet<_> = completed.map(|part| (&part.job, part.map_index)).collect();
    let is_made_good = |part: &Run| {
        // A mapped task's state is that of only one of its runs.
        let says_success = part.map_index.is_none() && states.get(&part.job) == Some(&"success");
        says_success || completed.contains(&(&part.job, part.map_index))
    };
    let failed = parts.iter().filter(|part| match part.kind().0 {
        "SPARK" => part.ended_in(End::Fail) || part.error.is_some(),
        _ => part.ended_in(End::Fail) && !is_made_good(part),
    });
    let failed: Vec<_> = failed.collect();

    let told = failed.iter().map(|part| Failure {
        line: part
            .error
            .as_ref()
            .map_or_else(|| format!("{} failed", part.job), |(_, why)| format!("{}: {why}", part.job)),
        fails_the_sync: matches!(part.kind(), ("SPARK", _) | ("AIRFLOW", "TASK")),
    });
    // A task whose worker was killed sends no event.
    let named: BTreeSet<_> = failed.iter().map(|part| &part.job).collect();
    let silent = states.iter().filter(|(task, state)| **state == "failed" && !named.contains(task));
    told.chain(silent.map(|(task, _)| Failure { line: format!("{task} failed"), fails_the_sync: true })).collect()
}
