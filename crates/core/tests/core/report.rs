use serde_json::json;
use tidemark_core::report::SyncReport;

#[test]
fn a_load_is_a_success_not_known_to_be_empty() {
    let cases = [
        ("succeeded", vec![Some(5), Some(0), None], Some(5), true),
        ("succeeded", vec![Some(0), Some(0)], Some(0), false),
        ("succeeded", vec![Some(0), None], None, true),
        ("succeeded", vec![], None, true),
        ("failed", vec![Some(5)], Some(5), false),
        ("cancelled", vec![], None, false),
    ];
    for (status, counts, rows, is_load) in cases {
        let streams: Vec<_> = counts.iter().map(|rows| json!({"name": "orders", "rows": rows})).collect();
        let report: SyncReport = serde_json::from_value(json!({
            "id": "1", "connection": "shop", "status": status, "streams": streams,
            "started_at": "2026-03-02T02:00:00Z", "finished_at": "2026-03-02T02:04:10Z",
        }))
        .unwrap();
        assert_eq!((report.rows(), report.is_load(), report.seconds()), (rows, is_load, Some(250.0)), "{counts:?}");
    }
}
