//! `tidemark backup` and `tidemark restore`.

use std::fs;

use serde_json::json;
use sqlx::{Connection, SqliteConnection};

use crate::{install::Install, receiver::Receiver, reports::history_and_fault};

async fn refusal(install: &Install, arguments: &str) -> String {
    let output = install.command(arguments).output().await.unwrap();
    assert_eq!(output.status.code(), Some(1), "{arguments}");
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
async fn a_live_backup_restores_elsewhere_with_its_secrets() {
    let (old, new, hook) = (Install::new().await, Install::new().await, Receiver::start().await);
    let (server, (history, fault)) = (old.serve_with("").await, history_and_fault("shop"));
    server.post("/destinations", &json!({"kind": "webhook", "url": hook.url})).await.json(201);
    server.post("/syncs", &history).await.json(202);
    let file = new.folder().join("backup.tar.gz");
    old.run(&format!("backup {}", file.display())).await;
    assert!(refusal(&old, &format!("restore --replace {}", file.display())).await.contains("nothing was restored"));

    new.run("restore backup.tar.gz").await;
    let restored = new.serve_with("").await;
    assert_eq!(restored.post("/syncs?wait=true", &fault).await.json(200)["anomalies"][0]["monitor"], "volume");
    assert!(restored.post("/destinations/1/test", &json!({})).await.status < 300);
    assert_eq!(hook.take().len(), 1);
}

#[tokio::test]
async fn a_restore_overwrites_nothing_and_takes_no_damaged_file() {
    let install = Install::new().await;
    assert!(refusal(&install, "backup first.tar.gz").await.contains("no database"));
    install.token("viewer").await;
    install.run("backup first.tar.gz").await;
    let whole = fs::read(install.folder().join("first.tar.gz")).unwrap();
    fs::write(install.folder().join("cut.tar.gz"), &whole[..whole.len() - 5]).unwrap();

    let database = || fs::read(install.folder().join(".tidemark/tidemark.db")).unwrap();
    let before = database();
    for (arguments, cause) in [
        ("backup first.tar.gz", "exists already"),
        ("restore first.tar.gz", "--replace"),
        ("restore --replace cut.tar.gz", "damaged"),
        ("backup other.tar.gz --database-url postgres://127.0.0.1:9/none", "pg_dump"),
    ] {
        assert!(refusal(&install, arguments).await.contains(cause), "{arguments}");
    }
    assert!(database() == before);
    assert!(install.run("restore --replace first.tar.gz").await.contains("Moved the earlier data to"));
}

#[tokio::test]
async fn a_database_of_a_newer_version_is_left_untouched() {
    let install = Install::new().await;
    install.token("viewer").await;
    let file = install.folder().join(".tidemark/tidemark.db");
    let mut db = SqliteConnection::connect(file.to_str().unwrap()).await.unwrap();
    sqlx::raw_sql("UPDATE _sqlx_migrations SET version = 9999 WHERE version = 2").execute(&mut db).await.unwrap();
    db.close().await.unwrap();

    let before = fs::read(&file).unwrap();
    for arguments in ["serve --listen 127.0.0.1:0", "token create --role viewer", "backup newer.tar.gz"] {
        assert!(refusal(&install, arguments).await.contains("newer"), "{arguments}");
    }
    assert!(fs::read(&file).unwrap() == before);
}
