//! Misses of a size that the history holds several of, which the MAD cannot see.

use super::digest::{Extreme, Hour};
use super::level::Scale;
use super::sample::Sample;
use crate::median::finite;

/// The range reaches this much further than the blips did, since no two are quite alike.
pub(super) const HEADROOM: f64 = 1.1;
const SEVERAL: usize = 3;
/// Among loads that come hourly or less often, one in this many may well be a fault.
const POINTS_PER_FAULT: usize = 14;

/// The blips on one side of the range.
#[derive(Default)]
pub(super) struct Blips {
    /// The index and size of the largest ones, largest first. Empty unless there are several.
    pub largest: Vec<(usize, f64)>,
}

/// Large misses in a row. An anomaly is one, however long it lasts.
struct Blip {
    index: usize,
    size: f64,
    last_hour: i64,
    is_fault: bool,
}

impl Blips {
    /// Those below and above that would reach beyond `margin` from today's `centre`.
    pub fn find(sample: &Sample, scale: Scale, centre: f64, margin: f64) -> [Self; 2] {
        let is_noisy = sample.is_noisy();
        let several = if is_noisy { SEVERAL } else { SEVERAL + sample.settled / POINTS_PER_FAULT };
        // Among rarer points only a burst, which more than doubles the centre, is told from a fault.
        let least = if is_noisy { [margin / HEADROOM; 2] } else { [f64::MAX, centre.abs().max(margin / HEADROOM)] };
        let offset = sample.offset();
        // A dip takes a share of whatever is there at the time, whereas a spike adds an amount.
        let dips_are_shares = scale == Scale::Relative && centre > 0.0;
        let mut sides: [Vec<Blip>; 2] = Default::default();
        // A backtest looks at 672 hours for each check, and nearly all end here.
        let may_count = |Hour { extremes: [dip, spike], .. }: &&Hour| {
            (if dips_are_shares { dip.share * centre } else { dip.miss } > least[0]) | (spike.miss > least[1])
        };
        for hour in sample.hours().iter().filter(may_count) {
            let goes_on = |last: &Blip| {
                hour.continues_since.is_some_and(|opened| last.last_hour >= opened)
                    || is_noisy && hour.number == last.last_hour + 1
            };
            for (side, blips) in sides.iter_mut().enumerate() {
                let Extreme { index, miss, share, is_fault } = hour.extremes[side];
                let size =
                    if side == 0 && dips_are_shares && share.is_finite() { finite(share * centre) } else { miss };
                if size <= least[side] || !sample.teaches(index - offset) {
                    continue;
                }
                let blip = Blip { index: index - offset, size, last_hour: hour.number, is_fault };
                match blips.last_mut() {
                    Some(last) if goes_on(last) => last.join(blip),
                    _ => blips.push(blip),
                }
            }
        }
        sides.map(|mut blips| {
            blips.retain(|blip| !blip.is_fault);
            if blips.len() < several {
                return Self::default();
            }
            let largest_first =
                |one: &Blip, other: &Blip| other.size.total_cmp(&one.size).then(one.index.cmp(&other.index));
            blips.select_nth_unstable_by(several - 1, largest_first).0.sort_unstable_by(largest_first);
            Self { largest: blips[..several].iter().map(|blip| (blip.index, blip.size)).collect() }
        })
    }

    /// How far from the likeliest centre they make the range reach.
    pub fn reach(&self) -> f64 {
        self.largest.last().map_or(0.0, |(_, size)| finite(size * HEADROOM))
    }
}

impl Blip {
    fn join(&mut self, next: Self) {
        if next.size > self.size {
            (self.index, self.size) = (next.index, next.size);
        }
        self.last_hour = next.last_hour;
        self.is_fault |= next.is_fault;
    }
}
