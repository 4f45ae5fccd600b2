//! The result of a check that is no series of numbers: Freshness, Failures and Schema changes.

use crate::{Explanation, Verdict};

#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub verdict: Verdict,
    /// Completes a sentence that starts with the connection's or stream's name: "failed 2 times in a row".
    pub headline: String,
    pub value: Option<f64>,
    /// The most that `value` may be without alerting.
    pub high: Option<f64>,
    pub explanation: Explanation,
}
