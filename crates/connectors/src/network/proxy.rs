//! The operator's proxy for the public internet.
//!
//! A proxy looks names up itself, out of the guard's sight. So it is given only names that are public by our own
//! look-up, and only HTTPS: a name that changes its address in between then fails on the certificate.

use std::{fmt, net::IpAddr};

use reqwest::Client;
use tokio::{net::lookup_host, time::timeout};
use url::{Host, Url};

use super::{TIME_TO_CONNECT, client_builder, guard::may_reach, root_cause};

const URL_FORM: &str = "The proxy URL must look like http://host:3128 or http://user:password@host:3128, \
    with special characters in the user and password percent-encoded.";

#[derive(Clone)]
pub struct Proxy {
    pub(super) client: Client,
}

impl fmt::Debug for Proxy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Proxy").finish_non_exhaustive()
    }
}

impl Proxy {
    pub fn new(url: &str) -> Result<Self, String> {
        // A password with a bare `/`, `?` or `#` spills past the host.
        let is_whole = |url: &Url| url.path() == "/" && url.query().is_none() && url.fragment().is_none();
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_whole(url));
        let proxy = url.and_then(|url| reqwest::Proxy::all(url).ok()).ok_or(URL_FORM)?;
        let client = client_builder().proxy(proxy).build();
        Ok(Self { client: client.map_err(|error| format!("Could not set up the proxy: {}", root_cause(&error)))? })
    }
}

/// Whatever is not goes directly, where the guard judges it.
pub(super) fn is_for_proxy(url: &Url, addresses: &[IpAddr]) -> bool {
    url.scheme() == "https" && !addresses.is_empty() && addresses.iter().all(|address| may_reach(*address, &[]))
}

/// Empty if the look-up fails.
pub(super) async fn addresses(url: &Url) -> Vec<IpAddr> {
    match url.host() {
        Some(Host::Domain(name)) => {
            let found = timeout(TIME_TO_CONNECT, lookup_host((name, 0))).await;
            found.into_iter().flatten().flatten().map(|address| address.ip()).collect()
        }
        Some(Host::Ipv4(address)) => vec![address.into()],
        Some(Host::Ipv6(address)) => vec![address.into()],
        None => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use reqwest::Method;
    use tokio::{
        io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
        net::TcpListener,
        sync::mpsc,
    };

    use super::*;
    use crate::network::{Network, describe};

    /// Keeps the head of each request, and answers that the password is wrong.
    async fn strict_proxy() -> (Proxy, mpsc::UnboundedReceiver<Vec<String>>) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Proxy::new(&format!("http://me:p%40ss@{}", listener.local_addr().unwrap())).unwrap();
        let (keep, heads) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (mut lines, mut head) = (BufReader::new(socket).lines(), Vec::new());
                while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
                    head.push(line);
                }
                keep.send(head).unwrap();
                lines.get_mut().write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n").await.unwrap();
            }
        });
        (proxy, heads)
    }

    async fn own_server() -> u16 {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(async { axum::serve(listener, axum::Router::new()).await });
        port
    }

    #[test]
    fn only_https_to_wholly_public_addresses_is_for_the_proxy() {
        for (scheme, addresses, expected) in [
            ("https", "11.0.0.1 2600::1", true),
            ("http", "11.0.0.1", false),
            ("https", "11.0.0.1 10.0.0.1", false),
            ("https", "::ffff:127.0.0.1", false),
            ("https", "", false),
        ] {
            let url = format!("{scheme}://hooks.example.com/").parse().unwrap();
            let addresses: Vec<_> = addresses.split_whitespace().map(|address| address.parse().unwrap()).collect();
            assert_eq!(is_for_proxy(&url, &addresses), expected, "{scheme} {addresses:?}");
        }
    }

    #[tokio::test]
    async fn the_proxy_is_asked_for_a_tunnel_with_its_password() {
        let ((proxy, mut heads), port) = (strict_proxy().await, own_server().await);
        let error = proxy.client.get(format!("https://localhost:{port}/secret")).send().await.unwrap_err();
        let head = heads.try_recv().unwrap();
        assert_eq!(head[0], format!("CONNECT localhost:{port} HTTP/1.1"));
        assert!(head.iter().any(|line| line.ends_with(": Basic bWU6cEBzcw==")), "{head:?}");
        assert_eq!(describe(error), "Could not connect: tunnel error: proxy authorization required");
    }

    #[tokio::test]
    async fn a_proxy_opens_no_private_address_and_an_allowed_one_goes_directly() {
        let ((proxy, mut heads), port) = (strict_proxy().await, own_server().await);
        let url = |scheme| format!("{scheme}://localhost:{port}/").parse::<Url>().unwrap();
        let closed = Network::new(vec![]).unwrap().through(Some(proxy.clone()));
        assert!(closed.request(Method::GET, &url("https")).await.unwrap_err().contains("--allow-network"));

        let open = Network::new(vec!["127.0.0.1/32".parse().unwrap()]).unwrap().through(Some(proxy));
        assert_eq!(open.request(Method::GET, &url("http")).await.unwrap().send().await.unwrap().status(), 404);
        open.request(Method::GET, &url("https")).await.unwrap().send().await.expect_err("that server has no TLS");
        assert!(heads.is_empty(), "{:?}", heads.try_recv());
    }

    #[test]
    fn a_bad_url_is_refused_without_repeating_it() {
        for url in ["proxy.example.com:3128", "socks5://proxy.example.com", "http://me:25/hidden@proxy.example.com"] {
            assert_eq!(Proxy::new(url).unwrap_err(), URL_FORM);
        }
    }
}
