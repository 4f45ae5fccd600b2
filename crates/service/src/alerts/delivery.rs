//! Delivers one destination's messages, at least once each. Every destination has a job of its own, so none waits for another.

use jiff::{SignedDuration, Timestamp};
use tidemark_connectors::messages::{Event, Failure, Message, Retry};
use tidemark_core::words;
use tidemark_store::{Db, Destination, DestinationId, DestinationKind, Job, MessageStatus, StoredMessage};

use super::outbox::enqueue;
use crate::{Error, Result, Service};

/// Seconds after each failed attempt. The last repeats, so a destination that is back never waits long.
const BACK_OFF: [i64; 7] = [2, 5, 15, 30, 60, 120, 300];
const GIVE_UP_AFTER: SignedDuration = SignedDuration::from_hours(72);
/// Further failures would only bury the timeline.
const FAILURES_LOGGED: i64 = 3;
const MESSAGES_A_MINUTE: usize = 5;
const MINUTE: SignedDuration = SignedDuration::from_secs(60);

fn body(message: &StoredMessage) -> Result<Message> {
    serde_json::from_str(&message.body).map_err(Error::internal)
}

impl Service {
    pub(crate) async fn deliver(&self, job: &Job) -> Result<()> {
        let mut db = self.store.read();
        let id = DestinationId(job.subject);
        let (Some(destination), Some(message)) = (db.destination(id).await?, db.next_message(id).await?) else {
            return self.put_down(job, None).await;
        };
        let now = self.now();
        if message.attempt_at > now {
            return self.put_down(job, Some(message.attempt_at)).await;
        }
        if destination.kind != DestinationKind::Webhook {
            let limit_lifts_at =
                db.delivery_times(id, now - MINUTE).await?.get(MESSAGES_A_MINUTE - 1).map(|at| *at + MINUTE);
            if limit_lifts_at.is_some() || (message.held && message.attempts == 0) {
                return self.hold_or_fold(job, id, limit_lifts_at).await;
            }
        }

        let content = body(&message)?;
        let sent = match self.channel(&destination) {
            Ok(channel) => self.sender.send(&channel, &content, now).await,
            Err(error) => Err(Failure { cause: error.to_string(), retry: Retry::Later }),
        };
        if let Err(Failure { cause, .. }) = &sent {
            tracing::warn!(destination = %destination.id, %cause, "a message was not delivered");
        }
        let mut ledger = self.ledger(destination.environment_id).await?;
        if ledger.db.finish_job(job, Some(ledger.now)).await? {
            record(&mut ledger.db, &destination, message, &content, sent, ledger.now).await?;
            ledger.commit().await?;
        }
        Ok(())
    }

    /// Holds messages back until the limit lifts, and then puts all that waited into one.
    async fn hold_or_fold(&self, job: &Job, destination: DestinationId, hold_until: Option<Timestamp>) -> Result<()> {
        let mut db = self.store.write().await?;
        if !db.finish_job(job, Some(hold_until.unwrap_or(self.now()))).await? {
            return Ok(());
        }
        if let Some(until) = hold_until {
            db.postpone_messages(destination, until, true).await?;
            return Ok(db.commit().await?);
        }
        let mut digest: Option<Message> = None;
        for waiting in db.untried_messages(destination).await? {
            db.delete_message(waiting.id).await?;
            let next = body(&waiting)?;
            digest = Some(match digest {
                Some(digest) => Message { digest: true, items: [digest.items, next.items].concat(), ..digest },
                None => next,
            });
        }
        if let Some(digest) = digest {
            enqueue(&mut db, destination, &digest).await?;
        }
        Ok(db.commit().await?)
    }
}

async fn record(
    db: &mut Db,
    destination: &Destination,
    mut message: StoredMessage,
    content: &Message,
    sent: std::result::Result<(), Failure>,
    now: Timestamp,
) -> Result<()> {
    let what = match content.items.first().map(|item| item.event) {
        _ if content.digest => "a digest",
        Some(Event::Ended) => "its end",
        _ => "the alert",
    };
    let to = destination.label();
    message.attempts += 1;
    (message.attempt_at, message.error) = (now, sent.as_ref().err().map(|failure| failure.cause.clone()));
    let line = match sent {
        Ok(()) => {
            message.status = MessageStatus::Delivered;
            let tries = if message.attempts > 1 { format!(" at attempt {}", message.attempts) } else { String::new() };
            Some(format!("Delivered {what} to {to}{tries}"))
        }
        Err(Failure { cause, retry })
            if matches!(retry, Retry::Never) || now.duration_since(message.created_at) > GIVE_UP_AFTER =>
        {
            message.status = MessageStatus::Failed;
            Some(format!("Gave up sending {what} to {to}: {cause}"))
        }
        Err(Failure { cause, retry }) => {
            let back_off = SignedDuration::from_secs(BACK_OFF[(message.attempts as usize - 1).min(BACK_OFF.len() - 1)]);
            let mut wait = back_off;
            if let Retry::After(asked) = retry {
                wait = asked.max(SignedDuration::from_secs(1));
                db.postpone_messages(destination.id, now + wait, false).await?;
            }
            message.attempt_at = now + wait;
            let again = words::duration(wait.as_secs_f64());
            (message.attempts <= FAILURES_LOGGED)
                .then(|| format!("Could not send {what} to {to}, trying again in {again}: {cause}"))
        }
    };
    Ok(db.save_attempt(&message, now, line.as_deref()).await?)
}
