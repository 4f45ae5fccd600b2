//! Arithmetic that stays finite for any finite input.

/// The median of the first `N` values, or `None` of nothing. It does not allocate.
pub(crate) fn median_of<const N: usize>(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut keys = [0; N];
    let count = keys.iter_mut().zip(values).map(|(key, value)| *key = in_order(value.to_bits().cast_signed())).count();
    if count == 0 {
        return None;
    }
    let value = |key: i64| f64::from_bits(in_order(key).cast_unsigned());
    let (lower, &mut middle, _) = keys[..count].select_nth_unstable(count / 2);
    let below = lower.iter().copied().max().filter(|_| count % 2 == 0);
    Some(below.map_or(value(middle), |below| value(middle).midpoint(value(below))))
}

/// Turns a float's bits into an integer in the order of [`f64::total_cmp`], and back. Integers compare much faster.
fn in_order(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// Holds an overflow at the largest number, so that no later step makes a NaN of it.
pub(crate) fn finite(value: f64) -> f64 {
    value.clamp(f64::MIN, f64::MAX)
}
