use std::fs;

use tidemark_warehouse::{Runner, Source};

use crate::fixture::*;

fn lake(files: &[(&str, &str)]) -> Warehouse {
    let folder = tempfile::tempdir().unwrap();
    for (name, contents) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    let target = target(Source::Folder(folder.path().join("lake")));
    Warehouse { runner: Runner::new(sandbox(&folder)), target, folder }
}

#[tokio::test]
async fn files_and_sub_folders_are_tables() {
    let lake = lake(&[
        ("lake/Bob's [new] orders.csv", "n\n1\n2\n"),
        ("lake/events.json", r#"[{"n": 4}]"#),
        ("lake/events.jsonl", r#"{"n": 5}"#),
        ("lake/visits/day=1/a.csv", "n\n10\n"),
        ("lake/visits/day=2/a.csv", "extra,n\nx,20\n"),
        ("lake/visits/_temporary/a.csv", "n\n1000\n"),
        ("lake/broken.parquet", "half written"),
        ("lake/notes/readme.txt", "no table"),
    ]);
    let copy = format!("COPY (SELECT 7 AS n) TO '{}/lake/Order-Items.parquet'", lake.folder.path().display());
    duckdb::Connection::open_in_memory().unwrap().execute_batch(&copy).unwrap();

    let mut sums = Vec::new();
    for table in lake.runner.catalog(&lake.target).await.unwrap() {
        match lake.value(&of_table(&table.name, "sum(n)", None)).await {
            Ok(sum) => sums.push(format!("{} {}", table.name, sum.unwrap())),
            broken => assert_failed(broken, "broken cannot be read"),
        }
    }
    assert_eq!(sums, ["\"Bob's [new] orders\" 3", "\"Order-Items\" 7", "events 4", "\"events.jsonl\" 5", "visits 30"]);
    assert_eq!(lake.text("SELECT n AS broken FROM VISITS WHERE day = 2").await, "20");
    assert_eq!(lake.text("FROM read_json('events.jsonl')").await, "5");

    fs::write(lake.folder.path().join("lake/visits/day=2/b.csv"), "n\n300\n").unwrap();
    assert_eq!(lake.text("SELECT sum(n) FROM visits").await, "330");
}

#[cfg(unix)]
#[tokio::test]
async fn nothing_outside_the_folder_is_read() {
    let lake = lake(&[("lake/a.csv", "n\n1\n"), ("lake2/b.csv", "n\n2\n"), ("own/c.csv", "n\n3\n")]);
    let root = lake.folder.path();
    std::os::unix::fs::symlink(root.join("own/c.csv"), root.join("lake/linked.csv")).unwrap();
    std::os::unix::fs::symlink(root.join("own"), root.join("lake/inner")).unwrap();
    let sibling = format!("FROM '{}/lake2/b.csv'", root.display());
    for sql in ["FROM '../own/c.csv'", &sibling, "FROM linked", "FROM \"inner\"", "FROM 'inner/c.csv'"] {
        assert_failed(lake.query(sql).await, "Permission Error");
    }
}

#[tokio::test]
async fn a_wrong_path_says_why() {
    let lake = lake(&[("lake/a.duckdb", "not a database")]);
    let path = |name| lake.folder.path().join(name);
    for (source, cause) in [
        (Source::Folder(path("absent")), "No such file"),
        (Source::DuckDb(path("absent.duckdb")), "No such file"),
        (Source::Folder(path("lake/a.duckdb")), "not a folder"),
        (Source::DuckDb(path("lake")), "not a file"),
        (Source::DuckDb(path("lake/a.duckdb")), "not a valid DuckDB"),
    ] {
        assert_unreachable(lake.runner.catalog(&target(source)).await, cause);
    }
}
