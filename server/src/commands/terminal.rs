//! Results for a terminal or a pipe.

use std::io::{self, BufWriter, StdoutLock, Write};

use anyhow::{Context, Result};

/// A reader that stops early, such as `head`, is no failure.
pub fn print(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        printed => printed.context("cannot write the result"),
    }
}

/// A line for each row, the first of which is the heading. A column with nothing under its heading is left out.
pub fn columns<const N: usize>(rows: &[[String; N]], flush_right: [bool; N]) -> Vec<String> {
    let columns: Vec<_> = (0..N)
        .filter(|&column| rows.iter().skip(1).any(|row| !row[column].is_empty()))
        .map(|column| (column, rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default()))
        .collect();
    let line = |row: &[String; N]| {
        let padded = |&(column, width): &(usize, usize)| {
            if flush_right[column] { format!("{:>width$}", row[column]) } else { format!("{:<width$}", row[column]) }
        };
        columns.iter().map(padded).collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// Text from a warehouse or a file, on one line and with nothing that a terminal would obey.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}
