//! DuckDB, in a child process that the queries on one file or folder share.

mod bad_line;
mod child;
mod folder;
mod protocol;
mod script;
mod session;
mod shifts;
mod view;
mod worker;

use std::collections::HashMap;
use std::ffi::OsString;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::JoinSet;

pub use child::serve_worker;
pub use protocol::Place;
use protocol::{Answer, MEMORY_LIMIT_MB, Question};
pub use script::write_duckdb;
use shifts::{Purpose, Shifts};
use worker::Worker;

use crate::table::{Task, TextTable};
use crate::{Error, Target};

/// Of one file or folder, beside the shared worker.
const MOST_LONE_WORKERS: usize = 4;
const LONGEST_KEPT_OPEN: Duration = Duration::from_secs(3);

pub struct Duck {
    program: Arc<[OsString]>,
    places: Mutex<HashMap<Place, Arc<Queue>>>,
}

struct Queue {
    program: Arc<[OsString]>,
    place: Place,
    shifts: Shifts,
    lone_workers: Semaphore,
}

impl Duck {
    pub fn new(program: Vec<OsString>) -> Self {
        Self { program: program.into(), places: Mutex::default() }
    }

    pub async fn run(&self, place: Place, target: &Target, task: Task) -> Result<TextTable, Error> {
        place.check()?;
        let question = Question { task, zone: target.zone_name()?.to_owned() };
        let (queue, limit) = (self.queue(place), target.time_limit);
        // A task of its own, so that a caller who is slow to poll cannot hold the file. Dropping the set aborts it.
        let mut task = JoinSet::new();
        task.spawn(async move { queue.run(&question, limit).await });
        task.join_next().await.and_then(Result::ok).unwrap_or_else(|| Err(shifts::stopping()))
    }

    pub async fn keep_open(&self, place: Place) {
        if place.check().is_ok() {
            let _turn = self.queue(place).shifts.turn(Purpose::KeepOpen).await;
            tokio::time::sleep(LONGEST_KEPT_OPEN).await;
        }
    }

    fn queue(&self, place: Place) -> Arc<Queue> {
        let mut places = self.places.lock().unwrap_or_else(PoisonError::into_inner);
        let queue = places.entry(place).or_insert_with_key(|place| {
            Arc::new(Queue {
                program: self.program.clone(),
                place: place.clone(),
                shifts: Shifts::start(self.program.clone(), place.clone()),
                lone_workers: Semaphore::new(MOST_LONE_WORKERS),
            })
        });
        queue.clone()
    }
}

impl Queue {
    async fn run(&self, question: &Question, limit: Duration) -> Result<TextTable, Error> {
        let mut purpose = Purpose::Query;
        loop {
            let mut turn = self.shifts.turn(purpose).await?;
            tokio::select! {
                biased;
                _ = &mut turn.recall => purpose = Purpose::RecalledQuery,
                result = self.attempt(&turn.worker, question, limit) => return result,
            }
        }
    }

    async fn attempt(&self, shared: &Worker, question: &Question, limit: Duration) -> Result<TextTable, Error> {
        if let Some(Answer::Done(result)) = shared.ask(question, limit).await {
            return result;
        }
        // A crash or a lack of memory may be a neighbour's doing. Alone, it can only be this query's.
        let _permit = self.lone_workers.acquire().await;
        let alone = Worker::start(&self.program, &self.place).await?;
        let answer = alone.ask(question, limit).await;
        alone.stop().await;
        match answer {
            Some(Answer::Done(result)) => result,
            Some(Answer::OutOfMemory) => {
                Err(Error::Failed(format!("the query was stopped at its memory limit of {MEMORY_LIMIT_MB} MB")))
            }
            None => Err(Error::Failed("the query crashed DuckDB".into())),
        }
    }
}
