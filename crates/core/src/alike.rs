//! The baseline of a check off its schedule: windows like its own, which no scheduled check measured.

use jiff::Timestamp;

use crate::{Judge, Mark, Point, Series};

/// Judges `windows`, oldest first, as a monitor that had measured them would have. Each comes with the mark that a
/// review gave to the scheduled check over the same rows, and counts as that check does.
pub fn alike_points(judge: &Judge, windows: impl IntoIterator<Item = (Timestamp, f64, Option<Mark>)>) -> Vec<Point> {
    let mut series = Series::default();
    for (at, value, mark) in windows.into_iter().filter(|(.., mark)| *mark != Some(Mark::NotAnomaly)) {
        series.step(judge, at, value);
        if let Some(since) = series.state.open_since().filter(|_| mark == Some(Mark::NewNormal)) {
            series.state.close(false);
            series.accept_since(since);
        }
    }
    series.points().to_vec()
}
