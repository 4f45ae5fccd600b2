//! Reading anomalies and changing monitors with a token.

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    install::{Install, send},
    reports::{day, loads},
};

#[tokio::test]
async fn anomalies_are_paged_filtered_and_reviewed() {
    let install = Install::new().await;
    let server = install.serve().await;
    server.post("/syncs", &loads(0..61, |on| if on >= 20 && on % 10 == 0 { 0 } else { 1000 })).await.json(202);

    let (mut times, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(next) = cursor {
        let page = server.get(&format!("/anomalies?status=all&limit=2&cursor={next}")).await;
        times.push(page["items"].as_array().unwrap().iter().map(|item| item["at"].clone()).collect::<Value>());
        cursor = page["next"].as_str().map(str::to_owned);
    }
    assert_eq!(times, [json!([day(60), day(50)]), json!([day(40), day(30)]), json!([day(20)])]);

    let review = format!("/anomalies/{}/review", server.get("/anomalies").await["items"][0]["id"]);
    let acknowledged = server.post(&review, &json!({"action": "acknowledge"})).await.json(200);
    assert_eq!(server.get("/anomalies?status=acknowledged").await, json!({"items": [acknowledged], "next": null}));
    server.post(&review, &json!({"action": "acknowledge"})).await.assert_problem(409, "does not apply");
    server.post(&review, &json!({"action": "ignore"})).await.assert_problem(422, "action");
}

#[tokio::test]
async fn every_refusal_is_problem_json() {
    let install = Install::new().await;
    let server = install.serve().await;
    assert_eq!(send(server.request(Method::GET, "/healthz")).await.json(200), json!({"status": "ok"}));
    for (path, status, cause) in [
        ("/anomalies?limit=1001", 422, "limit"),
        ("/anomalies?cursor=x", 422, "cursor"),
        ("/anomalies?status=closed", 422, "dismissed, or all"),
        ("/anomalies?since=yesterday", 422, "since"),
        ("/anomalies/7", 404, "anomaly 7"),
        ("/anomalies/seven", 404, "seven"),
        ("/monitors/weather", 404, "weather"),
        ("/weather", 404, "no such address"),
    ] {
        send(server.call(Method::GET, path)).await.assert_problem(status, cause);
    }
    send(server.call(Method::DELETE, "/syncs")).await.assert_problem(405, "method");
}

#[tokio::test]
async fn a_patch_changes_only_the_keys_it_has() {
    let install = Install::new().await;
    let (server, viewer) = (install.serve().await, install.token("viewer").await);
    let patch = async |body: Value| send(server.call(Method::PATCH, "/monitors/volume").json(&body)).await;
    for (body, expected) in [
        (json!({}), json!(["learning", true, "medium"])),
        (json!({"sensitivity": "high"}), json!(["learning", true, "high"])),
        (json!({"enabled": false}), json!(["off", false, "high"])),
        (json!({"sensitivity": null}), json!(["off", false, "medium"])),
    ] {
        let monitor = patch(body).await.json(200);
        assert_eq!(json!([monitor["state"], monitor["enabled"], monitor["sensitivity"]]), expected);
        assert_eq!(server.get("/monitors/volume").await, monitor);
    }
    patch(json!({"enabled": true, "sensitivity": "extreme"})).await.assert_problem(422, "sensitivity");
    patch(json!({"enabld": true})).await.assert_problem(422, "enabld");
    let by_viewer = server.call_as(&viewer, Method::PATCH, "/monitors/volume").json(&json!({"enabled": true}));
    send(by_viewer).await.assert_problem(403, "Edit monitors");
    assert_eq!(server.get("/monitors").await["items"][0]["enabled"], false);
}

#[tokio::test]
async fn another_environment_looks_like_none_at_all() {
    let install = Install::new().await;
    let server = install.serve().await;
    install.add_person("admin").await;
    let form = [("name", "staging")];
    let create = server.request(Method::POST, "/e/production/settings/environments/new");
    assert_eq!(send(create.header("cookie", server.sign_in("admin").await).form(&form)).await.status, 303);

    let token = install.run("token create --role admin --environment staging").await;
    let list = async |name| {
        let request = server.request(Method::GET, &format!("/api/v1/environments/{name}/anomalies"));
        send(request.bearer_auth(token.trim())).await
    };
    list("staging").await.json(200);
    let hidden = list("production").await;
    hidden.assert_problem(404, "production");
    assert_eq!(hidden.body, list("nowhere").await.body.replace("nowhere", "production"));
}

#[tokio::test]
async fn the_openapi_document_is_whole_and_each_of_its_operations_exists() {
    let install = Install::new().await;
    let server = install.serve().await;
    let answer = send(server.request(Method::GET, "/api/openapi.json")).await;
    let (document, page) = (answer.json(200), send(server.request(Method::GET, "/api/docs")).await.body);

    for reference in answer.body.split(r##""$ref":"#"##).skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(document.pointer(reference).is_some(), "{reference} is not defined");
    }
    for (path, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            assert!(page.contains(operation["operationId"].as_str().unwrap()), "{method} {path} is not on the page");
            let address = path.replace(['{', '}'], "");
            let status = send(server.request(method.to_uppercase().parse().unwrap(), &address)).await.status;
            assert_eq!(status, if path == "/healthz" { 200 } else { 401 }, "{method} {path}");
        }
    }
    assert!(!page.contains("src=\"http") && !page.contains("href=\"http"));
}
