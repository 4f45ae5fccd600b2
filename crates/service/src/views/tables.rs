//! The watched tables, worst first.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
};

use jiff::Timestamp;
use tidemark_core::{LabelFilter, tables::unquoted};
use tidemark_store::{
    AssetId, Db, Environment, Monitor, Outcome, Right, TableCondition, Trouble, WarehouseId, Watch, WatchedTable,
};

use super::monitors::MonitorState;
use crate::{
    Access, Result, Service, base::text::sentence, evaluate::settings::AllSettings, sources::built_ins::BuiltIn,
};

#[derive(Debug, Clone)]
pub struct TableView {
    pub id: AssetId,
    /// As it is written in SQL.
    pub name: String,
    pub warehouse_id: WarehouseId,
    pub warehouse: String,
    pub is_view: bool,
    pub time_column: Option<String>,
    pub rows: Option<i64>,
    pub changed_at: Option<Timestamp>,
    /// When a pass last found it as it is.
    pub checked_at: Option<Timestamp>,
    pub state: MonitorState,
    pub reason: Option<String>,
    /// It counts as OK, though its last check was not healthy.
    pub is_unhealthy: bool,
}

impl TableView {
    /// What stands for it where a connection's name can: in overrides, mutes and the filter of anomalies.
    pub fn root_name(&self) -> String {
        WatchedTable::root_name(&self.warehouse, &self.name)
    }
}

#[derive(Debug, Clone, Default)]
pub struct TableFilter {
    /// A part of the name, in any case of letters.
    pub find: String,
    pub labels: LabelFilter,
    pub state: Option<MonitorState>,
}

#[derive(Debug, Clone, Default)]
pub struct TablePage {
    pub tables: Vec<TableView>,
    /// How many pass the filter.
    pub matching: usize,
    /// The same for each state that the filter could have.
    pub counts: BTreeMap<MonitorState, usize>,
    /// These two are of all tables.
    pub total: usize,
    pub unread: usize,
}

/// What tables' states are worked out from.
pub(super) struct TableStates {
    pub all_settings: AllSettings,
    pub watches: Vec<Watch>,
    warehouses: HashMap<WarehouseId, String>,
    troubles: HashMap<AssetId, Vec<Trouble>>,
    now: Timestamp,
}

impl TableStates {
    /// For these tables, of which there must be some.
    pub async fn load(db: &mut Db, environment: &Environment, ids: &[AssetId], now: Timestamp) -> Result<Self> {
        let troubles = db.standings_on(ids).await?.into_iter().filter_map(|standing| standing.trouble());
        Self::with(db, environment, troubles.collect(), now).await
    }

    async fn with(db: &mut Db, environment: &Environment, mut all: Vec<Trouble>, now: Timestamp) -> Result<Self> {
        let (watches, mut warehouses, mut troubles) =
            (db.watches(environment.id).await?, HashMap::new(), HashMap::new());
        for watch in &watches {
            warehouses
                .extend(db.warehouse(environment.id, watch.warehouse_id).await?.map(|found| (found.id, found.name)));
        }
        all.sort_by_key(|trouble| trouble.monitor_id);
        for standing in all {
            troubles.entry(standing.root_id).or_insert_with(Vec::new).push(standing);
        }
        Ok(Self { all_settings: AllSettings::load(db, environment).await?, watches, warehouses, troubles, now })
    }

    pub fn monitors(&self) -> impl Iterator<Item = &Monitor> {
        let covers = |monitor: &&Monitor| BuiltIn::of(&monitor.kind).is_some_and(BuiltIn::covers_tables);
        self.all_settings.built_in_monitors.iter().filter(covers)
    }

    pub fn watch_of(&self, table: &WatchedTable) -> Option<&Watch> {
        let mut on_its_warehouse = self.watches.iter().filter(|watch| watch.warehouse_id == table.warehouse_id);
        match on_its_warehouse.clone().count() {
            1 => on_its_warehouse.next(),
            _ => on_its_warehouse.filter(|watch| table.is_in(watch)).max_by_key(|watch| watch.checked_at),
        }
    }

    /// The worst of its monitors that are not simply OK, and why.
    fn trouble(&self, table: AssetId) -> Option<(MonitorState, Option<String>)> {
        let state = |standing: &Trouble| {
            let monitor = self.monitors().find(|monitor| monitor.id == standing.monitor_id)?;
            let state = MonitorState::of(standing.outcome, self.all_settings.effective(monitor, table), self.now);
            (state != MonitorState::Off).then(|| (state, standing.reason.clone()))
        };
        self.troubles.get(&table)?.iter().filter_map(state).min_by_key(|(state, _)| *state)
    }

    /// With why, and whether it counts as OK though its last check was not healthy.
    fn state(&self, table: &WatchedTable, condition: TableCondition) -> (MonitorState, Option<String>, bool) {
        let has_stopped = self.watches.iter().any(|watch| matches!(watch.outcome, Outcome::Paused | Outcome::Error));
        let (watch, trouble) = (has_stopped.then(|| self.watch_of(table)).flatten(), self.trouble(table.id));
        let is_unhealthy = matches!(trouble, Some((MonitorState::Ok, _)));
        let (state, reason) = match (watch.map(|watch| (watch.outcome, &watch.reason)), trouble) {
            _ if self.monitors().all(|monitor| !self.all_settings.effective(monitor, table.id).enabled) => {
                (MonitorState::Off, None)
            }
            (Some((Outcome::Paused, reason)), _) => (MonitorState::Paused, reason.clone()),
            (Some((Outcome::Error, reason)), _) => (MonitorState::Error, reason.as_ref().map(sentence)),
            _ if condition == TableCondition::Failing => (MonitorState::Error, table.error.as_ref().map(sentence)),
            (_, Some(trouble)) => trouble,
            _ if table.is_gone => (MonitorState::NoData, Some("It is gone".to_owned())),
            _ if condition == TableCondition::Unread => (MonitorState::Learning, Some("Not read yet".to_owned())),
            _ if condition == TableCondition::Empty => (MonitorState::NoData, Some("It is empty".to_owned())),
            _ if condition == TableCondition::Learning => {
                (MonitorState::Learning, Some("It has too little history yet".to_owned()))
            }
            _ => (MonitorState::Ok, None),
        };
        (state, reason, is_unhealthy)
    }

    pub fn view(&self, table: WatchedTable) -> TableView {
        let (watch, (state, reason, is_unhealthy)) = (self.watch_of(&table), self.state(&table, table.condition()));
        TableView {
            id: table.id,
            warehouse_id: table.warehouse_id,
            warehouse: self.warehouses.get(&table.warehouse_id).cloned().unwrap_or_default(),
            is_view: table.is_view,
            time_column: table.time_column.as_deref().map(unquoted),
            rows: table.row_count,
            changed_at: table.changed_at,
            checked_at: table
                .judged_at
                .map(|own| watch.and_then(|watch| watch.checked_at).map_or(own, |pass| pass.max(own))),
            name: table.name,
            state,
            reason,
            is_unhealthy,
        }
    }
}

impl Service {
    /// One that is gone is listed until that has been acknowledged.
    #[crate::boxed]
    pub async fn tables(&self, access: &Access, filter: &TableFilter, places: Range<usize>) -> Result<TablePage> {
        let (id, environment, mut db) = (access.require(Right::View)?, access.stored_environment(), self.store.read());
        let (map, conditions, troubles) =
            (self.map(&mut db, environment).await?, db.table_conditions(id).await?, db.troubles(id).await?);
        let states = TableStates::with(&mut db, environment, troubles, self.now()).await?;
        let (find, mut page, mut matching) = (filter.find.trim().to_lowercase(), TablePage::default(), Vec::new());
        let is_open = |table: &WatchedTable| {
            states.troubles.get(&table.id).is_some_and(|all| all.iter().any(|each| each.is_open))
        };
        for table in map.landings.tables.iter().filter(|table| !table.is_gone || is_open(table)) {
            let condition = conditions.get(&table.id).copied().unwrap_or(TableCondition::Read);
            page.total += 1;
            page.unread += usize::from(condition == TableCondition::Unread);
            if (find.is_empty() || table.name.to_lowercase().contains(&find))
                && (filter.labels.is_empty() || filter.labels.admits(&map.effective_labels(table.id)))
            {
                let (state, _, is_unhealthy) = states.state(table, condition);
                *page.counts.entry(state).or_default() += 1;
                matching.extend(filter.state.is_none_or(|wanted| wanted == state).then_some((
                    state,
                    !is_unhealthy,
                    table.id,
                )));
            }
        }
        matching.sort_by_key(|(state, is_healthy, _)| (*state, *is_healthy));
        page.matching = matching.len();
        let shown = Vec::from_iter(matching.into_iter().take(places.end).skip(places.start).map(|(.., id)| id));
        if !shown.is_empty() {
            let states = TableStates::load(&mut db, environment, &shown, self.now()).await?;
            let mut stored =
                HashMap::<_, _>::from_iter(db.tables_among(&shown).await?.into_iter().map(|it| (it.id, it)));
            page.tables = shown.iter().filter_map(|id| stored.remove(id)).map(|table| states.view(table)).collect();
        }
        Ok(page)
    }
}
