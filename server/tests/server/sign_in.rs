//! Cookies, and the guards around pages.

use reqwest::Method;

use crate::install::{Answer, Install, PASSWORD, Server, send};

const ANOMALIES: &str = "/e/production/insights/anomalies";
const CREDENTIALS: [(&str, &str); 2] = [("email", "admin@example.com"), ("password", PASSWORD)];

async fn with_admin() -> (Install, Server) {
    let install = Install::new().await;
    install.add_person("admin").await;
    let server = install.serve().await;
    (install, server)
}

async fn anomalies_page(server: &Server, cookie: &str) -> Answer {
    send(server.request(Method::GET, ANOMALIES).header("cookie", cookie)).await
}

#[tokio::test]
async fn the_printed_link_makes_the_first_admin() {
    let install = Install::new().await;
    let server = install.serve().await;
    let printed = server.printed();
    let link = printed.split_whitespace().find_map(|word| word.strip_prefix(&server.url).filter(|path| path.len() > 1));
    let join = async || send(server.request(Method::POST, link.unwrap()).form(&CREDENTIALS)).await;
    assert_eq!(anomalies_page(&server, &join().await.cookie()).await.status, 200);
    assert_eq!(join().await.status, 404);
}

#[tokio::test]
async fn the_cookie_is_secure_behind_https_and_never_open_to_scripts() {
    let (install, plain) = with_admin().await;
    let proxied = install.start(install.command("serve --listen 127.0.0.1:0 --public-url https://example.com")).await;
    for (server, secure) in [(plain, false), (proxied, true)] {
        let answer = send(server.request(Method::POST, "/login").form(&CREDENTIALS)).await;
        let flags: Vec<_> = answer.header("set-cookie").split("; ").collect();
        assert_eq!(["HttpOnly", "SameSite=Lax", "Secure"].map(|flag| flags.contains(&flag)), [true, true, secure]);
    }
}

#[tokio::test]
async fn signing_in_or_out_ends_the_cookie_from_before() {
    let (_install, server) = with_admin().await;
    let wrong = send(server.request(Method::POST, "/login").form(&[CREDENTIALS[0], ("password", "wrong")])).await;
    assert_eq!((wrong.status, wrong.header("set-cookie")), (401, ""));

    let old = server.sign_in("admin").await;
    let new = send(server.request(Method::POST, "/login").header("cookie", &old).form(&CREDENTIALS)).await.cookie();
    assert_eq!((anomalies_page(&server, &old).await.status, anomalies_page(&server, &new).await.status), (303, 200));
    let api = server.request(Method::GET, "/api/v1/environments/production/anomalies");
    send(api.header("cookie", &new)).await.assert_problem(401, "token");

    send(server.request(Method::POST, "/logout").header("cookie", &new)).await;
    assert_eq!(anomalies_page(&server, &new).await.status, 303);
}

#[tokio::test]
async fn a_form_from_another_site_is_refused() {
    let (_install, server) = with_admin().await;
    let cookie = server.sign_in("admin").await;
    let sign_out = || server.request(Method::POST, "/logout").header("cookie", &cookie);
    for (name, value) in [("origin", "https://elsewhere.example"), ("origin", "null"), ("sec-fetch-site", "cross-site")]
    {
        assert_eq!(send(sign_out().header(name, value)).await.status, 403, "{name}: {value}");
    }
    assert_eq!(anomalies_page(&server, &cookie).await.status, 200);
    assert_eq!(send(sign_out().header("origin", &server.url)).await.status, 303);
}

#[tokio::test]
async fn every_page_has_a_content_security_policy() {
    let (_install, server) = with_admin().await;
    let cookie = server.sign_in("admin").await;
    for (path, status) in [("/login", 200), (ANOMALIES, 200), ("/nowhere", 404), ("/e/nowhere/connections", 404)] {
        let page = send(server.request(Method::GET, path).header("cookie", &cookie)).await;
        let policy = page.header("content-security-policy");
        assert_eq!(page.status, status, "{path}");
        assert!(policy.contains("default-src 'self'") && !policy.contains("unsafe-inline"), "{path}: {policy}");
    }
}

#[tokio::test]
async fn signing_in_leads_back_to_the_page_but_never_off_the_site() {
    let (_install, server) = with_admin().await;
    let wanted = format!("{ANOMALIES}?status=resolved&monitor=volume");
    let redirect = send(server.request(Method::GET, &wanted)).await;
    let query = redirect.header("location").strip_prefix("/login?").unwrap();
    let (_, asked) = url::form_urlencoded::parse(query.as_bytes()).next().unwrap();
    for (next, expected) in
        [(&*asked, &*wanted), ("https://elsewhere.example", "/"), ("//elsewhere.example", "/"), ("/a\r\nb", "/")]
    {
        let form = [CREDENTIALS[0], CREDENTIALS[1], ("next", next)];
        assert_eq!(send(server.request(Method::POST, "/login").form(&form)).await.header("location"), expected);
    }
}
