//! A round with another server: an HTTP call, or an orchestrator.

use tidemark_connectors::orchestrators::{Called, Fault, Orchestrator, Progress, State, Tool};
use tidemark_store::RunStatus;

use super::job::{NOT_CANCELLED, News, Round};
use crate::{Result, Service};

impl Service {
    /// Also returns the answer.
    pub(super) async fn make_call(&self, round: &Round) -> (News, Option<String>) {
        if round.sent_before {
            let cause = "Tidemark stopped while the call was on its way. It may have arrived, so it is not sent again.";
            return (News::unknown(cause), None);
        }
        let call = match self.call_of(&round.pipeline) {
            Ok(call) => call,
            Err(error) => return (News::refused(error), None),
        };
        let Called { outcome, answer } = call.send(&self.network, &round.run.start_key, &self.run_context(round)).await;
        let news = match outcome {
            Ok(()) => News::Ended(RunStatus::Succeeded, None),
            Err(Fault::Gone(cause) | Fault::Refused(cause)) => News::refused(cause),
            Err(Fault::Unreachable(cause)) => News::NotSent(cause),
            Err(Fault::Unsure(cause)) => {
                News::unknown(format!("The call may have arrived, so it is not sent again: {cause}"))
            }
        };
        (news, answer)
    }

    pub(super) async fn ask_orchestrator(&self, round: &Round) -> Result<News> {
        let stored = match round.pipeline.orchestrator_id {
            Some(id) => self.store.read().orchestrator(id).await?,
            None => None,
        };
        Ok(match (stored.map(|stored| self.connect(&stored)), &round.run.outside_id) {
            (None, _) if round.sent_before => News::unknown("Its orchestrator was deleted from Tidemark."),
            (None, _) => News::refused("Its orchestrator was deleted from Tidemark."),
            (Some(Err(error)), _) if round.sent_before => News::Unanswered(error.to_string()),
            (Some(Err(error)), _) => News::refused(error),
            (Some(Ok(orchestrator)), Some(id)) => self.follow_there(&orchestrator, round, id).await,
            (Some(Ok(orchestrator)), None) if round.sent_before => self.recover_there(&orchestrator, round).await,
            (Some(Ok(orchestrator)), None) => self.start_there(&orchestrator, round).await,
        })
    }

    async fn start_there(&self, orchestrator: &Orchestrator, round: &Round) -> News {
        let (reference, key) = (&round.pipeline.reference, &round.run.start_key);
        match orchestrator.start(&self.network, reference, key, &self.run_context(round)).await {
            Ok(started) => News::Started(started.id, started.link),
            Err(Fault::Gone(cause)) => News::Gone(cause),
            Err(Fault::Refused(cause)) => News::refused(cause),
            Err(Fault::Unreachable(cause)) => News::NotSent(cause),
            Err(Fault::Unsure(cause)) => News::Unanswered(cause),
        }
    }

    async fn recover_there(&self, orchestrator: &Orchestrator, round: &Round) -> News {
        let (reference, key, tool) = (&round.pipeline.reference, &round.run.start_key, orchestrator.tool.label());
        match orchestrator.recover(&self.network, reference, key, &self.run_context(round)).await {
            Ok(Some(started)) => News::Started(started.id, started.link),
            Ok(None) => {
                News::unknown(format!("{tool} cannot tell whether the start arrived, so it is not sent again."))
            }
            Err(Fault::Gone(cause) | Fault::Refused(cause)) => {
                News::unknown(format!("The start may have arrived, and {tool} does not say: {cause}"))
            }
            Err(Fault::Unreachable(cause) | Fault::Unsure(cause)) => News::Unanswered(cause),
        }
    }

    async fn follow_there(&self, orchestrator: &Orchestrator, Round { pipeline, run, .. }: &Round, id: &str) -> News {
        let Progress { state, message } = match orchestrator.status(&self.network, &pipeline.reference, id).await {
            Ok(progress) => progress,
            Err(Fault::Gone(cause)) => {
                return News::unknown(format!("{} no longer has the run: {cause}", orchestrator.tool.label()));
            }
            Err(fault) => return News::Unanswered(fault.to_string()),
        };
        let status = match state {
            State::Queued => RunStatus::Queued,
            State::Running => RunStatus::Running,
            State::Succeeded => return News::Ended(RunStatus::Succeeded, None),
            // Airflow cancels a run by failing it.
            State::Failed if run.cancelled_by.is_some() && orchestrator.tool == Tool::Airflow => {
                return News::Ended(RunStatus::Cancelled, None);
            }
            State::Failed => return News::Ended(RunStatus::Failed, message),
            State::Cancelled => return News::Ended(RunStatus::Cancelled, message),
        };
        if run.cancelled_by.is_none() {
            let refused_cancel = run.error.clone().filter(|error| error.starts_with(NOT_CANCELLED));
            return News::Progress(status, refused_cancel.or(message));
        }
        if run.error.as_deref() == Some(ASKED_TO_STOP) {
            return News::Progress(status, run.error.clone());
        }
        match orchestrator.cancel(&self.network, &pipeline.reference, id).await {
            Ok(()) | Err(Fault::Gone(_)) => News::Progress(status, Some(ASKED_TO_STOP.to_owned())),
            Err(Fault::Refused(cause)) => News::CannotCancel(cause),
            Err(Fault::Unreachable(cause) | Fault::Unsure(cause)) => News::Unanswered(cause),
        }
    }
}

const ASKED_TO_STOP: &str = "Its orchestrator was asked to stop it.";
