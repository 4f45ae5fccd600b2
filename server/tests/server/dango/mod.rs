//! Taking over a Dango project: its command, its import, its API and its webhook.

mod project;

use reqwest::Method;
use serde_json::{Value, json};

use self::project::{MONITORS, files, load, project, write_syncs};
use crate::{
    install::{Install, each, send},
    receiver::Receiver,
};

const GERMANY_COLLAPSES: &str = "UPDATE raw_shop.orders SET total = 100 WHERE country = 'DE'";

async fn metrics(install: &Install, arguments: &str) -> Value {
    serde_json::from_str::<Value>(&install.run(&format!("monitor run --json {arguments}")).await).unwrap()["metrics"]
        .take()
}

/// The exit code and all that was printed.
async fn outcome(install: &Install, arguments: &str) -> (i32, String) {
    let output = install.command(arguments).output().await.unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[tokio::test]
async fn a_run_takes_over_the_history_and_changes_nothing_of_dangos() {
    let install = project().await;
    let before = files(install.folder());
    assert_eq!(each(&metrics(&install, "").await, "status"), json!(["normal", "normal", "normal"]));
    assert!(files(install.folder()) == before);

    load(&install, GERMANY_COLLAPSES).await;
    let of_shop = metrics(&install, "--source SHOP").await;
    let germany = json!({"group_value": "DE", "current_value": 100.0, "previous_value": 600.0, "change_abs": -500.0});
    assert_eq!(each(&of_shop, "name"), json!(["revenue", "orders"]));
    assert_eq!(
        json!([of_shop[0]["status"], of_shop[0]["baseline_value"], of_shop[0]["change_pct"]]),
        json!(["flagged", 1000.0, -50.0])
    );
    for (key, value) in germany.as_object().unwrap() {
        assert_eq!(&of_shop[0]["drill_down"][0]["contributors"][0][key], value, "{key}");
    }

    let (code, table) = outcome(&install, "analyze --fail-on-alert").await;
    assert!(code == 3 && table.contains("DE: 100, was 600 (-83.3%)") && !table.contains('\u{1b}'), "{table}");
    assert_eq!(outcome(&install, "analyze").await.0, 0);
}

#[tokio::test]
async fn one_broken_monitor_is_an_error_and_stops_no_other() {
    let install = project().await;
    for (expression, cause) in [("MAX(country)", "FR"), ("SUM(price)", "price"), ("SUM(total) FILTER (false)", "NULL")]
    {
        install.write(".dango/monitors.yml", &MONITORS.replace("SUM(total)", expression));
        let all = metrics(&install, "").await;
        assert_eq!(each(&all, "status"), json!(["normal", "normal", "error"]));
        assert!(all[2]["error"].as_str().unwrap().contains(cause), "{all}");
    }
    assert_eq!(outcome(&install, "analyze --fail-on-alert").await.0, 4);

    install.write(".dango/monitors.yml", &MONITORS.replace("drill_down", "drilldown"));
    let (code, said) = outcome(&install, "analyze").await;
    assert!(code == 1 && said.contains("monitors.yml, line 7: `drilldown`"), "{said}");
    install.write(".dango/monitors.yml", MONITORS);
    assert!(outcome(&install, "analyze --source crm").await.1.contains("the project has: shop"));
}

#[tokio::test]
async fn an_import_is_safe_to_repeat_and_follows_the_file() {
    let install = project().await;
    let first = install.run("import dango").await;
    assert!(first.contains("3 monitors added, 20 past values, 20 syncs, 1 schema change."), "{first}");
    assert!(install.run("import dango data").await.contains("has nothing that production lacks"));

    let edited = MONITORS.replace("25", "30").replace("name: customers", "name: people");
    install.write(".dango/monitors.yml", &edited);
    let again = install.run("import dango").await;
    assert!(again.contains("1 monitor added, 1 monitor changed, 1 monitor switched off."), "{again}");

    let server = install.serve().await;
    let revenue = server.get("/monitors/revenue").await;
    assert_eq!(json!([revenue["threshold"], revenue["after_connection"]]), json!([30.0, "shop"]));
    assert!(server.get("/monitors/revenue/checks").await["items"].as_array().unwrap().len() >= 20);
    assert_eq!(each(&server.get("/anomalies?monitor=schema-changes").await["items"], "stream"), json!(["orders"]));
}

#[tokio::test]
async fn a_followed_sync_is_judged_and_has_its_monitors_checked_and_told() {
    let (install, hook) = (project().await, Receiver::start().await);
    install
        .write(".dango/schedules.yml", &format!("notifications:\n  webhooks: [{{name: team, url: '{}'}}]", hook.url));
    let server = install.serve_with("--follow-dango .").await;
    for slug in ["revenue", "orders"] {
        server.get_once(&format!("/monitors/{slug}"), |monitor| monitor["state"] == "ok").await;
    }

    load(&install, GERMANY_COLLAPSES).await;
    write_syncs(&install, Some(0));
    let alert = hook.next().await.json;
    assert_eq!(json!([alert["event"], alert["sources"]]), json!(["metric_alert", ["shop"]]));
    assert_eq!(
        alert["metadata"],
        json!({"summary": "1 flagged (revenue -50.0%). 3 total.", "flagged_count": 1, "total_count": 3})
    );
    assert_eq!(each(&server.get("/anomalies?monitor=volume").await["items"], "value"), json!([0.0]));
}

#[tokio::test]
async fn the_api_answers_in_dangos_shapes() {
    let install = project().await;
    metrics(&install, "").await;
    load(&install, GERMANY_COLLAPSES).await;
    let (server, viewer) = (install.serve().await, install.token("viewer").await);
    let call = async |token: &str, method, path: &str| {
        send(server.request(method, &format!("/api/monitoring{path}")).bearer_auth(token)).await
    };

    let run = call(&server.token, Method::POST, "/run?source=shop").await.json(200);
    assert_eq!(json!([run["total"], run["flagged"], run["dbt_tests"]]), json!([2, 1, []]));
    assert_eq!(call(&viewer, Method::GET, "").await.json(200)["metrics"][0], run["metrics"][0]);

    let history = call(&viewer, Method::GET, "/history?metric=REVENUE&days=2").await.json(200);
    assert_eq!(each(&history["data_points"], "value"), json!([500.0, 1000.0, 1000.0]));
    assert_eq!(call(&viewer, Method::GET, "/history?metric=gone").await.json(200)["data_points"], json!([]));
    assert_eq!(
        call(&viewer, Method::GET, "/history?metric=a&days=0").await.json(422)["detail"][0]["ctx"],
        json!({"ge": 1})
    );
    assert_eq!(call(&viewer, Method::GET, "/history").await.json(422)["detail"][0]["loc"], json!(["query", "metric"]));
    assert_eq!(call(&viewer, Method::GET, "/history?metric=a-b").await.json(400)["error_code"], "DANGO-V002");
    assert_eq!(call("tm_unknown", Method::GET, "").await.json(401)["error_code"], "DANGO-S001");
    assert_eq!(call(&viewer, Method::POST, "/run").await.json(403)["error_code"], "DANGO-S002");
}
