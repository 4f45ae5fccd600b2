use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tidemark_core::report::Column;
use tidemark_core::schema::Watch;

/// Columns written as `id:BIGINT;total:DOUBLE`.
fn columns(text: &str) -> Vec<Column> {
    let pairs = text.split(';').filter_map(|column| column.split_once(':'));
    pairs.map(|(name, data_type)| Column { name: name.into(), data_type: data_type.into() }).collect()
}

fn watching(schema: &[Column]) -> Watch {
    let mut watch = Watch::default();
    assert_eq!(watch.saw(Some(schema)), None, "the first schema is the reference");
    watch
}

#[test]
fn only_real_changes_alert_and_each_once() {
    let cases = [
        ("total:DECIMAL(10,2);id:INT", None),
        ("id:int;total: decimal (10, 2)", None),
        ("", None),
        ("id:INT", Some("lost 1 column")),
        ("id:INT;total:DECIMAL(10,2);a:TEXT;b:TEXT", Some("gained 2 columns")),
        ("id:INT;total:DECIMAL(12,2)", Some("changed the type of 1 column")),
        ("ID:INT;total:TEXT", Some("lost 1 column, gained 1 column and changed the type of 1 column")),
    ];
    for (schema, headline) in cases {
        let mut watch = watching(&columns("id:INT;total:DECIMAL(10,2)"));
        assert_eq!(watch.saw(None), None);
        let found = watch.saw(Some(&columns(schema))).map(|(finding, _)| finding.headline);
        assert_eq!(found.as_deref(), headline, "{schema}");
        assert_eq!(watch.saw(Some(&columns(schema))), None, "{schema}");
    }
}

#[test]
fn a_finding_names_the_first_columns_and_lists_them_all() {
    let after = columns("id:TEXT;a:T;b:T;c:T;d:T;e:T;f:T;g:T");
    let (finding, _) = watching(&columns("id:INT")).saw(Some(&after)).unwrap();
    let details = "Added: a (T), b (T), c (T), d (T), e (T) and 2 more. Retyped: id (INT to TEXT).";
    assert!(finding.explanation.summary.ends_with(details), "{}", finding.explanation.summary);
    assert_eq!((finding.value, finding.explanation.basis.rows.len()), (Some(8.0), 8));
}

#[test]
fn a_steady_stream_that_vanishes_alerts_once() {
    // `x` had the stream, `-` lacked it, and `!` lacked it and alerted.
    let cases =
        ["xxx--!------------", "xx-----", "xxxxxxxx--x----", "x-xx-xxx----", "xxx--!xxx---xxxxxxxx--!-", "-----"];
    for pattern in cases {
        let mut watch = Watch::default();
        for (index, letter) in pattern.char_indices() {
            let alerted = if letter == 'x' { watch.saw(None).is_some() } else { watch.missed().is_some() };
            assert_eq!(alerted, letter == '!', "{pattern} at {index}");
            watch = serde_json::from_str(&serde_json::to_string(&watch).unwrap()).unwrap();
        }
    }
}

fn any_schema() -> impl Strategy<Value = Vec<Column>> {
    prop::collection::btree_map("[a-f]", "INT|TEXT", 1..6)
        .prop_map(|columns| columns.into_iter().map(|(name, data_type)| Column { name, data_type }).collect::<Vec<_>>())
        .prop_shuffle()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_difference_turns_the_old_schema_into_the_new(mut before in any_schema(), mut after in any_schema()) {
        let mut watch = watching(&before);
        let difference = watch.saw(Some(&after)).map(|(_, difference)| difference).unwrap_or_default();
        prop_assert_eq!(watch.columns(), Some(after.as_slice()));
        before.retain(|column| !difference.removed.contains(column));
        before.extend(difference.added);
        for retyped in difference.retyped {
            let column = before.iter_mut().find(|column| column.name == retyped.name).unwrap();
            prop_assert!(column.data_type == retyped.from && retyped.from != retyped.to);
            column.data_type = retyped.to;
        }
        before.sort_by_key(|column| column.name.clone());
        after.sort_by_key(|column| column.name.clone());
        prop_assert_eq!(before, after);
    }
}
