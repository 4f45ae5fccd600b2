//! `.dango/monitors.yml`.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;
use tidemark_core::RuleName;

use super::{
    Fault, Project,
    yaml::{self, Fields},
};

/// The second is the older name.
pub(super) const FILES: [&str; 2] = [".dango/monitors.yml", ".dango/metrics.yml"];
const FILE_KEYS: [&str; 3] = ["enabled", "monitors", "metrics"];
const KEYS: [&str; 9] = [
    "name",
    "source_table",
    "value_expression",
    "filter",
    "compare",
    "alert_threshold",
    "warn_threshold",
    "drill_down",
    "enabled",
];
const COMPARISONS: [RuleName; 5] = [
    RuleName::WeekOverWeek,
    RuleName::Rolling7DayAvg,
    RuleName::Rolling30DayAvg,
    RuleName::PriorPeriod,
    RuleName::None,
];

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub line: u64,
    pub name: String,
    /// False too where the whole file is switched off.
    pub enabled: bool,
    pub table: String,
    pub expression: String,
    pub filter: Option<String>,
    pub compare: RuleName,
    /// A percentage. Without one it never alerts.
    pub threshold: Option<f64>,
    pub drill_down: Vec<String>,
}

impl Entry {
    /// The source that loads its table, unless dbt builds it.
    pub fn source(&self) -> Option<String> {
        let (schema, _) = self.table.split_once('.')?;
        schema.trim().trim_matches('"').to_lowercase().strip_prefix("raw_").map(str::to_owned)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Monitors {
    pub file: &'static str,
    pub entries: Vec<Entry>,
    /// Slips that cost nothing.
    pub remarks: Vec<Fault>,
}

impl Project {
    /// Any fault refuses the whole file, and all of them are given.
    pub fn monitors(&self) -> Result<Monitors, Vec<Fault>> {
        for file in FILES {
            if let Some(bytes) = self.read(file).map_err(|fault| vec![fault])? {
                return parse(file, &bytes);
            }
        }
        Ok(Monitors { file: FILES[0], ..Monitors::default() })
    }
}

pub(super) fn parse(file: &'static str, bytes: &[u8]) -> Result<Monitors, Vec<Fault>> {
    #[derive(Default, Deserialize)]
    struct Lists {
        monitors: Option<Vec<Fields>>,
        metrics: Option<Vec<Fields>>,
    }
    let top = yaml::parse(file, bytes).map_err(|fault| vec![fault])?.unwrap_or(Fields(Vec::new()));
    let mut reader = Reader { file, faults: Vec::new(), remarks: Vec::new() };
    top.check_keys(file, &FILE_KEYS, &mut reader.faults, &mut reader.remarks);
    let enabled = reader.optional(&top, "enabled", yaml::switch).unwrap_or(true);
    for key in ["monitors", "metrics"] {
        reader.optional(&top, key, |list| match list.as_array() {
            Some(list) if list.iter().all(Value::is_object) => Ok(()),
            _ => Err("must be a list in which each monitor starts with `- name:`".to_owned()),
        });
    }
    if let (Some(_), Some(legacy)) = (top.get("monitors"), top.get("metrics")) {
        reader.remarks.push(Fault::new(file, legacy.line, "`metrics` is ignored, because there is `monitors` too"));
    }
    let lists = match yaml::parse::<Lists>(file, bytes) {
        Ok(lists) => lists.unwrap_or_default(),
        Err(fault) if reader.faults.is_empty() => return Err(vec![fault]),
        Err(_) => return Err(reader.faults),
    };

    let (mut entries, mut lines) = (Vec::new(), HashMap::new());
    for fields in lists.monitors.or(lists.metrics).unwrap_or_default() {
        let Some(entry) = reader.entry(&fields, enabled) else { continue };
        let first = *lines.entry(entry.name.clone()).or_insert((entry.line, entries.len()));
        if first.1 != entries.len() {
            let cause = format!("the name `{}` is used on line {} too", entry.name, first.0);
            reader.faults.push(Fault::new(file, entry.line, cause));
        }
        entries.push(entry);
    }
    reader.faults.sort_by_key(|fault| fault.line);
    if reader.faults.is_empty() { Ok(Monitors { file, entries, remarks: reader.remarks }) } else { Err(reader.faults) }
}

struct Reader {
    file: &'static str,
    faults: Vec<Fault>,
    remarks: Vec<Fault>,
}

impl Reader {
    fn entry(&mut self, fields: &Fields, file_enabled: bool) -> Option<Entry> {
        let line = fields.get("name").or(fields.0.first()).map(|field| field.line);
        let faults_before = self.faults.len();
        fields.check_keys(self.file, &KEYS, &mut self.faults, &mut self.remarks);
        let has_misspelling = self.faults.len() > faults_before;
        for key in ["name", "source_table", "value_expression"] {
            if !has_misspelling && fields.get(key).is_none_or(|field| field.value.is_null()) {
                self.faults.push(Fault::new(self.file, line, format!("this monitor has no `{key}`")));
            }
        }
        let name = self.optional(fields, "name", name);
        let table = self.optional(fields, "source_table", table);
        let expression = self.optional(fields, "value_expression", sql);
        let filter = self.optional(fields, "filter", text).filter(|filter| !filter.is_empty());
        let compare = self.optional(fields, "compare", comparison).unwrap_or(RuleName::WeekOverWeek);
        let threshold_key = if fields.get("alert_threshold").is_some() { "alert_threshold" } else { "warn_threshold" };
        let threshold = self.optional(fields, threshold_key, percentage);
        let drill_down = self.optional(fields, "drill_down", dimensions).unwrap_or_default();
        let enabled = self.optional(fields, "enabled", yaml::switch).unwrap_or(true) && file_enabled;
        let (line, name, table, expression) = (line?, name?, table?, expression?);
        Some(Entry { line, name, enabled, table, expression, filter, compare, threshold, drill_down })
    }

    /// None for a key that is missing, null or at fault.
    fn optional<T>(&mut self, fields: &Fields, key: &str, read: fn(&Value) -> Result<T, String>) -> Option<T> {
        let field = fields.get(key).filter(|field| !field.value.is_null())?;
        let note = |cause| self.faults.push(Fault::new(self.file, field.line, format!("`{key}` {cause}")));
        read(&field.value).map_err(note).ok()
    }
}

fn text(value: &Value) -> Result<String, String> {
    value.as_str().map(|text| text.trim().to_owned()).ok_or_else(|| format!("must be text, not {value}"))
}

fn sql(value: &Value) -> Result<String, String> {
    Some(text(value)?).filter(|sql| !sql.is_empty()).ok_or_else(|| "is empty".to_owned())
}

fn name(value: &Value) -> Result<String, String> {
    let name = text(value)?;
    let is_allowed = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '_';
    match name.starts_with(|first: char| first.is_ascii_lowercase()) && name.chars().all(is_allowed) {
        true => Ok(name),
        false => Err(format!("must be lower-case letters, digits and _, starting with a letter, not {value}")),
    }
}

fn table(value: &Value) -> Result<String, String> {
    let needs_schema = || format!("must name a schema and a table, such as raw_shop.orders, not {value}");
    Some(text(value)?).filter(|table| table.contains('.')).ok_or_else(needs_schema)
}

fn comparison(value: &Value) -> Result<RuleName, String> {
    let unknown = || format!("must be one of {}, not {value}", COMPARISONS.map(RuleName::as_str).join(", "));
    COMPARISONS.into_iter().find(|name| value == name.as_str()).ok_or_else(unknown)
}

fn percentage(value: &Value) -> Result<f64, String> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    let refusal = || format!("must be a number above 0, such as 20 for 20%, not {value}");
    number.filter(|number| number.is_finite() && *number > 0.0).ok_or_else(refusal)
}

fn dimensions(value: &Value) -> Result<Vec<String>, String> {
    let list = value.as_array().ok_or_else(|| format!("must be a list, such as [country], not {value}"))?;
    let mut dimensions = Vec::new();
    for dimension in list {
        // A dimension is named by its SQL, and a name is one line.
        let dimension = sql(dimension)?.lines().map(str::trim).collect::<Vec<_>>().join(" ");
        if !dimensions.contains(&dimension) {
            dimensions.push(dimension);
        }
    }
    Ok(dimensions)
}
