//! Waits for SQLite's thread without sleeping.
//!
//! sqlx hands over each statement and each row between threads. Most come within microseconds, and being woken for
//! each costs as much as the work. Only the one writer waits like this, so it takes at most one core.

use std::{
    pin::pin,
    sync::LazyLock,
    task::{Context, Poll, Waker},
    time::{Duration, Instant},
};

const LONGEST_SPIN: Duration = Duration::from_micros(150);
/// Each look takes a lock that the other thread needs.
const PAUSES_BETWEEN_LOOKS: usize = 16;

static HAS_SECOND_CORE: LazyLock<bool> =
    LazyLock::new(|| std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1));

pub async fn spinning<T>(answer: impl Future<Output = T>) -> T {
    let (mut answer, began) = (pin!(answer), Instant::now());
    while *HAS_SECOND_CORE && began.elapsed() < LONGEST_SPIN {
        if let Poll::Ready(done) = answer.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return done;
        }
        (0..PAUSES_BETWEEN_LOOKS).for_each(|_| std::hint::spin_loop());
    }
    answer.await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_answer_that_outlasts_the_spin_still_wakes_its_asker() {
        let (send, answer) = tokio::sync::oneshot::channel();
        // On this one thread, it runs only once the asker has gone to sleep.
        tokio::spawn(async { send.send(7) });
        assert_eq!(spinning(answer).await, Ok(7));
    }
}
