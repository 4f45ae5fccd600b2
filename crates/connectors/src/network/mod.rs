//! The one way out over HTTP. It reaches internal addresses only where the operator allowed their network.

mod guard;
mod proxy;

use std::{
    error::Error,
    iter,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use ipnet::IpNet;
use reqwest::{
    Client, ClientBuilder, Method, RequestBuilder,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect,
};
use url::{Host, Position, Url};

use guard::may_reach;
pub use proxy::Proxy;

/// For one whole attempt, from the look-up to the answer's last byte.
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(15);
const TIME_TO_CONNECT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
#[error("Could not set up outgoing HTTPS: {0}")]
pub struct SetUpError(String);

#[derive(Debug, thiserror::Error)]
#[error("{0} is on a private or local network. To reach it, start Tidemark with --allow-network and that network.")]
struct NotAllowed(String);

#[derive(Debug, Clone)]
pub struct Network {
    allowed: Arc<[IpNet]>,
    own_port: Option<SocketAddr>,
    client: Client,
    proxy: Option<Proxy>,
}

fn client_builder() -> ClientBuilder {
    // This fails only when a provider is installed already.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is the one provider in this build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder()
        .user_agent(concat!("Tidemark/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        // A proxy from the environment would get requests that the guard has not seen.
        .no_proxy()
        .connect_timeout(TIME_TO_CONNECT)
        .timeout(TIME_LIMIT)
}

impl Network {
    pub fn new(allowed: Vec<IpNet>) -> Result<Self, SetUpError> {
        let allowed: Arc<[IpNet]> = allowed.into();
        let client = client_builder()
            .dns_resolver(Arc::new(GuardedResolver(allowed.clone())))
            .build()
            .map_err(|error| SetUpError(root_cause(&error).to_string()))?;
        Ok(Self { allowed, own_port: None, client, proxy: None })
    }

    pub fn through(self, proxy: Option<Proxy>) -> Self {
        Self { proxy, ..self }
    }

    /// For a server of this program's own. No other port of its address is opened.
    pub fn also_reaching(self, own_port: SocketAddr) -> Self {
        Self { own_port: Some(own_port), ..self }
    }

    /// Refuses what can be refused without a look-up. Names are judged when they are connected to.
    pub fn check_url(&self, text: &str) -> Result<Url, String> {
        let url = Url::parse(text.trim()).map_err(|error| match error {
            url::ParseError::RelativeUrlWithoutBase => NOT_HTTP.to_owned(),
            error => format!("This is not a URL: {error}."),
        })?;
        self.check(&url)?;
        Ok(url)
    }

    pub async fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder, String> {
        self.check(url)?;
        let client = match &self.proxy {
            Some(proxy) if proxy::is_for_proxy(url, &proxy::addresses(url).await) => &proxy.client,
            _ => &self.client,
        };
        Ok(client.request(method, url.clone()))
    }

    fn check(&self, url: &Url) -> Result<(), String> {
        let ("http" | "https", Some(host)) = (url.scheme(), url.host()) else {
            return Err(NOT_HTTP.to_owned());
        };
        let reaches = |address: IpAddr| may_reach(address, &self.allowed);
        let is_own = |address: Ipv4Addr| url.port().is_some_and(|port| self.own_port == Some((address, port).into()));
        let is_allowed = match host {
            Host::Ipv4(address) => reaches(address.into()) || is_own(address),
            Host::Ipv6(address) => reaches(address.into()),
            Host::Domain(name) if name.trim_end_matches('.').rsplit('.').next() == Some("localhost") => {
                reaches(Ipv4Addr::LOCALHOST.into()) || reaches(Ipv6Addr::LOCALHOST.into())
            }
            Host::Domain(_) => true,
        };
        if is_allowed { Ok(()) } else { Err(NotAllowed(host.to_string()).to_string()) }
    }
}

const NOT_HTTP: &str = "The URL must start with https:// or http://.";

/// Its answer is what gets connected to, so a name cannot change its address between the check and the call.
struct GuardedResolver(Arc<[IpNet]>);

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let allowed = self.0.clone();
        Box::pin(async move {
            let name = name.as_str();
            let found = tokio::net::lookup_host((name, 0)).await.map_err(|error| format!("{name}: {error}"))?;
            let reachable: Vec<_> = found.filter(|address| may_reach(address.ip(), &allowed)).collect();
            if reachable.is_empty() {
                return Err(NotAllowed(name.to_owned()).into());
            }
            Ok(Box::new(reachable.into_iter()) as Addrs)
        })
    }
}

/// "https://hooks.slack.com/…x7Qk": enough to recognize a URL, and never enough to use it.
pub fn mask(url: &Url) -> String {
    // A URL is ASCII once parsed. A short one would be given away by its last characters.
    let secret = url[Position::BeforePath..Position::AfterQuery].trim_end_matches('/');
    let tail = if secret.len() >= 20 { &secret[secret.len() - 4..] } else { "" };
    format!("{}://{}/…{tail}", url.scheme(), &url[Position::BeforeHost..Position::AfterPort])
}

/// The cause for people, without the URL.
pub fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let cause = root_cause(&error);
    match (error.is_connect(), error.is_timeout()) {
        _ if is_not_allowed(&error) => cause.to_string(),
        (true, true) => "Could not connect: timed out".to_owned(),
        (true, false) => format!("Could not connect: {cause}"),
        (false, true) => "No answer came in time".to_owned(),
        (false, false) => format!("The request failed: {cause}"),
    }
}

/// Whether the guard refused every address of the name.
pub(crate) fn is_not_allowed(error: &reqwest::Error) -> bool {
    root_cause(error).is::<NotAllowed>()
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error)
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn literals_are_judged_however_they_are_spelled() {
        let closed = Network::new(vec![]).unwrap();
        let open = Network::new(vec!["127.0.0.0/8".parse().unwrap()]).unwrap();
        for host in ["127.0.0.1", "127.1", "2130706433", "0x7f.1", "[::ffff:7f00:1]", "LocalHost.", "a.localhost"] {
            let url = format!("http://user@{host}/hook");
            assert!(closed.check_url(&url).unwrap_err().contains("--allow-network"), "{host}");
            assert!(closed.request(Method::POST, &open.check_url(&url).unwrap()).await.is_err(), "{host}");
        }
        for url in ["ftp://example.com/", "example.com/hook", "example.com:8080", ""] {
            assert_eq!(closed.check_url(url).unwrap_err(), NOT_HTTP);
        }
        assert!(closed.check_url(" https://example.com/hook\n").is_ok());
    }

    #[tokio::test]
    async fn a_name_is_judged_by_the_addresses_it_has() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://localhost:{}/secret", listener.local_addr().unwrap().port());
        tokio::spawn(async { axum::serve(listener, axum::Router::new()).await });

        // Straight to the client, since `request` refuses this name before any look-up.
        let error = Network::new(vec![]).unwrap().client.get(&url).send().await.unwrap_err();
        assert!(is_not_allowed(&error));
        assert_eq!(describe(error), NotAllowed("localhost".into()).to_string());

        let open = Network::new(vec!["127.0.0.1/32".parse().unwrap()]).unwrap();
        assert_eq!(open.client.get(&url).send().await.unwrap().status(), 404);
    }

    #[test]
    fn a_mask_hides_the_secret() {
        let masked = |url: &str| mask(&url.parse().unwrap());
        assert_eq!(masked("https://hooks.slack.com/services/T01/B02/abcdefx7Qk"), "https://hooks.slack.com/…x7Qk");
        assert_eq!(masked("http://me:word@example.com:81/key"), "http://example.com:81/…");
    }
}
