//! Making, redefining and deleting custom monitors.

use tidemark_store::{CustomMonitor, Definition, JobKind, Monitor, MonitorKind, Resolution, Right, Subject, Within};

use super::{MonitorSpec, baseline, custom_part};
use crate::{
    Access, Error, MonitorPatch, NewSecret, Result, Service, error::one_line, ledger::Ledger, monitors::monitor_by_slug,
};

const LONGEST_SLUG: usize = 60;
/// Pages that sit beside the monitors' own.
const RESERVED_SLUGS: [&str; 1] = ["new"];

impl Service {
    /// The patch must give a name and a spec. Returns the slug, which is made from the name unless one is given.
    pub async fn create_monitor(
        &self,
        access: &Access,
        slug: Option<&str>,
        patch: MonitorPatch,
    ) -> Result<(String, Vec<NewSecret>)> {
        let environment = access.require(Right::EditMonitors)?;
        let name = one_line("name", patch.name.as_deref().unwrap_or_default(), MonitorPatch::LONGEST_NAME)?;
        let mut ledger = self.ledger(environment).await?;
        let slug = free_slug(&mut ledger, slug, &name).await?;
        let mut monitor = Monitor::new(environment, MonitorKind::Custom, &slug, &name);
        monitor.id = ledger.db.add_monitor(&monitor).await?;
        let patch = MonitorPatch { spec: Some(patch.spec.unwrap_or_default()), ..patch };
        let changes = self.patch_monitor(&mut ledger, access, &mut monitor, patch).await?;
        self.audit(&mut ledger.db, access, "Created a monitor", changes.of(&name).unwrap_or(name)).await?;
        let secrets = std::mem::take(&mut ledger.new_secrets);
        ledger.commit().await?;
        Ok((slug, secrets))
    }

    /// Whether saving this would have the monitor measure something else.
    pub async fn starts_new_baseline(&self, access: &Access, slug: &str, spec: &MonitorSpec) -> Result<bool> {
        let environment = access.require(Right::View)?;
        let mut db = self.store.read();
        let monitor = monitor_by_slug(&mut db, environment, slug).await?;
        let (_, resolved) = spec.checked(&mut db, environment).await?;
        Ok(resolved.key != custom_part(&mut db, &monitor).await?.measure_key)
    }

    /// Its history and anomalies go with it.
    pub async fn delete_monitor(&self, access: &Access, slug: &str) -> Result<()> {
        let environment = access.require(Right::EditMonitors)?;
        let mut ledger = self.ledger(environment).await?;
        let monitor = monitor_by_slug(&mut ledger.db, environment, slug).await?;
        custom_part(&mut ledger.db, &monitor).await?;
        for found in
            ledger.db.unresolved_anomalies(environment, Within { monitor: Some(monitor.id), connection: None }).await?
        {
            ledger.abandon(found.anomaly, Resolution::SwitchedOff, access.actor().name()).await?;
        }
        ledger.forget_failure(&monitor).await?;
        ledger.link_messages_to("/insights/monitors");
        ledger.db.delete_monitor(monitor.id).await?;
        self.audit(&mut ledger.db, access, "Deleted a monitor", monitor.name).await?;
        ledger.commit().await
    }
}

pub(crate) async fn free_slug(ledger: &mut Ledger, wanted: Option<&str>, name: &str) -> Result<String> {
    let lower = wanted.unwrap_or(name).to_lowercase();
    let words: Vec<_> = lower
        .split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
        .collect();
    let joined: String = words.join("-").chars().take(LONGEST_SLUG).collect();
    let stem = Some(joined.trim_end_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("monitor");
    if wanted.is_some_and(|wanted| wanted != stem) {
        return Err(Error::invalid("slug", format!("Use at most {LONGEST_SLUG} lower-case letters, digits, - and _.")));
    }
    let (mut slug, mut number) = (stem.to_owned(), 1);
    while RESERVED_SLUGS.contains(&slug.as_str())
        || ledger.db.monitor_by_slug(ledger.environment.id, &slug).await?.is_some()
    {
        if wanted.is_some() {
            return Err(Error::invalid("slug", format!("“{slug}” is taken.")));
        }
        number += 1;
        slug = format!("{stem}-{number}");
    }
    Ok(slug)
}

/// Gives the monitor this definition, be it its first. Returns it in words if it is a change.
pub(crate) async fn redefine(
    ledger: &mut Ledger,
    access: &Access,
    monitor: &Monitor,
    spec: &MonitorSpec,
) -> Result<Option<String>> {
    if monitor.kind != MonitorKind::Custom {
        return Err(Error::invalid("rule", "What a built-in monitor measures cannot be changed."));
    }
    let (definition, resolved) = spec.checked(&mut ledger.db, monitor.environment_id).await?;
    let before = ledger.db.custom_monitor(monitor.id).await?;
    if before.as_ref().is_some_and(|before| before.definition == definition) {
        return Ok(None);
    }
    if writes_sql(&definition, before.as_ref().map(|before| &before.definition)) {
        access.require(Right::Sql)?;
    }
    let words = format!("{}, checked {}", definition.rule.behaviour(), definition.cadence.describe());
    let new_baseline = before.as_ref().is_some_and(|before| before.measure_key != resolved.key);

    // Points carry their rule's working, so under another rule the history is judged afresh.
    match before {
        Some(before) if !new_baseline && before.definition.rule.name() == definition.rule.name() => {
            let lookups = CustomMonitor::new(monitor.id, before.series_id, definition, resolved.key);
            let CustomMonitor { awaited_replay_id, days, measured_at, waiting_since, .. } = before;
            ledger
                .db
                .save_custom_monitor(&CustomMonitor { awaited_replay_id, days, measured_at, waiting_since, ..lookups })
                .await?;
        }
        before => drop(baseline::start(ledger, monitor, definition, &resolved, before, access.actor().name()).await?),
    }
    ledger.db.schedule(JobKind::Check, monitor.id.0, ledger.now).await?;
    Ok(Some(if new_baseline { format!("{words}, with a new baseline") } else { words }))
}

/// Tables, expressions and dimensions are SQL. Choosing among saved queries is not.
pub(super) fn writes_sql(definition: &Definition, before: Option<&Definition>) -> bool {
    let new_table = matches!(definition.subject, Subject::Table { .. })
        && before.is_none_or(|before| before.subject != definition.subject);
    let known = |dimension| {
        before.is_some_and(|before| before.subject == definition.subject && before.dimensions.contains(dimension))
    };
    new_table || !definition.dimensions.iter().all(known)
}
