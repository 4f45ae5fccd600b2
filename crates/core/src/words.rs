//! Numbers as people read them.

/// "12,480", "12.5", "0.31": whole from 1,000 on, and else with up to four significant digits.
pub fn number(value: f64) -> String {
    significant(value, 4)
}

/// Every digit, for figures that a person typed or that are compared exactly.
pub fn exact(value: f64) -> String {
    if is_everyday(value) { grouped(&value.to_string()) } else { format!("{value:e}") }
}

/// "45 s", "4 min 10 s", "3 h", "2 days": the two largest units, rounded.
pub fn duration(seconds: f64) -> String {
    const MINUTE: f64 = 60.0;
    const HOUR: f64 = 3600.0;
    const DAY: f64 = 86_400.0;
    let rounded_to = |unit: f64| (seconds / unit).round() * unit;
    let (large, small, small_name) = match seconds {
        _ if seconds < 10.0 => return format!("{} s", significant(seconds, 2)),
        _ if rounded_to(1.0) < MINUTE => return format!("{} s", seconds.round()),
        _ if rounded_to(1.0) < HOUR => (MINUTE, 1.0, "s"),
        _ if rounded_to(MINUTE) < 2.0 * DAY => (HOUR, MINUTE, "min"),
        _ => (DAY, HOUR, "h"),
    };
    let total = rounded_to(small);
    let (whole, rest) = ((total / large).floor(), total % large / small);
    let first = match large {
        MINUTE => format!("{whole} min"),
        HOUR => format!("{whole} h"),
        _ => count(whole, "day"),
    };
    if rest >= 1.0 { format!("{first} {} {small_name}", rest.round()) } else { first }
}

/// "1 row", "412 rows".
pub fn count(n: f64, singular: &str) -> String {
    let figure = number(n);
    let plural = if figure == "1" { "" } else { "s" };
    format!("{figure} {singular}{plural}")
}

/// "38%" for 38.2, and "2.5%" for 2.46.
pub fn percent(percentage: f64) -> String {
    format!("{}%", significant(percentage, 2))
}

/// Rounds to `digits` significant digits, but never the whole part.
pub(crate) fn significant(value: f64, digits: i32) -> String {
    if value == 0.0 || !value.is_finite() {
        return value.abs().to_string();
    }
    if !is_everyday(value) {
        let text = format!("{value:.*e}", digits as usize - 1);
        let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        return format!("{}e{exponent}", without_trailing_zeros(mantissa));
    }
    let decimals = (digits - 1 - value.abs().log10().floor() as i32).max(0) as usize;
    grouped(without_trailing_zeros(&format!("{value:.decimals$}")))
}

fn is_everyday(value: f64) -> bool {
    value == 0.0 || (1e-6..1e15).contains(&value.abs())
}

fn without_trailing_zeros(text: &str) -> &str {
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }
}

fn grouped(digits: &str) -> String {
    let mut text = digits.to_owned();
    let first_digit = usize::from(digits.starts_with('-'));
    let mut end = digits.find('.').unwrap_or(digits.len());
    while end > first_digit + 3 {
        end -= 3;
        text.insert(end, ',');
    }
    text
}
