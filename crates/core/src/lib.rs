//! The evaluation core. It has no I/O and no clock: time is always an argument.

mod names;

pub use names::UnknownName;
