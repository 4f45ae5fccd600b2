//! What an anomaly shows, and which others that can explain.

use jiff::{SignedDuration, Timestamp};

/// Faults of one table that are found this close together are one, whether or not either explains the other.
const TOGETHER: SignedDuration = SignedDuration::from_hours(1);
/// A daily table is late after 36 hours, and a weekend may lie between. What comes later is a new fault.
const LONGEST_REACH: SignedDuration = SignedDuration::from_hours(72);
/// A daily check may find a fault so long after its effects.
const FOUND_LATE: SignedDuration = SignedDuration::from_hours(24);

/// The likeliest to be a cause first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symptom {
    /// A column or a table is gone, or retyped.
    Broken,
    Failing,
    Stale,
    Short,
    /// Too many rows, or duplicates.
    Surplus,
    Empty,
    WrongValues,
    /// A custom monitor's figure.
    Measure,
    AddedColumn,
    Slow,
}

impl Symptom {
    pub fn is_harmless(self) -> bool {
        self >= Self::AddedColumn
    }

    fn explains(self, effect: Self) -> bool {
        use Symptom::*;
        match self {
            Broken => !effect.is_harmless(),
            Failing | Stale | Short => matches!(effect, Stale | Short | Empty | WrongValues | Measure),
            Surplus => matches!(effect, Surplus | WrongValues | Measure),
            Empty => matches!(effect, Empty | Short | WrongValues | Measure),
            WrongValues => matches!(effect, WrongValues | Measure),
            Measure => matches!(effect, Short | Surplus | Measure),
            // Views pass it on.
            AddedColumn => effect == AddedColumn,
            Slow => false,
        }
    }

    /// Completes "orders …".
    pub fn words(self) -> &'static str {
        match self {
            Self::Broken => "has a breaking schema change",
            Self::Failing => "is failing",
            Self::Stale => "is stale",
            Self::Short => "is short of rows",
            Self::Surplus => "has too many rows or duplicates",
            Self::Empty => "has empty values",
            Self::WrongValues => "fails a test",
            Self::Measure => "has an unusual figure",
            Self::AddedColumn => "gained a column",
            Self::Slow => "is slow",
        }
    }
}

/// An anomaly as grouping sees it. Places are nodes of a [`crate::lineage::Graph`].
#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub id: i64,
    pub symptom: Symptom,
    pub place: usize,
    pub column: Option<String>,
    /// The SQL of a custom monitor.
    pub sql: Option<String>,
    pub sync: Option<i64>,
    /// For a failing test: the dbt project whose builds stop at it.
    pub halts: Option<usize>,
    pub began: Timestamp,
    pub found: Timestamp,
    pub is_alerting: bool,
}

/// Why a fault is in an incident with another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tie {
    SameSync,
    SamePlace,
    Downstream,
    /// The other is a failing test, at which dbt stops.
    Halted,
}

impl Fault {
    fn could_reach(&self, effect: &Self) -> bool {
        // What is made from stale data must go stale, however seldom it is made.
        let is_certain =
            (self.symptom, effect.symptom) == (Symptom::Stale, Symptom::Stale) && self.place != effect.place;
        // A load's size is known when it lands, and explains nothing that was found before.
        let is_of_one_load = self.sync.is_some() && matches!(self.symptom, Symptom::Short | Symptom::Surplus);
        self.is_alerting
            && effect.is_alerting
            && effect.found >= self.began - if is_of_one_load { TOGETHER } else { FOUND_LATE }
            && (is_certain || effect.found.duration_since(self.found) <= LONGEST_REACH)
    }

    /// Of a fault in the same place, or downstream.
    pub(super) fn could_cause(&self, effect: &Self) -> bool {
        self.could_reach(effect) && self.symptom.explains(effect.symptom)
    }

    /// Of a fault downstream, or of the project itself.
    pub(super) fn could_halt(&self, effect: &Self) -> bool {
        let is_left_undone = matches!(effect.symptom, Symptom::Stale | Symptom::Failing);
        self.halts.is_some() && self.could_reach(effect) && is_left_undone
    }

    /// Of a fault in the same place.
    pub(super) fn is_one_with(&self, other: &Self) -> bool {
        let is_together = self.found.duration_since(other.found).abs() <= TOGETHER;
        let could_go_together = |one: &Self, other: &Self| match (one.column.as_ref(), &other.column, &other.sql) {
            (Some(column), _, Some(sql)) if one.symptom == Symptom::Empty => {
                sql.to_lowercase().contains(&column.to_lowercase())
            }
            (Some(column), Some(other), _) => is_together || column.eq_ignore_ascii_case(other),
            _ => true,
        };
        let are_grave =
            self.is_alerting && other.is_alerting && !self.symptom.is_harmless() && !other.symptom.is_harmless();
        let (first, second) = if self.found <= other.found { (self, other) } else { (other, self) };
        let is_another_change = matches!(second.symptom, Symptom::Broken | Symptom::AddedColumn) && !is_together;
        could_go_together(self, other)
            && could_go_together(other, self)
            && !is_another_change
            && (is_together && are_grave || first.could_cause(second) || second.could_cause(first))
    }
}
