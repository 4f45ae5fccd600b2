//! What happens around every request: finding who sent it, logging it and counting it.

use std::{
    net::{IpAddr, SocketAddr},
    sync::{Arc, LazyLock},
    time::Instant,
};

use axum::{
    extract::{ConnectInfo, MatchedPath, Request, State},
    http::HeaderMap,
    middleware::Next,
    response::Response,
};
use ipnet::IpNet;
use prometheus::{HistogramVec, IntCounterVec, register_histogram_vec, register_int_counter_vec};

static ANSWERS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register_int_counter_vec!("tidemark_http_requests_total", "Requests answered.", &["route", "status"])
        .expect("a name of its own")
});
static SECONDS: LazyLock<HistogramVec> = LazyLock::new(|| {
    register_histogram_vec!("tidemark_http_request_duration_seconds", "Time until the answer began.", &["route"])
        .expect("a name of its own")
});

/// Its state is the networks of the proxies to believe.
pub async fn observe(
    State(proxies): State<Arc<[IpNet]>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Response {
    let client = client_address(peer.ip(), request.headers(), &proxies);
    request.extensions_mut().insert(ConnectInfo(SocketAddr::new(client, peer.port())));

    // Links carry their secret in the path or the query, and a mistyped link matches no route.
    let matched = request.extensions().get::<MatchedPath>().map(|route| route.as_str().to_owned());
    let route = matched.as_deref().unwrap_or("unknown");
    let is_safe = matched.is_some() && !route.contains("{secret}") && !route.contains("{*");
    let path = if is_safe { request.uri().path() } else { route }.to_owned();

    let (method, began) = (request.method().clone(), Instant::now());
    let response = next.run(request).await;
    let (status, took) = (response.status(), began.elapsed());
    ANSWERS.with_label_values(&[route, status.as_str()]).inc();
    SECONDS.with_label_values(&[route]).observe(took.as_secs_f64());

    let (status, ms) = (status.as_u16(), took.as_millis() as u64);
    match status {
        500.. => tracing::warn!(%method, path, status, ms, %client, "request"),
        400.. => tracing::info!(%method, path, status, ms, %client, "request"),
        _ => tracing::debug!(%method, path, status, ms, %client, "request"),
    }
    response
}

/// Each proxy appends the address that it saw, so the list is believed from its end, up to the first stranger.
fn client_address(peer: IpAddr, headers: &HeaderMap, proxies: &[IpNet]) -> IpAddr {
    let lists = headers.get_all("x-forwarded-for").iter().map(|list| list.to_str().unwrap_or_default());
    let mut hops = lists.flat_map(|list| list.split(',')).rev().map(str::trim);
    let parsed = |hop: &str| hop.parse().or_else(|_| hop.parse().map(|with_port: SocketAddr| with_port.ip())).ok();
    let mut client = peer.to_canonical();
    while proxies.iter().any(|network| network.contains(&client))
        && let Some(earlier) = hops.next().and_then(parsed)
    {
        client = earlier.to_canonical();
    }
    client
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_trusted_proxy_says_who_the_client_is() {
        let proxies = ["10.0.0.0/8".parse().unwrap()];
        for (peer, forwarded, expected) in [
            ("192.0.2.1", &["192.0.2.9"][..], "192.0.2.1"),
            ("10.0.0.1", &[], "10.0.0.1"),
            ("10.0.0.1", &["192.0.2.9"], "192.0.2.9"),
            ("::ffff:10.0.0.1", &["192.0.2.9:4711"], "192.0.2.9"),
            ("10.0.0.1", &["192.0.2.66, 192.0.2.9, 10.0.0.2"], "192.0.2.9"),
            ("10.0.0.1", &["192.0.2.66", "2001:db8::1"], "2001:db8::1"),
            ("10.0.0.1", &["192.0.2.66, unknown"], "10.0.0.1"),
        ] {
            let mut headers = HeaderMap::new();
            for list in forwarded {
                headers.append("x-forwarded-for", list.parse().unwrap());
            }
            assert_eq!(
                client_address(peer.parse().unwrap(), &headers, &proxies).to_string(),
                expected,
                "{forwarded:?}"
            );
        }
    }
}
