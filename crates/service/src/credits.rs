//! Credits cap what the organization spends on checks and runs in a calendar month, by UTC.

use jiff::Timestamp;
use tidemark_store::{CreditUse, Pipeline, Spender};

pub(crate) fn for_run(pipeline: &Pipeline, credits: i64, at: Timestamp) -> CreditUse {
    CreditUse {
        month: at.strftime("%Y-%m").to_string(),
        spender: Spender::Pipeline,
        subject: pipeline.id.0,
        environment_id: pipeline.environment_id,
        name: pipeline.name.clone(),
        times: 1,
        credits,
    }
}
