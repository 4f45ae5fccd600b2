//! Commands from the settings file, through the API and the pages.

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};

use crate::install::{Install, send};

fn pipeline(name: &str, script: &str) -> String {
    format!("[[pipelines]]\nname = {name:?}\nenvironment = 'production'\ncommand = ['sh', '-c', {script:?}]\n")
}

#[tokio::test]
async fn a_command_is_told_its_run_and_none_of_the_servers_settings() {
    let install = Install::new().await;
    let script = r#"echo "<b>$GREETING"; env | grep ^TIDEMARK_; cat "$TIDEMARK_RUN_CONTEXT_FILE""#;
    install.write("tidemark.toml", &(pipeline("Re-sync a/b", script) + "price = 4\nenv = { GREETING = 'hello' }"));
    install.add_person("viewer").await;
    let mut serve = install.command("serve --listen 127.0.0.1:0");
    serve.env("TIDEMARK_SECRET_KEY", "k".repeat(32));
    let server = install.start(serve).await;

    let path = "/pipelines/Re-sync%20a%2Fb/runs";
    let as_editor = server.call_as(&install.token("editor").await, Method::POST, path);
    send(as_editor).await.assert_problem(403, "Start and cancel runs");
    assert_eq!(server.post(path, &json!({})).await.json(201)["cost"], 4);
    let run = server.get_once("/runs/1", |run| run["status"] == "succeeded").await;
    let output = run["output"].as_str().unwrap();
    assert!(output.contains("TIDEMARK_RUN_ENVIRONMENT=production\n") && !output.contains("SECRET_KEY"), "{output}");
    assert_eq!(serde_json::from_str::<Value>(output.lines().last().unwrap()).unwrap()["url"], run["url"]);

    let cookie = server.sign_in("viewer").await;
    let visit = |method, path| send(server.request(method, &format!("/e/production{path}")).header("cookie", &cookie));
    let page = visit(Method::GET, "/runs/1").await.body;
    assert!(page.contains("&lt;b&gt;hello") && page.contains("Start and cancel runs"));
    for path in ["/pipelines", "/pipelines/1", "/runs", "/settings/credits"] {
        assert!(visit(Method::GET, path).await.body.contains("Re-sync a/b"), "{path}");
    }
    assert_eq!(visit(Method::POST, "/pipelines/1/runs").await.status, 403);

    let budget = send(server.call(Method::PATCH, "/credits").json(&json!({"budget": 5}))).await.json(200);
    assert_eq!((&budget["spent"], &budget["pipelines"][0]["runs"]), (&json!(4), &json!(1)));
    server.post("/pipelines/1/runs", &json!({})).await.assert_problem(409, "Out of credits");
    let by_api = json!({"name": "x", "command": ["true"]});
    server.post("/pipelines", &by_api).await.assert_problem(422, "only in the server's own settings file");
}

#[tokio::test]
async fn a_crash_leaves_the_outcome_unknown_and_runs_nothing_twice() {
    let install = Install::new().await;
    // It ends with the server, when it next prints.
    install.write("tidemark.toml", &pipeline("long", "echo x >> starts; while echo working; do sleep 1; done"));
    let server = install.serve().await;
    server.post("/pipelines/long/runs", &json!({})).await.json(201);
    server.get_once("/runs/1", |run| run["status"] == "running" && run["output"].is_string()).await;
    server.kill().await;

    let server = install.serve().await;
    let run = server.get_once("/runs/1", |run| run["status"] != "running").await;
    assert_eq!(run["status"], "unknown");
    assert!(run["output"].as_str().unwrap().starts_with("working\n"));
    assert_eq!(fs::read_to_string(install.folder().join("starts")).unwrap(), "x\n");
}

#[tokio::test]
async fn a_mistake_in_the_file_is_named() {
    let install = Install::new().await;
    for (file, cause) in [
        (pipeline("a", "true") + "prise = 2", "pipeline “a”: unknown field `prise`"),
        (pipeline("a", "true") + "price = -1", "pipeline “a”: price: Give a price"),
        (pipeline("a", "true").repeat(2), "“a” is there twice"),
        ("[[pipelines]]\nname = 'a'\nenvironment = 'production'\ncommand = 'dbt build'".to_owned(), "`command`"),
        ("[[pipelines]]\ncommand = ['true']".to_owned(), "pipeline 1: missing field `name`"),
        ("[pipelines]\nname = 'a'".to_owned(), "[[pipelines]]"),
    ] {
        install.write("tidemark.toml", &file);
        let output = install.command("serve --listen 127.0.0.1:0").output().await.unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains("tidemark.toml") && said.contains(cause), "{said}");
    }
}
