//! Monitors: their settings, states and backtests.

mod backtest;
mod built_in;
mod mute;
mod seed;
mod settings;
mod states;

pub use backtest::BacktestChart;
pub(crate) use built_in::BuiltIns;
pub use built_in::{BUILT_INS, BuiltIn};
pub use mute::{Mute, MuteOutcome, MuteSpan, MuteTarget};
pub(crate) use seed::seed_built_ins;
pub(crate) use settings::Effective;
pub use settings::{MonitorPatch, OverrideSettings};
pub use states::*;
use tidemark_core::RuleName;
use tidemark_store::{Connection, Db, EnvironmentId, Monitor, MonitorKind, NamedAnomaly};

use crate::{Error, Result};

pub(crate) async fn monitor_by_slug(db: &mut Db, environment: EnvironmentId, slug: &str) -> Result<Monitor> {
    db.monitor_by_slug(environment, slug).await?.ok_or_else(|| Error::missing(format!("monitor “{slug}”")))
}

pub(crate) async fn connection_named(db: &mut Db, environment: EnvironmentId, name: &str) -> Result<Connection> {
    db.connection_named(environment, name).await?.ok_or_else(|| Error::missing(format!("connection “{name}”")))
}

pub(crate) fn has_usual_range(found: &NamedAnomaly) -> bool {
    found.anomaly.rule.is_some_and(RuleName::has_range)
}

/// Whether the cause stays true from check to check, so that dismissing it must silence it.
pub(crate) fn is_standing_condition(found: &NamedAnomaly) -> bool {
    matches!(found.kind, MonitorKind::Freshness | MonitorKind::Failures)
        || matches!(found.anomaly.rule, Some(RuleName::Above | RuleName::Below))
        || found.kind == MonitorKind::Custom && found.anomaly.value.is_none()
}
