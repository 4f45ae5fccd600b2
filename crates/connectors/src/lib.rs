pub mod network;
pub mod reports;
