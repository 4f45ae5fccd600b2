//! Outgoing messages, and one attempt at delivering one by email, to Slack or to a webhook.

mod digest;
mod email;
mod mailer;
mod message;
mod post;
mod slack;
mod smtp_server;
mod webhook;

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use url::Url;

use crate::{
    dango,
    network::{self, Network, TIME_LIMIT},
};
pub use digest::still_true;
pub use mailer::{Mailer, check_addresses};
pub use message::{Event, Item, Message, RunNote};
pub use webhook::{check_secret, new_secret, sign};

#[derive(Clone, PartialEq)]
pub enum Channel {
    Email(Vec<String>),
    Slack(Url),
    Webhook {
        url: Url,
        secret: String,
    },
    /// A webhook that takes Dango's format.
    MetricAlert {
        url: Url,
        secret: String,
        alert: dango::Alert,
    },
}

impl fmt::Debug for Channel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Email(addresses) => write!(formatter, "Email({})", addresses.join(", ")),
            Self::Slack(url) => write!(formatter, "Slack({})", network::mask(url)),
            Self::Webhook { url, .. } | Self::MetricAlert { url, .. } => {
                write!(formatter, "Webhook({})", network::mask(url))
            }
        }
    }
}

/// Why an attempt failed. The cause holds no URL and no password, so anyone may be shown it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Failure {
    pub cause: String,
    pub retry: Retry,
    /// The email addresses that got the message all the same.
    pub reached: Vec<String>,
}

impl Failure {
    fn never(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), retry: Retry::Never, reached: Vec::new() }
    }

    pub fn later(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), retry: Retry::Later, reached: Vec::new() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    Never,
    Later,
    /// The receiver asked for this wait: between a second and an hour.
    After(SignedDuration),
}

#[derive(Debug, Clone)]
pub struct Sender {
    network: Network,
    mailer: Option<Mailer>,
}

impl Sender {
    pub fn new(network: Network, mailer: Option<Mailer>) -> Self {
        Self { network, mailer }
    }

    pub fn can_mail(&self) -> bool {
        self.mailer.is_some()
    }

    /// Makes one attempt, of at most 15 seconds.
    pub async fn send(&self, channel: &Channel, message: &Message, now: Timestamp) -> Result<(), Failure> {
        let attempt = async {
            match (channel, &self.mailer) {
                (Channel::Email(addresses), Some(mailer)) => mailer.send(addresses, message).await,
                (Channel::Email(_), None) => {
                    Err(Failure::never("Email is not set up. Start Tidemark with --smtp-url and --smtp-from."))
                }
                (Channel::Slack(url), _) => slack::send(&self.network, url, message, now).await,
                (Channel::Webhook { url, secret }, _) => {
                    webhook::send(&self.network, url, secret, message, webhook::body(message), now).await
                }
                (Channel::MetricAlert { url, secret, alert }, _) => {
                    webhook::send(&self.network, url, secret, message, alert.body(message), now).await
                }
            }
        };
        tokio::time::timeout(TIME_LIMIT, attempt)
            .await
            .unwrap_or_else(|_| Err(Failure::later("No answer came in time")))
    }
}
