//! Rules, and the settings that a series is judged with.

use jiff::{SignedDuration, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{custom::Window, named_enum, usual, words};

named_enum! {
    /// Low gives the widest usual range, high the narrowest.
    #[derive(Default)]
    pub enum Sensitivity { Low = "low", #[default] Medium = "medium", High = "high" }
}

named_enum! {
    /// Which moves may alert.
    #[derive(Default)]
    pub enum Direction {
        #[default]
        Both = "both",
        Rises = "rises",
        Drops = "drops",
        /// For a percentage rule that only shows the change.
        Neither = "neither",
    }
}

named_enum! {
    pub enum RuleName {
        Above = "above",
        Below = "below",
        PriorPeriod = "prior_period",
        WeekOverWeek = "week_over_week",
        Rolling7DayAvg = "rolling_7day_avg",
        Rolling30DayAvg = "rolling_30day_avg",
        Unusual = "unusual",
        /// Only records the value.
        None = "none",
        Volume = "volume",
        RejectedRecords = "rejected_records",
        Duration = "duration",
    }
}

impl Direction {
    pub(crate) fn watches(self, value: f64, baseline: f64) -> bool {
        match self {
            Self::Both => true,
            Self::Rises => value > baseline,
            Self::Drops => value < baseline,
            Self::Neither => false,
        }
    }
}

impl RuleName {
    /// Whether the rule judges by the usual range, and so has a sensitivity.
    pub const fn has_range(self) -> bool {
        matches!(self, Self::Unusual | Self::Volume | Self::RejectedRecords | Self::Duration)
    }

    pub const fn needs_threshold(self, direction: Direction) -> bool {
        matches!(self, Self::Above | Self::Below) || self.is_percentage() && !matches!(direction, Direction::Neither)
    }

    pub const fn is_percentage(self) -> bool {
        matches!(self, Self::PriorPeriod | Self::WeekOverWeek | Self::Rolling7DayAvg | Self::Rolling30DayAvg)
    }

    pub const fn is_fixed(self) -> bool {
        matches!(self, Self::Above | Self::Below)
    }

    /// How many of the checks just before it a check is compared with.
    pub const fn previous_checks(self) -> usize {
        match self {
            Self::PriorPeriod => 1,
            Self::Rolling7DayAvg => 7,
            Self::Rolling30DayAvg => 30,
            _ => 0,
        }
    }

    /// What a percentage rule compares with.
    pub(crate) const fn compared_with(self) -> &'static str {
        match self {
            Self::PriorPeriod => "the previous value",
            Self::WeekOverWeek => "the value a week earlier",
            Self::Rolling7DayAvg => "the mean of the last 7 values",
            Self::Rolling30DayAvg => "the mean of the last 30 values",
            _ => "what is usual",
        }
    }
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum RuleError {
    #[error("the rule `{0}` needs a threshold")]
    MissingThreshold(RuleName),
    #[error("the threshold must be a finite number")]
    NotFinite,
    #[error("a percentage can't be negative; limit the rule to drops instead")]
    NegativePercentage,
    #[error("only a percentage rule can be limited to neither side; to only record values, use the rule `none`")]
    NoDirection,
}

/// When a value alerts. It is valid by construction, also when read from JSON.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "UncheckedRule")]
pub struct Rule {
    name: RuleName,
    threshold: Option<f64>,
    direction: Direction,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    alerts_on_no_data: bool,
}

#[derive(Deserialize)]
struct UncheckedRule {
    name: RuleName,
    threshold: Option<f64>,
    #[serde(default)]
    direction: Direction,
    #[serde(default)]
    alerts_on_no_data: bool,
}

impl TryFrom<UncheckedRule> for Rule {
    type Error = RuleError;

    fn try_from(rule: UncheckedRule) -> Result<Self, RuleError> {
        Ok(Self::new(rule.name, rule.threshold, rule.direction)?.alerting_on_no_data(rule.alerts_on_no_data))
    }
}

impl Rule {
    pub const VOLUME: Self = Self::plain(RuleName::Volume, Direction::Both);
    pub const REJECTED_RECORDS: Self = Self::plain(RuleName::RejectedRecords, Direction::Rises);
    /// Judges seconds.
    pub const DURATION: Self = Self::plain(RuleName::Duration, Direction::Rises);

    const fn plain(name: RuleName, direction: Direction) -> Self {
        Self { name, threshold: None, direction, alerts_on_no_data: false }
    }

    /// A threshold or direction that the rule has no use for is dropped, since forms send every field.
    pub fn new(name: RuleName, threshold: Option<f64>, direction: Direction) -> Result<Self, RuleError> {
        let direction = match name {
            RuleName::Above | RuleName::Below | RuleName::None | RuleName::Volume => Direction::Both,
            RuleName::Unusual if direction == Direction::Neither => return Err(RuleError::NoDirection),
            RuleName::RejectedRecords | RuleName::Duration => Direction::Rises,
            _ => direction,
        };
        match threshold {
            _ if !name.needs_threshold(direction) => Ok(Self::plain(name, direction)),
            None => Err(RuleError::MissingThreshold(name)),
            Some(number) if !number.is_finite() => Err(RuleError::NotFinite),
            Some(number) if number < 0.0 && name.is_percentage() => Err(RuleError::NegativePercentage),
            Some(_) => Ok(Self { threshold, ..Self::plain(name, direction) }),
        }
    }

    pub const fn alerting_on_no_data(self, alerts_on_no_data: bool) -> Self {
        Self { alerts_on_no_data, ..self }
    }

    pub const fn alerts_on_no_data(&self) -> bool {
        self.alerts_on_no_data
    }

    pub const fn name(&self) -> RuleName {
        self.name
    }

    pub const fn threshold(&self) -> Option<f64> {
        self.threshold
    }

    pub const fn direction(&self) -> Direction {
        self.direction
    }

    /// "alerts when the value is above 20", or what it does instead.
    pub fn behaviour(&self) -> String {
        let (otherwise, also) = match self.alerts_on_no_data {
            true => ("alerts only on no data", ", and on no data"),
            false => ("never alerts", ""),
        };
        match (self.name, self.direction) {
            (RuleName::None, _) => format!("records the value, and {otherwise}"),
            (name, Direction::Neither) => format!("shows the change from {}, and {otherwise}", name.compared_with()),
            _ => format!("alerts when the value {}{also}", self.condition()),
        }
    }

    fn condition(&self) -> String {
        let threshold = words::exact(self.threshold.unwrap_or_default());
        let compared = self.name.compared_with();
        match (self.name, self.direction) {
            (RuleName::Above, _) => format!("is above {threshold}"),
            (RuleName::Below, _) => format!("is below {threshold}"),
            (RuleName::Volume, _) => "is outside its usual range, or is 0 where there are normally rows".into(),
            (RuleName::RejectedRecords, _) => "is above 0 where it is usually 0, or is far above usual".into(),
            (RuleName::Duration, _) => "is much longer than usual".into(),
            (RuleName::Unusual, Direction::Both | Direction::Neither) => "is outside its usual range".into(),
            (RuleName::Unusual, Direction::Rises) => "is above its usual range".into(),
            (RuleName::Unusual, Direction::Drops) => "is below its usual range".into(),
            (_, Direction::Both | Direction::Neither) => format!("differs by more than {threshold}% from {compared}"),
            (_, Direction::Rises) => format!("rises by more than {threshold}% from {compared}"),
            (_, Direction::Drops) => format!("drops by more than {threshold}% from {compared}"),
        }
    }
}

/// Everything that a verdict depends on besides the points.
#[derive(Debug, Clone, PartialEq)]
pub struct Judge {
    pub rule: Rule,
    pub sensitivity: Sensitivity,
    pub zone: TimeZone,
    pub window: Window,
}

/// The history that a check needs: the points at most `span` before it, and no fewer than the last `at_least`.
/// Points marked *Not an anomaly* don't count towards those. More history gives the same result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lookback {
    pub span: SignedDuration,
    pub at_least: usize,
}

impl Judge {
    /// For values that are not windows of a table.
    pub fn new(rule: Rule, sensitivity: Sensitivity, zone: TimeZone) -> Self {
        Self { rule, sensitivity, zone, window: Window::Everything }
    }

    /// Follows "the last run" and the like, which for today so far are those of earlier days.
    pub fn time_of_day_note(&self) -> &'static str {
        if self.window == Window::Today && self.rule.name.previous_checks() > 0 { " at this time of day" } else { "" }
    }

    pub fn lookback(&self) -> Lookback {
        let (days, at_least) = match self.rule.name {
            RuleName::Above | RuleName::Below | RuleName::None => (0, 0),
            RuleName::WeekOverWeek => (8, 0),
            name @ (RuleName::PriorPeriod | RuleName::Rolling7DayAvg | RuleName::Rolling30DayAvg) => {
                (0, name.previous_checks())
            }
            RuleName::Unusual | RuleName::Volume | RuleName::RejectedRecords | RuleName::Duration => {
                (usual::WINDOW_DAYS as i64, usual::MIN_POINTS)
            }
        };
        // A whole day's point may be at any time of its day, and the one that a check replaces doesn't count.
        let (days, at_least) = match self.window {
            Window::LastDay => (days.max(at_least as i64) + 2, at_least + 1),
            Window::Today if self.rule.name.previous_checks() > 0 => (at_least as i64 + 2, 0),
            _ => (days, at_least),
        };
        Lookback { span: SignedDuration::from_hours(days * 24), at_least }
    }
}
