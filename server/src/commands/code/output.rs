//! What the three commands print.

use anyhow::Result;
use serde::{Serialize, Serializer};
use serde_json::Value;
use tidemark_core::words;
use tidemark_service::{CodeAction, CodePlan, CodeSection, Difference, PlannedChange};

use crate::commands::terminal::plain;

/// The order in which a form asks. Other keys follow by name.
const KEY_ORDER: &str = "slug name kind reason start end region first last warehouse query column table expression filter \
    time_column window group_by rule threshold direction schedule daily_at host port database user owner tag on monitor";
const LONGEST_VALUE: usize = 200;

struct Ordered<'a>(&'a Value);

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => serializer.collect_seq(items.iter().map(Ordered)),
            Value::Object(keys) => {
                let mut keys = Vec::from_iter(keys);
                keys.sort_by_key(|(key, _)| {
                    KEY_ORDER.split_whitespace().position(|known| known == *key).unwrap_or(usize::MAX)
                });
                serializer.collect_map(keys.into_iter().map(|(key, value)| (key, Ordered(value))))
            }
            other => other.serialize(serializer),
        }
    }
}

pub fn yaml(document: &Value) -> Result<String> {
    let section = |name: &str| {
        let options = serde_saphyr::ser_options! { compact_list_indent: false, no_lang_directive: true };
        document
            .get(name)
            .map(|value| serde_saphyr::to_string_with_options(&Ordered(&serde_json::json!({ name: value })), options))
    };
    Ok(CodeSection::ALL.iter().filter_map(|kind| section(kind.as_str())).collect::<Result<Vec<_>, _>>()?.concat())
}

pub fn planned(plan: &CodePlan) -> String {
    let adopted = (plan.adopted > 0)
        .then(|| format!("An apply would also take over {} made by hand.", words::count(plan.adopted as f64, "thing")));
    text(plan, "Plan", ["to add", "to change", "to delete", "to release"], adopted)
}

pub fn applied(plan: &CodePlan) -> String {
    let adopted = (plan.adopted > 0)
        .then(|| format!("Code now manages {} made by hand.", words::count(plan.adopted as f64, "thing")));
    let secrets = plan
        .secrets
        .iter()
        .map(|made| format!("The signing secret of {} is shown only now: {}", plain(&made.destination), made.secret));
    text(plan, "Applied", ["added", "changed", "deleted", "released"], adopted.into_iter().chain(secrets))
}

fn text(plan: &CodePlan, heading: &str, verbs: [&str; 4], last_lines: impl IntoIterator<Item = String>) -> String {
    let counts = CodeAction::ALL
        .iter()
        .zip(verbs)
        .map(|(action, verb)| (plan.changes.iter().filter(|it| it.action == *action).count(), verb));
    let counts = Vec::from_iter(
        counts.filter(|(count, _)| *count > 0).map(|(count, verb)| format!("{} {verb}", words::number(count as f64))),
    );
    let mut lines = Vec::from_iter(plan.changes.iter().flat_map(lines_of).map(|line| plain(&line)));
    lines.push(if counts.is_empty() {
        "No changes.".to_owned()
    } else {
        format!("\n{heading}: {}.", counts.join(", "))
    });
    lines.extend(last_lines);
    lines.join("\n")
}

/// The marks are those that a `diff` block colours.
fn lines_of(
    PlannedChange { action, section, name, differences, notes, warnings, backtest, .. }: &PlannedChange,
) -> Vec<String> {
    let noun = match section {
        CodeSection::Warehouses => "warehouse",
        CodeSection::Queries => "query",
        CodeSection::Destinations => "destination",
        CodeSection::DefaultDestinations => "default destinations",
        CodeSection::Monitors => "monitor",
        CodeSection::Watches => "watch",
        CodeSection::Routes => "routes",
        CodeSection::Holidays => "holidays",
        CodeSection::MaintenanceWindows => "maintenance window",
    };
    let subject = format!("{noun} {name}").trim_end().to_owned();
    let mut lines = vec![match action {
        CodeAction::Add => format!("+ {subject}"),
        CodeAction::Change => format!("~ {subject}"),
        CodeAction::Delete => format!("- {subject}"),
        CodeAction::Release => format!("~ {subject}: released from code, and kept because no apply made it"),
    }];
    for Difference { key, before, after } in differences {
        let key =
            key.trim_matches(['[', ']']).parse().map_or(key.clone(), |place: usize| format!("entry {}", place + 1));
        lines.push(match before == after {
            true => format!("    {key}: a new secret"),
            false => format!("    {key}: {}", change(before, after)),
        });
    }
    lines.extend(notes.iter().map(|note| format!("    {note}")));
    lines.extend(warnings.iter().map(|warning| format!("!   {warning}")));
    if let Some(backtest) = backtest {
        lines.push(format!("    {}", backtest.sentence));
        lines.extend(
            backtest
                .missed
                .iter()
                .map(|missed| format!("!   missed: {} (anomaly {})", missed.headline, missed.anomaly)),
        );
    }
    lines
}

/// Much as a file would have it on one line.
fn plainly(value: &Value) -> String {
    match value {
        Value::Null => "(not set)".to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(all) => format!("[{}]", Vec::from_iter(all.iter().map(plainly)).join(", ")),
        Value::Object(keys) => {
            let pairs = Vec::from_iter(keys.iter().map(|(key, value)| format!("{key}: {}", plainly(value))));
            format!("{{{}}}", pairs.join(", "))
        }
        other => other.to_string(),
    }
}

/// Long texts are shown from shortly before where they differ.
fn change(before: &Value, after: &Value) -> String {
    let texts = [before, after].map(plainly);
    let same = texts[0].chars().zip(texts[1].chars()).take_while(|(one, other)| one == other).count();
    let skipped = if same > LONGEST_VALUE / 2 { same - LONGEST_VALUE / 4 } else { 0 };
    let cut = |text: String| {
        let dots = |is_cut: bool| if is_cut { "…" } else { "" };
        let shown = String::from_iter(text.chars().skip(skipped).take(LONGEST_VALUE));
        format!("{}{shown}{}", dots(skipped > 0), dots(text.chars().count() > skipped + LONGEST_VALUE))
    };
    texts.map(cut).join(" → ")
}
