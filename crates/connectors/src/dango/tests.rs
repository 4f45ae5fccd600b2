use std::fs;

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;
use tidemark_core::{RuleName, report::SyncStatus};

use super::*;

const FILE: &str = "\
monitors:
  - name: revenue
    source_table: raw_shop.orders
    value_expression: SUM(total)
    filter: status = 'paid'
    compare: prior_period
    alert_threshold: 20
    drill_down: [country, on]
";

fn entries(text: &str) -> Vec<Entry> {
    monitors::parse("monitors.yml", text.as_bytes()).unwrap().entries
}

#[test]
fn every_field_is_read() {
    let expected = Entry {
        line: 2,
        name: "revenue".into(),
        enabled: true,
        table: "raw_shop.orders".into(),
        expression: "SUM(total)".into(),
        filter: Some("status = 'paid'".into()),
        compare: RuleName::PriorPeriod,
        threshold: Some(20.0),
        drill_down: vec!["country".into(), "on".into()],
    };
    assert_eq!(expected.source().as_deref(), Some("shop"));
    for spelling in [
        FILE.to_owned(),
        FILE.replace("monitors:", "metrics:").replace("alert_threshold", "warn_threshold"),
        FILE.replace("20", "'20'"),
        format!("{FILE}    warn_threshold: 5\n"),
        format!("\u{FEFF}{}", FILE.replace('\n', " \r\n")),
    ] {
        assert_eq!(entries(&spelling), std::slice::from_ref(&expected), "{spelling}");
    }
}

#[test]
fn defaults_and_switches_are_dangos() {
    let least = &entries("monitors: [{name: a, source_table: marts.b, value_expression: c}]")[0];
    assert_eq!((least.compare, least.threshold, least.source()), (RuleName::WeekOverWeek, None, None));
    assert_eq!(entries(&FILE.replace("prior_period", "none"))[0].compare, RuleName::None);
    for off in [format!("enabled: no\n{FILE}"), format!("{FILE}    enabled: false\n")] {
        assert!(!entries(&off)[0].enabled, "{off}");
    }
    for empty in ["", "# none yet\n", "monitors:\n", "monitors: []"] {
        assert_eq!(entries(empty), [], "{empty}");
    }
}

#[test]
fn a_slip_is_named_with_its_line() {
    let again = FILE.replace("monitors:\n", "");
    for (text, line, cause) in [
        (FILE.replace("alert_threshold", "alert_treshold"), 7, "Did you mean `alert_threshold`?"),
        (FILE.replace("alert_threshold", "threshold"), 7, "Did you mean `alert_threshold`?"),
        (FILE.replace("monitors", "monitor"), 1, "Did you mean `monitors`?"),
        (format!("{FILE}{again}"), 9, "used on line 2 too"),
        (FILE.replace("20", "20%"), 7, "a number above 0"),
        (FILE.replace("20", "0"), 7, "a number above 0"),
        (FILE.replace("20", ".nan"), 7, ""),
        (FILE.replace("revenue", "Revenue"), 2, "lower-case"),
        (FILE.replace("raw_shop.", ""), 3, "a schema and a table"),
        (FILE.replace("SUM(total)", "1"), 4, "must be text"),
        (FILE.replace("prior_period", "daily"), 6, "week_over_week"),
        (FILE.replace("[country, on]", "country"), 8, "must be a list"),
        (FILE.replace("    value_expression: SUM(total)\n", ""), 2, "no `value_expression`"),
        (FILE.replace("    filter", "   filter"), 5, ""),
    ] {
        let faults = monitors::parse("monitors.yml", text.as_bytes()).unwrap_err();
        assert!(faults[0].line == Some(line) && faults[0].cause.contains(cause), "{faults:?} for {text}");
    }
}

#[test]
fn a_key_like_no_other_is_only_remarked_on() {
    let read = monitors::parse("monitors.yml", format!("{FILE}    owner: finance\n").as_bytes()).unwrap();
    assert_eq!(read.entries, entries(FILE));
    assert_eq!(read.remarks[0].to_string(), "monitors.yml, line 9: `owner` is not a key, and is ignored");
}

#[test]
fn a_bad_sync_is_left_out_and_a_failure_has_no_count() {
    let folder = tempfile::tempdir().unwrap();
    let history = json!([
        {"timestamp": "2026-03-01T02:00:00", "status": "partial", "duration_seconds": 90.5, "rows_processed": 12},
        {"timestamp": "soon", "status": "success"},
        {"timestamp": "2026-03-02T02:00:00+00:00", "status": "failed", "rows_processed": 0, "error_message": "No"},
    ]);
    fs::create_dir_all(folder.path().join(".dango/history")).unwrap();
    fs::write(folder.path().join(MARKER), "").unwrap();
    fs::write(folder.path().join(".dango/history/shop.json"), history.to_string()).unwrap();
    fs::write(folder.path().join(".dango/history/crm.json"), "[{\"timest").unwrap();

    let project = Project::around(&folder.path().join(".dango/history")).unwrap();
    let (syncs, faults) = project.syncs("2026-03-03T00:00Z".parse().unwrap());
    let read: Vec<_> = syncs.iter().map(|sync| (sync.status, sync.rows(), sync.seconds())).collect();
    assert_eq!(read, [(SyncStatus::Succeeded, Some(12), Some(90.5)), (SyncStatus::Failed, None, None)]);
    assert!(faults[0].file.ends_with("crm.json") && faults[1].cause.starts_with("sync 2 is left out"), "{faults:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_file_is_read_or_refused_with_a_cause(
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
    ) {
        let mut bytes = FILE.as_bytes().to_vec();
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        match monitors::parse("monitors.yml", &bytes) {
            Ok(read) => prop_assert!(read.entries.iter().all(|entry| entry.table.contains('.'))),
            Err(faults) => prop_assert!(!faults.is_empty() && faults.iter().all(|fault| !fault.cause.is_empty())),
        }
    }
}
