use serde_json::json;
use tidemark_connectors::network::Network;
use tidemark_connectors::orchestrators::HttpCall;
use tokio::io::AsyncReadExt;
use tokio::net::TcpSocket;
use url::Url;

use super::mock::{Mock, SECRET, assert_fault, context, loopback};

fn post(url: Url) -> HttpCall {
    HttpCall {
        method: "POST".into(),
        url,
        headers: vec![("Authorization".into(), format!("Bearer {SECRET}"))],
        body: None,
    }
}

#[tokio::test]
async fn sends_the_key_and_either_the_context_or_its_own_body() {
    let (network, mock) = (loopback(), Mock::serve((), |_, _| (202, json!("On\nit"))).await);
    let call = post(mock.url.clone());
    let form = vec![("content-type".into(), "application/x-www-form-urlencoded".into())];
    for call in [
        call.clone(),
        HttpCall { method: "put".into(), body: Some("a=b".into()), headers: form, ..call.clone() },
        HttpCall { method: "GET".into(), ..call },
    ] {
        assert_eq!(call.send(&network, "run-1", &context()).await.answer.unwrap(), "202 Accepted: On it");
    }
    let requests = mock.requests("");
    let sent: Vec<_> = requests.iter().map(|sent| (&*sent.method, sent.header("content-type"), &*sent.text)).collect();
    let context = context().to_string();
    assert_eq!(
        sent,
        [("POST", "application/json", &*context), ("PUT", "application/x-www-form-urlencoded", "a=b"), ("GET", "", "")]
    );
    assert!(requests.iter().all(|request| request.header("idempotency-key") == "run-1"));
    assert_eq!(requests[0].header("authorization"), format!("Bearer {SECRET}"));
}

#[tokio::test]
async fn only_2xx_is_success_and_an_echo_gives_no_secret_away() {
    let mock = Mock::serve((), |_, request| {
        let echo = format!("{} {} {}", request.header("authorization"), request.query["token"], "x".repeat(100_000));
        (request.segments()[0].parse().unwrap(), echo.into())
    })
    .await;
    let network = loopback();
    let send =
        async |status| post(mock.at(&format!("/{status}?token=top%2Bsecret"))).send(&network, "k", &context()).await;
    let answer = send(200).await.answer.unwrap();
    assert!(answer.starts_with("200 OK: Bearer [hidden] [hidden] xxx") && answer.len() < 600, "{answer}");
    assert_eq!(send(200).await.outcome, Ok(()));
    assert!(send(500).await.answer.unwrap().starts_with("500 Internal Server Error: Bearer [hidden]"));
    assert_fault!(send(302).await.outcome, Refused, "redirects are not followed");
    assert_fault!(send(404).await.outcome, Refused, "404 Not Found: Bearer [hidden]");
    assert_fault!(send(429).await.outcome, Unreachable, "429");
    assert_fault!(send(502).await.outcome, Unsure, "502");
    assert!(!format!("{:?}", post(mock.url.clone())).contains(SECRET));
}

#[tokio::test]
async fn a_closed_port_leaves_no_doubt_and_a_hang_up_does() {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (network, call) = (loopback(), post(format!("http://{}/", socket.local_addr().unwrap()).parse().unwrap()));
    assert_fault!(call.send(&network, "k", &context()).await.outcome, Unreachable, "connect");

    let listener = socket.listen(1).unwrap();
    tokio::spawn(async move { listener.accept().await.unwrap().0.read_u8().await });
    assert_fault!(call.send(&network, "k", &context()).await.outcome, Unsure, "failed");
}

#[tokio::test]
async fn a_mistake_names_its_field() {
    let (network, mock) = (loopback(), Mock::serve((), |_, _| (200, json!(""))).await);
    let call = post(mock.url.clone());
    let with_header = |name: &str, value: &str| HttpCall { headers: vec![(name.into(), value.into())], ..call.clone() };
    assert_eq!(call.check(&network), Ok(()));
    assert_eq!(call.check(&Network::new(vec![]).unwrap()).unwrap_err().0, "url");
    for (call, field) in [
        (HttpCall { method: "CONNECT".into(), ..call.clone() }, "method"),
        (HttpCall { method: "GET".into(), body: Some("{}".into()), ..call.clone() }, "body"),
        (with_header(&format!("Bearer {SECRET}"), ""), "headers"),
        (with_header("X-Key", &format!("{SECRET}\r\nX-Other: 1")), "headers"),
        (with_header("Idempotency-Key", "mine"), "headers"),
    ] {
        let (named, cause) = call.check(&network).unwrap_err();
        assert!(named == field && !cause.contains(SECRET), "{named}: {cause}");
        assert_fault!(call.send(&network, "k", &context()).await.outcome, Refused, &cause);
    }
    assert!(mock.requests("").is_empty());
}
