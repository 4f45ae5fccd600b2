use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tidemark_core::report::SyncStatus;

use super::*;

fn now() -> Timestamp {
    "2026-03-02T03:00:00Z".parse().unwrap()
}

fn sample() -> Value {
    json!({
        "id": "run-1", "connection": "shop", "status": "succeeded",
        "started_at": "2026-03-02T02:00:00Z", "finished_at": "2026-03-02T02:04:00Z",
        "error": null, "backfill": false, "schedule": 60,
        "streams": [
            {"name": "orders", "rows": 12480, "rejected": 1,
             "schema": [{"name": "id", "type": "BIGINT"}, {"name": "total", "type": "DOUBLE"}]},
            {"name": "refunds", "rows": 3, "rejected": 0},
        ],
    })
}

fn sample_with(pointer: &str, value: Value) -> Value {
    let mut body = sample();
    *body.pointer_mut(pointer).unwrap() = value;
    body
}

fn check(body: &Value) -> Result<Vec<SyncReport>, ReportError> {
    parse(body.to_string().as_bytes(), now())
}

#[test]
fn a_refusal_names_the_field_and_the_cause() {
    let cases = [
        ("/id", json!(null), "id", "required"),
        ("/id", json!(" \t"), "id", "blank"),
        ("/id", json!(1.5), "id", "whole number"),
        ("/id", json!(1e30), "id", "64 bits"),
        ("/id", json!("é".repeat(256)), "id", "at most 255"),
        ("/connection", json!(["shop"]), "connection", "not an array"),
        ("/connection", json!(".."), "connection", "a link cannot hold"),
        ("/connection", json!("sh\0p"), "connection", "NUL"),
        ("/status", json!("done"), "status", "succeeded, failed, cancelled"),
        ("/finished_at", json!(null), "finished_at", "required"),
        ("/finished_at", json!("2026-03-02 02:04:00"), "finished_at", "no offset"),
        ("/finished_at", json!("2026-02-30T02:04:00Z"), "finished_at", "must be a time"),
        ("/finished_at", json!(1772417040), "finished_at", "must be a time"),
        ("/finished_at", json!("2026-03-02T01:59:59Z"), "finished_at", "before started_at"),
        ("/finished_at", json!("2026-03-02T03:15:01Z"), "finished_at", "future"),
        ("/started_at", json!("1970-01-01T00:00:00Z"), "started_at", "too old"),
        ("/error", json!({"code": 1}), "error", "must be text"),
        ("/backfill", json!("yes"), "backfill", "boolean"),
        ("/schedule", json!(0), "schedule", "from 1 to"),
        ("/schedule", json!(-5), "schedule", "from 1 to"),
        ("/schedule", json!(9_000_000), "schedule", "from 1 to"),
        ("/schedule", json!("hourly"), "schedule", "\"manual\""),
        ("/streams", json!({"orders": 5}), "streams", "an array"),
        ("/streams/1", json!(["refunds", 3]), "streams[1]", "an object"),
        ("/streams/1/name", json!("orders"), "streams[1].name", "twice"),
        ("/streams/1/name", json!(""), "streams[1].name", "blank"),
        ("/streams/0/rows", json!(-1), "streams[0].rows", "0 or more"),
        ("/streams/0/rows", json!(1.5), "streams[0].rows", "whole number"),
        ("/streams/0/rows", json!("12"), "streams[0].rows", "whole number"),
        ("/streams/0/rows", json!(u64::MAX), "streams[0].rows", "whole number"),
        ("/streams/1/rows", json!(i64::MAX), "streams[1].rows", "total"),
        ("/streams/1/rejected", json!(i64::MAX), "streams[1].rejected", "total"),
        ("/streams/0/schema/1/name", json!("id"), "streams[0].schema[1].name", "twice"),
        ("/streams/0/schema/1/type", json!(null), "streams[0].schema[1].type", "required"),
        ("/streams/0/schema/1/type", json!("\0"), "streams[0].schema[1].type", "NUL"),
    ];
    for (pointer, value, field, cause) in cases {
        let body = sample_with(pointer, value);
        let error = check(&body).unwrap_err();
        assert_eq!((error.field.as_str(), error.too_large), (field, false), "{error}");
        assert!(error.cause.contains(cause), "{error}");
        assert_eq!(check(&json!([sample(), body])).unwrap_err().field, format!("[1].{field}"));
    }
}

#[test]
fn a_body_that_is_no_report_is_refused() {
    let cases: [(&[u8], &str, &str); 7] = [
        (b" \n", "", "empty"),
        (b"id=1", "", "not valid JSON"),
        (b"{\"id\": \"a\",", "", "not valid JSON"),
        (b"{} {}", "", "trailing"),
        (b"12", "", "an object"),
        (b"[null]", "[0]", "an object"),
        (b"{\"id\": \"\xff\"}", "id", "not valid JSON"),
    ];
    for (body, field, cause) in cases {
        let error = parse(body, now()).unwrap_err();
        assert!(error.field == field && error.cause.contains(cause), "{error:?}");
    }
}

#[test]
fn other_spellings_of_the_same_report_are_accepted() {
    let expected = check(&sample()).unwrap();
    let cases = [
        ("/streams/0/rows", json!(12480.0)),
        ("/schedule", json!(60.0)),
        ("/backfill", json!(null)),
        ("/finished_at", json!("2026-03-02T03:04:00+01:00")),
        ("/finished_at", json!("2026-03-01T21:04:00-0500")),
        ("/finished_at", json!("2026-03-02 02:04:00+00")),
        ("/finished_at", json!("2026-03-02T02:04Z")),
        ("/finished_at", json!("2026-03-02T02:04:00.000999Z")),
        ("/streams/1", json!({"name": "refunds", "rows": 3, "rejected": 0, "schema": null, "bytes": [1]})),
    ];
    for (pointer, value) in cases {
        assert_eq!(check(&sample_with(pointer, value)).unwrap(), expected, "{pointer}");
    }
}

#[test]
fn the_least_report_has_four_fields_and_may_come_from_a_fast_clock() {
    let body = json!({"id": 8812, "connection": "shop", "status": "failed", "finished_at": "2026-03-02T03:05:00Z"});
    let report = check(&body).unwrap().remove(0);
    assert_eq!((report.id.as_str(), report.seconds(), report.rows()), ("8812", None, None));
}

#[test]
fn an_unwieldy_error_keeps_both_its_ends() {
    let body = sample_with("/error", json!(format!("first\0{}last", "🔥".repeat(50_000))));
    let error = check(&body).unwrap().remove(0).error.unwrap();
    assert!(error.starts_with("first\u{FFFD}🔥") && error.ends_with("🔥last") && error.contains('…'));
    assert_eq!(error.chars().count(), MAX_ERROR_CHARS);
}

#[test]
fn limits_hold_to_the_item() {
    let sync = json!({"id": 1, "connection": "shop", "status": "failed", "finished_at": "2026-03-02T02:00Z"});
    assert_eq!(check(&json!(vec![&sync; 10_000])).unwrap().len(), 10_000);
    let error = check(&json!(vec![&sync; 10_001])).unwrap_err();
    assert!(error.too_large && error.field.is_empty(), "{error:?}");

    let streams = |count: usize| sample_with("/streams", (0..count).map(|n| json!({"name": n.to_string()})).collect());
    assert_eq!(check(&streams(5_000)).unwrap()[0].streams.len(), 5_000);
    let error = check(&json!([streams(5_001)])).unwrap_err();
    assert!(error.too_large && error.field == "[0].streams", "{error:?}");
}

fn any_stream() -> impl Strategy<Value = StreamReport> {
    let count = || prop::option::of(0..i64::MAX / 8);
    let columns = prop::collection::btree_map("[a-z]\\PC{0,8}", "[A-Z]\\PC{0,8}", 0..4)
        .prop_map(|columns| columns.into_iter().map(|(name, data_type)| Column { name, data_type }).collect());
    (count(), count(), prop::option::of(columns)).prop_map(|(rows, rejected, schema)| StreamReport {
        name: String::new(),
        rows,
        rejected,
        schema,
    })
}

prop_compose! {
    fn any_report()(
        (id, connection) in ("[a-z]\\PC{0,12}", "[a-z]\\PC{0,12}"),
        status in prop::sample::select(SyncStatus::ALL),
        (age, took) in (0..1_000_000_000_000_i64, prop::option::of(0..100_000_000_i64)),
        streams in prop::collection::btree_map("[a-z]\\PC{0,8}", any_stream(), 0..4),
        error in prop::option::of("\\PC{0,40}"),
        backfill in any::<bool>(),
        schedule in prop::option::of(prop_oneof![Just(Schedule::Manual), (1..99_999_u32).prop_map(Schedule::EveryMinutes)]),
    ) -> SyncReport {
        let finished_at = now() - SignedDuration::from_millis(age);
        let started_at = took.map(|took| finished_at - SignedDuration::from_millis(took));
        let streams = streams.into_iter().map(|(name, stream)| StreamReport { name, ..stream }).collect();
        SyncReport { id, connection, status, started_at, finished_at, streams, error, backfill, schedule }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn reports_survive_a_round_trip(reports in prop::collection::vec(any_report(), 0..3)) {
        let body = serde_json::to_vec(&reports).unwrap();
        prop_assert_eq!(&parse(&body, now()).unwrap(), &reports);
        prop_assert_eq!(serde_json::from_slice::<Vec<SyncReport>>(&body).unwrap(), reports);
    }

    #[test]
    fn a_damaged_body_is_valid_or_refused_with_a_cause(
        damage in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![any::<u8>(), b'+'..=b':']), 1..4),
    ) {
        let mut body = sample().to_string().into_bytes();
        for (place, byte) in damage {
            *place.get_mut(&mut body) = byte;
        }
        match parse(&body, now()) {
            Ok(reports) => prop_assert_eq!(validate(&reports[0], now()), Ok(())),
            Err(error) => prop_assert!(!error.cause.is_empty() && !error.too_large),
        }
    }
}

#[test]
fn another_tools_body_of_too_many_values_is_refused_and_commas_in_text_are_none() {
    let zeros = "0,".repeat(1_000_000);
    assert!(foreign::json(format!("[{zeros}0]").as_bytes()).unwrap_err().too_large);
    assert!(foreign::json(format!(r#"["\"{zeros}"]"#).as_bytes()).is_ok());
}
