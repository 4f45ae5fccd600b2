//! One request and its answer, and what a failure says about whether the request took effect.

use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;

use super::Fault;
use crate::network::{describe, is_not_allowed};

const LONGEST_QUOTE: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Reads,
    Changes,
}

impl Effect {
    /// The fault of a request that may have arrived, but got no usable answer.
    pub fn in_doubt(self, cause: String) -> Fault {
        match self {
            Self::Reads => Fault::Unreachable(cause),
            Self::Changes => Fault::Unsure(cause),
        }
    }

    pub fn fault(self, status: StatusCode, cause: String) -> Fault {
        match status.as_u16() {
            408 | 429 => Fault::Unreachable(cause),
            // A gateway may have passed the request on before it gave up.
            500.. => self.in_doubt(cause),
            _ => Fault::Refused(cause),
        }
    }
}

pub(super) struct Answer {
    pub status: StatusCode,
    pub effect: Effect,
    pub body: Vec<u8>,
    /// Why the body is not whole.
    pub cut_short: Option<String>,
}

impl Answer {
    /// Null if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// A proxy's "not found" page says nothing about a job or a run.
    pub fn says_gone(&self) -> bool {
        self.status == StatusCode::NOT_FOUND && self.json().is_object()
    }
}

/// Sends the request, and reads at most `limit` bytes of the answer.
pub(super) async fn exchange(request: RequestBuilder, effect: Effect, limit: usize) -> Result<Answer, Fault> {
    let mut response = request.send().await.map_err(|error| {
        let (is_hopeless, is_connect) = (error.is_builder() || is_not_allowed(&error), error.is_connect());
        match describe(error) {
            cause if is_hopeless => Fault::Refused(cause),
            cause if is_connect => Fault::Unreachable(cause),
            cause => effect.in_doubt(cause),
        }
    })?;
    let mut body = Vec::new();
    let cut_short = loop {
        match response.chunk().await {
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            Ok(None) => break None,
            Err(error) => break Some(describe(error)),
        }
        if body.len() > limit {
            body.truncate(limit);
            break Some(format!("it is longer than {limit} bytes"));
        }
    };
    Ok(Answer { status: response.status(), effect, body, cut_short })
}

/// The other side's words on one short line, without the secrets that it may have echoed.
pub(super) fn quote<'a>(text: &str, secrets: impl IntoIterator<Item = &'a str>) -> String {
    let mut secrets: Vec<_> = secrets.into_iter().filter(|secret| !secret.is_empty()).collect();
    // One may hold another.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let mut text = crate::terminal::plain(text);
    for secret in secrets {
        let in_json = Value::from(secret).to_string();
        text = text.replace(&in_json[1..in_json.len() - 1], "[hidden]").replace(secret, "[hidden]");
    }
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.take(LONGEST_QUOTE).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
