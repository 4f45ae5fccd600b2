//! Whether a group moved the whole by more than its share.

/// Groups are alike while their excesses add up to at most this much of the whole change.
const ALIKE: f64 = 1.0 / 3.0;
/// A group stands out from this excess on, as a part of the whole change.
const LEAST_EXCESS: f64 = 0.05;

pub struct Shares {
    pub alike: bool,
    /// For each group, in the order given.
    pub stands_out: Vec<bool>,
}

/// `effects` add up to the whole change. Each yardstick gives every group a size, and the one that fits best counts.
pub fn judge(effects: &[f64], yardsticks: &[Vec<f64>]) -> Shares {
    let whole: f64 = effects.iter().sum();
    let fits = yardsticks.iter().filter_map(|sizes| excesses(effects, sizes, whole));
    let unexplained = |excesses: &Vec<f64>| excesses.iter().sum::<f64>();
    let Some(excesses) = fits.min_by(|one, other| unexplained(one).total_cmp(&unexplained(other))) else {
        return Shares { alike: false, stands_out: effects.iter().map(|effect| *effect != 0.0).collect() };
    };
    let alike = unexplained(&excesses) <= ALIKE;
    let stands_out = |(excess, effect): (&f64, &f64)| !alike && *excess >= LEAST_EXCESS && effect / whole > 0.0;
    Shares { alike, stands_out: excesses.iter().zip(effects).map(stands_out).collect() }
}

/// The part of the whole change that would be gone, had the group moved as the others did.
fn excesses(effects: &[f64], sizes: &[f64], whole: f64) -> Option<Vec<f64>> {
    let all: f64 = sizes.iter().sum();
    let excess = |(effect, size): (&f64, &f64)| {
        let (part, share) = (effect / whole, size / all);
        if share < 1.0 { (part - share) / (1.0 - share) } else { part }.max(0.0)
    };
    (all > 0.0 && whole != 0.0).then(|| effects.iter().zip(sizes).map(excess).collect())
}
