//! How far the range reaches beyond its centres.

use super::level::Scale;
use super::window::Window;
use crate::median::finite;
use crate::{RuleName, Sensitivity};

/// The margin of a measure that has only ever been 0, and so has no size to go by.
const WITHOUT_SIZE: f64 = 0.001;

/// The margin at a centre is the largest of four terms.
pub(super) struct Margin {
    pub multiple: f64,
    pub spread: f64,
    pub is_relative: bool,
    /// The least share of the centre.
    pub share: f64,
    /// The least multiple of the centre's square root, by which a count varies from chance alone.
    pub roots: f64,
    /// The least margin at any centre.
    pub least: f64,
    /// The measure's mean size, where `least` is a share of it.
    pub size: Option<f64>,
}

impl Margin {
    pub fn new(window: &Window, scale: Scale, spread: f64) -> Self {
        let by_sensitivity = |low: f64, medium: f64, high: f64| match window.judge.sensitivity {
            Sensitivity::Low => low,
            Sensitivity::Medium => medium,
            Sensitivity::High => high,
        };
        let (share, roots) = (by_sensitivity(0.3, 0.2, 0.15), by_sensitivity(4.0, 3.0, 2.0));
        let size = (window.rule() == RuleName::Unusual).then(|| mean_size(window)).filter(|size| *size > 0.0);
        let (share, roots, least) = match window.rule() {
            RuleName::Volume => (share, roots, 10.0),
            RuleName::RejectedRecords => (by_sensitivity(2.0, 1.0, 0.5), roots, 10.0),
            RuleName::Duration => (by_sensitivity(1.0, 0.5, 0.3), 0.0, by_sensitivity(120.0, 60.0, 30.0)),
            _ => (share, 0.0, size.map_or(WITHOUT_SIZE, |size| size * (share / 2.0))),
        };
        let multiple = by_sensitivity(7.0, 5.0, 3.5);
        Self { multiple, spread, is_relative: scale == Scale::Relative, share, roots, least, size }
    }

    /// From the spread, the share, the square root and the least margin.
    pub fn terms(&self, centre: f64) -> [f64; 4] {
        let size = centre.abs();
        let spread = if self.is_relative { self.spread * size } else { self.spread };
        [self.multiple * spread, self.share * size, self.roots * size.sqrt(), self.least].map(finite)
    }

    pub fn at(&self, centre: f64) -> f64 {
        self.terms(centre).into_iter().fold(0.0, f64::max)
    }
}

fn mean_size(window: &Window) -> f64 {
    let count = window.overview().len() as f64;
    finite(window.overview().map(|index| window.value(index).abs() / count).sum())
}
