
pub mod reports;
