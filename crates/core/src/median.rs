//! Arithmetic that stays finite for any finite input.

/// The median, or `None` of nothing. It reorders `values`.
pub(crate) fn median(values: &mut [f64]) -> Option<f64> {
    let count = values.len();
    if count == 0 {
        return None;
    }
    let (lower, &mut middle, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    Some(if count % 2 == 1 { middle } else { middle.midpoint(lower.iter().copied().fold(f64::MIN, f64::max)) })
}

/// The median of the first `N` values, without allocating.
pub(crate) fn median_of<const N: usize>(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut buffer = [0.0; N];
    let count = buffer.iter_mut().zip(values).map(|(slot, value)| *slot = value).count();
    median(&mut buffer[..count])
}

/// Holds an overflow at the largest number, so that no later step makes a NaN of it.
pub(crate) fn finite(value: f64) -> f64 {
    value.clamp(f64::MIN, f64::MAX)
}
