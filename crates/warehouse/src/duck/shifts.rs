//! Decides when the queries on one file or folder run, and when the file is let go.
//!
//! A reader locks a DuckDB file against its loader, so the worker works in shifts with a rest between them. A shift
//! lasts until the queries that began in its opening are done. Later ones run as guests, since the file is held
//! anyway, but cannot prolong the shift: an unfinished guest is recalled, and opens the next one.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsString;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::protocol::{LANES, Place};
use super::worker::Worker;
use crate::Error;

const OPENING: Duration = Duration::from_millis(500);
/// For guests to finish in.
const GRACE: Duration = Duration::from_millis(100);
/// Shorter after a short shift.
const REST: Duration = Duration::from_millis(200);
/// Also how long an idle worker waits, so that queries sent one after another share it.
const TICK: Duration = Duration::from_millis(20);

/// A query that has run this long gives up its lane.
const SLOW: Duration = Duration::from_millis(250);
/// A crowd slows everyone, so in one the time is this for each query that runs.
const SLOW_IN_A_CROWD: Duration = Duration::from_millis(14);
const MOST_RUNNING: usize = 64;

pub struct Shifts(mpsc::UnboundedSender<Event>);

/// Leave to use the worker, until this is dropped.
pub struct Turn {
    pub worker: Worker,
    /// Ends when the turn is taken back.
    pub recall: oneshot::Receiver<()>,
    id: u64,
    events: mpsc::UnboundedSender<Event>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Query,
    /// Goes ahead of the others.
    RecalledQuery,
    /// Runs nothing, and so takes no lane.
    KeepOpen,
}

enum Event {
    Wish(Wish),
    Done(u64),
}

struct Wish {
    purpose: Purpose,
    grant: oneshot::Sender<Result<Turn, Error>>,
    events: mpsc::UnboundedSender<Event>,
}

struct Running {
    since: Instant,
    purpose: Purpose,
    is_guest: bool,
    _recall: oneshot::Sender<()>,
}

struct Foreman {
    program: Arc<[OsString]>,
    place: Place,
    events: mpsc::UnboundedReceiver<Event>,
    waiting: VecDeque<Wish>,
    running: HashMap<u64, Running>,
    turns: u64,
}

impl Shifts {
    pub fn start(program: Arc<[OsString]>, place: Place) -> Self {
        let (sender, events) = mpsc::unbounded_channel();
        let foreman = Foreman { program, place, events, waiting: VecDeque::new(), running: HashMap::new(), turns: 0 };
        tokio::spawn(foreman.work());
        Self(sender)
    }

    pub async fn turn(&self, purpose: Purpose) -> Result<Turn, Error> {
        let (grant, granted) = oneshot::channel();
        let _ = self.0.send(Event::Wish(Wish { purpose, grant, events: self.0.clone() }));
        granted.await.unwrap_or_else(|_| Err(stopping()))
    }
}

pub fn stopping() -> Error {
    Error::Unreachable("Tidemark is stopping".into())
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = self.events.send(Event::Done(self.id));
    }
}

impl Foreman {
    async fn work(mut self) {
        loop {
            while self.waiting.is_empty() {
                let Some(event) = self.events.recv().await else { return };
                self.note(event);
            }
            let version = self.file_version();
            let Some(mut worker) = self.hire().await else { continue };
            let began = Instant::now();
            self.shift(&mut worker, version).await;
            self.running.clear();
            worker.stop().await;
            if version.is_some() {
                sleep(REST.min(began.elapsed() / 3)).await;
            }
        }
    }

    async fn shift(&mut self, worker: &mut Worker, version: Option<SystemTime>) {
        let began = Instant::now();
        let mut is_opening = true;
        // A loader that moves a new file into place needs no lock, and the worker would go on reading the old one.
        while self.file_version() == version {
            if !is_opening && self.running.values().all(|running| running.is_guest) {
                let closed = Instant::now();
                while !self.running.is_empty() && closed.elapsed() < GRACE {
                    self.listen().await;
                }
                return;
            }
            if worker.has_died()
                && !self.waiting.is_empty()
                && let Some(next) = self.hire().await
            {
                *worker = next;
            }
            self.admit(worker, !is_opening);
            if !self.listen().await && self.running.is_empty() && self.waiting.is_empty() {
                return;
            }
            is_opening = version.is_none() || began.elapsed() < OPENING;
        }
    }

    /// If no worker can be had, tells everyone who waits why.
    async fn hire(&mut self) -> Option<Worker> {
        let started = Worker::start(&self.program, &self.place).await;
        self.catch_up();
        let refuse = |error: &Error| self.waiting.drain(..).for_each(|wish| drop(wish.grant.send(Err(error.clone()))));
        started.inspect_err(refuse).ok()
    }

    fn admit(&mut self, worker: &Worker, is_guest: bool) {
        loop {
            let has_lane = self.has_lane();
            let next = self.waiting.pop_front_if(|wish| has_lane || wish.purpose != Purpose::Query);
            let Some(Wish { purpose, grant, events }) = next else { return };
            let (_recall, recall) = oneshot::channel();
            self.turns += 1;
            if grant.send(Ok(Turn { worker: worker.clone(), recall, id: self.turns, events })).is_ok() {
                self.running.insert(self.turns, Running { since: Instant::now(), purpose, is_guest, _recall });
            }
        }
    }

    fn has_lane(&self) -> bool {
        let slow = SLOW.max(SLOW_IN_A_CROWD * self.running.len() as u32);
        let queries = self.running.values().filter(|running| running.purpose != Purpose::KeepOpen);
        queries.filter(|running| running.since.elapsed() < slow).count() < LANES && self.running.len() < MOST_RUNNING
    }

    /// Whether anything happened within a tick.
    async fn listen(&mut self) -> bool {
        let Ok(Some(event)) = timeout(TICK, self.events.recv()).await else { return false };
        self.note(event);
        self.catch_up();
        true
    }

    fn catch_up(&mut self) {
        while let Ok(event) = self.events.try_recv() {
            self.note(event);
        }
    }

    fn note(&mut self, event: Event) {
        match event {
            Event::Wish(wish) if wish.purpose == Purpose::RecalledQuery => self.waiting.push_front(wish),
            Event::Wish(wish) => self.waiting.push_back(wish),
            Event::Done(id) => drop(self.running.remove(&id)),
        }
    }

    /// `None` for a folder, which is never locked and is read afresh by each query.
    fn file_version(&self) -> Option<SystemTime> {
        let Place::File(path) = &self.place else { return None };
        Some(path.metadata().and_then(|file| file.modified()).unwrap_or(SystemTime::UNIX_EPOCH))
    }
}
