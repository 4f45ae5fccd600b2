use tidemark_core::{Point, Rule, RuleName, words};

/// One line on why the point alerts.
pub fn headline(name: &str, rule: &Rule, point: &Point) -> String {
    let value = words::number(point.value);
    let compared_with = match rule.name() {
        RuleName::Above | RuleName::Below => {
            let threshold = words::exact(rule.threshold().unwrap_or_default());
            // Rounding must not make it read "20, above 20".
            let value = if value == threshold { words::exact(point.value) } else { value };
            return format!("{name} is {value}, {} {threshold}", rule.name());
        }
        RuleName::PriorPeriod => "the last run",
        RuleName::WeekOverWeek => "a week ago",
        RuleName::Rolling7DayAvg => "the mean of its last 7 values",
        RuleName::Rolling30DayAvg => "the mean of its last 30 values",
        _ => {
            let usual = match (point.low.map(words::number), point.high.map(words::number)) {
                (Some(low), Some(high)) => format!("{low} to {high}"),
                (Some(low), None) => format!("at least {low}"),
                (None, high) => format!("at most {}", high.unwrap_or_default()),
            };
            return format!("{name} is {value}, usually {usual}");
        }
    };
    match point.change_pct() {
        Some(change) => {
            let side = if change > 0.0 { "above" } else { "below" };
            format!("{name} is {value}, {} {side} {compared_with}", words::percent(change.abs()))
        }
        None => format!("{name} is {value}, against 0 for {compared_with}"),
    }
}
