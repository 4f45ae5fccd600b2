//! Reads users' files and runs users' SQL.

pub mod series_file;
