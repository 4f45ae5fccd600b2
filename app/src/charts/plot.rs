//! The band and the line.

use std::ops::Range;

use plotters::prelude::*;
use tidemark_core::Check;

const CANVAS: (u32, u32) = (2000, 600);
// Stand-ins that the style sheet recognizes and replaces.
const BAND: RGBColor = RGBColor(1, 1, 1);
const LINE: RGBColor = RGBColor(2, 2, 2);
const LIMIT: RGBColor = RGBColor(3, 3, 3);
/// A pause this many times the usual one shows as a break.
const BREAK_AFTER_GAPS: i64 = 4;

/// What the chart's edges stand for.
#[derive(Debug, Clone)]
pub struct Scale {
    pub seconds: Range<f64>,
    pub values: Range<f64>,
}

impl Scale {
    /// None if there is no value to show.
    pub fn fitting(checks: &[Check]) -> Option<Self> {
        checks.iter().find_map(|check| check.value)?;
        let figures = checks.iter().flat_map(|check| [check.value, check.low, check.high]).flatten();
        // Far beyond any real figure, and small enough that a span never overflows.
        let figures = figures.filter(|figure| figure.is_finite()).map(|figure| figure.clamp(-1e300, 1e300));
        let (low, high) = figures.fold((f64::MAX, f64::MIN), |(low, high), figure| (low.min(figure), high.max(figure)));
        let margin = if high - low > high.abs() * 1e-9 { (high - low) * 0.08 } else { (high.abs() * 0.1).max(1.0) };
        let bottom = if low >= 0.0 && low < (high - low).max(margin) { 0.0 } else { low - margin };
        let (first, last) = (seconds(checks.first()?), seconds(checks.last()?));
        let edge = ((last - first) * 0.015).max(30.0);
        Some(Self { seconds: first - edge..last + edge, values: bottom..high + margin })
    }

    /// From the left, as a share of the width.
    pub fn x(&self, seconds: f64) -> f64 {
        (seconds - self.seconds.start) / (self.seconds.end - self.seconds.start)
    }

    /// From the top, as a share of the height.
    pub fn y(&self, value: f64) -> f64 {
        (self.values.end - self.within(value)) / (self.values.end - self.values.start)
    }

    fn within(&self, value: f64) -> f64 {
        value.clamp(self.values.start, self.values.end)
    }
}

pub fn seconds(check: &Check) -> f64 {
    check.at.as_millisecond() as f64 / 1000.0
}

/// The stretches between missing values and long pauses.
pub fn unbroken(checks: &[Check], break_at_pauses: bool) -> Vec<&[Check]> {
    let gap = |pair: &[Check]| pair[1].at.duration_since(pair[0].at).as_secs();
    let mut gaps: Vec<_> = checks.windows(2).map(gap).collect();
    gaps.sort_unstable();
    let usual = gaps.get(gaps.len() * 3 / 4).filter(|_| break_at_pauses);
    let longest = usual.map_or(i64::MAX, |usual| (*usual).max(60) * BREAK_AFTER_GAPS);
    let joined = |a: &Check, b: &Check| a.value.is_some() && b.value.is_some() && gap(&[*a, *b]) <= longest;
    checks.chunk_by(joined).filter(|stretch| stretch[0].value.is_some()).collect()
}

/// Keeps the lowest and the highest of every `step` checks, so that no extreme is lost.
pub fn thinned(checks: &[Check], step: usize) -> Vec<Check> {
    if step <= 2 {
        return checks.to_vec();
    }
    let by_value = |a: &&Check, b: &&Check| a.value.unwrap_or(0.0).total_cmp(&b.value.unwrap_or(0.0));
    let extremes = |chunk: &[Check]| {
        let mut pair: Vec<_> =
            chunk.iter().min_by(by_value).into_iter().chain(chunk.iter().max_by(by_value)).copied().collect();
        pair.sort_by_key(|check| check.at);
        pair
    };
    checks.chunks(step).flat_map(extremes).collect()
}

/// An `<svg>` that fills its parent.
pub fn shapes(stretches: &[Vec<Check>], scale: &Scale) -> Option<String> {
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, CANVAS).into_drawing_area();
        let mut chart = ChartBuilder::on(&area).build_cartesian_2d(scale.seconds.clone(), scale.values.clone()).ok()?;
        let sides = |check: &Check| (check.low.is_some(), check.high.is_some());
        let edge = |checks: &[Check], figure: fn(&Check) -> Option<f64>, otherwise: f64| -> Vec<_> {
            checks.iter().map(|check| (seconds(check), scale.within(figure(check).unwrap_or(otherwise)))).collect()
        };
        for stretch in stretches {
            for ranged in
                stretch.chunk_by(|a, b| sides(a) == sides(b)).filter(|ranged| sides(&ranged[0]) != (false, false))
            {
                let mut top = edge(ranged, |check| check.high, scale.values.end);
                let mut bottom = edge(ranged, |check| check.low, scale.values.start);
                for side in [&mut top, &mut bottom] {
                    widen(side, scale);
                }
                match sides(&ranged[0]) {
                    (false, true) => chart.draw_series(LineSeries::new(top.clone(), LIMIT)).map(drop).ok()?,
                    (true, false) => chart.draw_series(LineSeries::new(bottom.clone(), LIMIT)).map(drop).ok()?,
                    _ => {}
                }
                top.extend(bottom.into_iter().rev());
                chart.draw_series([Polygon::new(top, BAND.filled())]).ok()?;
            }
            chart.draw_series(LineSeries::new(edge(stretch, |check| check.value, 0.0), LINE)).ok()?;
        }
        area.present().ok()?;
    }
    let (_, inside) = svg.split_once('>')?;
    Some(format!(r#"<svg viewBox="0 0 {} {}" preserveAspectRatio="none" class="shapes">{inside}"#, CANVAS.0, CANVAS.1))
}

/// Carries an edge a little past its ends, so that the first and last points lie inside their band and a lone one has one.
fn widen(edge: &mut Vec<(f64, f64)>, scale: &Scale) {
    let by = (scale.seconds.end - scale.seconds.start) * 0.008;
    if let (Some(&(start, first)), Some(&(end, last))) = (edge.first(), edge.last()) {
        edge.insert(0, (start - by, first));
        edge.push((end + by, last));
    }
}
