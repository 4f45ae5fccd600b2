//! What this process keeps between requests, so that it need not read it again.
//!
//! Each entry has the stamp that the database had when it was read, so another node's change outdates it too.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::{SignedDuration, Timestamp};
use tidemark_store::EnvironmentId;

/// About 100 MB, which holds 28 days of 25 series that get a point a minute.
const MOST_POINTS: usize = 1_050_000;
const IDLE: SignedDuration = SignedDuration::from_hours(1);

struct Entry {
    stamp: String,
    value: Arc<dyn Any + Send + Sync>,
    points: usize,
    used_at: Timestamp,
}

#[derive(Default)]
pub struct Memory {
    entries: Mutex<HashMap<(TypeId, i64), Entry>>,
    turns: Mutex<HashMap<EnvironmentId, Turns>>,
}

/// An environment's queues.
#[derive(Clone, Default)]
pub struct Turns {
    pub to_write: Arc<tokio::sync::Mutex<()>>,
    /// A thousand checks may end together. They join the other queue one at a time, so that a report waits for only one.
    pub of_checks: Arc<tokio::sync::Mutex<()>>,
}

impl std::fmt::Debug for Memory {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Memory")
    }
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Memory {
    pub fn turns_in(&self, environment: EnvironmentId) -> Turns {
        locked(&self.turns).entry(environment).or_default().clone()
    }

    /// What is kept of this type for the thing with this id, if it has this stamp.
    pub fn recall<T: Any + Send + Sync>(&self, id: i64, stamp: impl ToString, now: Timestamp) -> Option<Arc<T>> {
        let mut entries = locked(&self.entries);
        let entry = entries.get_mut(&(TypeId::of::<T>(), id)).filter(|entry| entry.stamp == stamp.to_string())?;
        entry.used_at = now;
        entry.value.clone().downcast().ok()
    }

    /// A history that finds no room is not kept. Making room would have each push out the next one needed.
    pub fn keep<T: Any + Send + Sync>(
        &self,
        id: i64,
        stamp: impl ToString,
        now: Timestamp,
        value: T,
        points: usize,
    ) -> Arc<T> {
        let (mut entries, key, value) = (locked(&self.entries), (TypeId::of::<T>(), id), Arc::new(value));
        entries.remove(&key);
        if points == 0 || entries.values().map(|entry| entry.points).sum::<usize>() + points <= MOST_POINTS {
            entries.insert(key, Entry { stamp: stamp.to_string(), value: value.clone(), points, used_at: now });
        }
        value
    }

    pub fn forget_idle(&self, now: Timestamp) {
        locked(&self.entries).retain(|_, entry| now.duration_since(entry.used_at) < IDLE);
    }
}
