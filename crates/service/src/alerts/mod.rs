//! Telling people, and starting the repair. All of it is decided in the transaction that found the anomaly.

mod announce;
mod delivery;
mod destinations;
mod outbox;
mod pauses;
mod troubles;
mod turn;

pub(crate) use delivery::Courier;
pub use destinations::{DestinationChoice, DestinationHealth, DestinationInput, NewSecret};
pub(crate) use outbox::Outbox;
pub use turn::{PipelineChoice, no_run_words};
