//! Rules, and the settings that a series is judged with.

use jiff::{SignedDuration, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{named_enum, usual, words};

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
}

#[derive(Deserialize)]
struct UncheckedRule {
    name: RuleName,
    threshold: Option<f64>,
    #[serde(default)]
    direction: Direction,
}

impl TryFrom<UncheckedRule> for Rule {
    type Error = RuleError;

    fn try_from(rule: UncheckedRule) -> Result<Self, RuleError> {
        Self::new(rule.name, rule.threshold, rule.direction)
    }
}

impl Rule {
    pub const VOLUME: Self = Self { name: RuleName::Volume, threshold: None, direction: Direction::Both };
    pub const REJECTED_RECORDS: Self =
        Self { name: RuleName::RejectedRecords, threshold: None, direction: Direction::Rises };
    /// Judges seconds.
    pub const DURATION: Self = Self { name: RuleName::Duration, threshold: None, direction: Direction::Rises };

    /// A threshold or direction that the rule has no use for is dropped, since forms send every field.
    pub fn new(name: RuleName, threshold: Option<f64>, direction: Direction) -> Result<Self, RuleError> {
        let direction = match name {
            RuleName::Above | RuleName::Below | RuleName::None | RuleName::Volume => Direction::Both,
            RuleName::Unusual if direction == Direction::Neither => return Err(RuleError::NoDirection),
            RuleName::RejectedRecords | RuleName::Duration => Direction::Rises,
            _ => direction,
        };
        match threshold {
            _ if !name.needs_threshold(direction) => Ok(Self { name, threshold: None, direction }),
            None => Err(RuleError::MissingThreshold(name)),
            Some(number) if !number.is_finite() => Err(RuleError::NotFinite),
            Some(number) if number < 0.0 && name.is_percentage() => Err(RuleError::NegativePercentage),
            Some(_) => Ok(Self { name, threshold, direction }),
        }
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
        match (self.name, self.direction) {
            (RuleName::None, _) => "records the value, and never alerts".to_owned(),
            (name, Direction::Neither) => format!("shows the change from {}, and never alerts", name.compared_with()),
            _ => format!("alerts when the value {}", self.condition()),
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
}

/// The history that a check needs: the points at most `span` before it, and no fewer than the last `at_least`.
/// Points marked *Not an anomaly* don't count towards those. More history gives the same result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lookback {
    pub span: SignedDuration,
    pub at_least: usize,
}

impl Judge {
    pub fn lookback(&self) -> Lookback {
        let (days, at_least) = match self.rule.name {
            RuleName::Above | RuleName::Below | RuleName::None => (0, 0),
            RuleName::PriorPeriod => (0, 1),
            RuleName::WeekOverWeek => (8, 0),
            RuleName::Rolling7DayAvg => (0, 7),
            RuleName::Rolling30DayAvg => (0, 30),
            RuleName::Unusual | RuleName::Volume | RuleName::RejectedRecords | RuleName::Duration => {
                (usual::WINDOW_DAYS as i64, usual::MIN_POINTS)
            }
        };
        Lookback { span: SignedDuration::from_hours(days * 24), at_least }
    }
}
