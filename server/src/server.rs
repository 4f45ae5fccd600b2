//! Listens, and runs the workers beside the web server until told to stop.

use std::{
    io::IsTerminal,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use ipnet::IpNet;
use tidemark_app::Site;
use tidemark_connectors::{messages::Mailer, network::Network};
use tidemark_service::{Config, Service, Workers};
use tokio::net::TcpListener;
use tower_http::{CompressionLevel, compression::CompressionLayer};
use tracing_subscriber::EnvFilter;
use url::Url;

use crate::{api, assets};

/// How long requests and workers get to finish after a signal to stop.
const DRAIN: Duration = Duration::from_secs(25);

#[derive(Debug, Clone, clap::Args)]
pub struct Options {
    /// The address and port to listen on
    #[arg(long, env = "TIDEMARK_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:3000")]
    listen: String,
    /// Where people reach Tidemark, for links in messages [default: the listening address]
    #[arg(long, env = "TIDEMARK_PUBLIC_URL", value_name = "URL", value_parser = public_url)]
    public_url: Option<Url>,
    /// A private or loopback network that destinations and pipelines may reach, such as 10.0.0.0/8; may be repeated
    #[arg(long, env = "TIDEMARK_ALLOW_NETWORK", value_name = "CIDR", value_delimiter = ',', value_parser = network)]
    allow_network: Vec<IpNet>,
    /// The server that sends email, such as smtps://user:password@smtp.example.com
    #[arg(long, env = "TIDEMARK_SMTP_URL", value_name = "URL", hide_env_values = true)]
    smtp_url: Option<String>,
    /// The address that email comes from
    #[arg(long, env = "TIDEMARK_SMTP_FROM", value_name = "ADDRESS")]
    smtp_from: Option<String>,
    /// What to log: error, warn, info or debug
    #[arg(long, env = "TIDEMARK_LOG", value_name = "LEVEL", default_value = "info")]
    log: tracing::Level,
}

fn public_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.path() == "/");
    url.ok_or("give a scheme and a host with no path, such as https://tidemark.example.com")
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    text.parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        .map_err(|_| "give a network such as 10.0.0.0/8, or one address")
}

impl Options {
    /// Starts logging, takes the port, and completes the service's settings.
    pub async fn prepare(&self, config: Config) -> Result<(TcpListener, Config)> {
        let filter = EnvFilter::new(format!("error,tidemark={}", self.log));
        let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
        logs.with_ansi(std::io::stderr().is_terminal()).init();

        let listener = TcpListener::bind(&self.listen).await;
        let listener =
            listener.with_context(|| format!("cannot listen on {} (choose another with --listen)", self.listen))?;
        let mut address = listener.local_addr()?;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let public_url = self.public_url.clone().map_or_else(|| Url::parse(&format!("http://{address}")), Ok)?;
        let network = Network::new(self.allow_network.clone())?;
        let mailer = match (&self.smtp_url, &self.smtp_from) {
            (Some(url), Some(from)) => Some(Mailer::new(url, from).map_err(anyhow::Error::msg)?),
            (None, None) => None,
            _ => anyhow::bail!("email needs both --smtp-url and --smtp-from"),
        };
        Ok((listener, Config { public_url, mailer, network, ..config }))
    }
}

pub async fn run(listener: TcpListener, service: Service) -> Result<()> {
    let router = tidemark_app::router(Site { service: service.clone(), assets: assets::FOLDER })
        .merge(assets::router())
        .merge(api::router(service.clone()))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest));
    tracing::info!("listening on {}", listener.local_addr()?);
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let workers = Workers::start(&service);

    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let serving = axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>());
    let serving = tokio::spawn(serving.with_graceful_shutdown(async { drop(stopped.await) }).into_future());
    told_to_stop().await?;

    tracing::info!("stopping once the work in hand is done");
    drop(stop);
    let drained = async {
        drop(tokio::join!(serving, workers.stop()));
        service.close().await;
    };
    if tokio::time::timeout(DRAIN, drained).await.is_err() {
        tracing::warn!("stopped with work unfinished, which the next start takes up");
    }
    Ok(())
}

#[cfg(unix)]
async fn told_to_stop() -> std::io::Result<()> {
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    tokio::select! {
        _ = terminate.recv() => Ok(()),
        interrupted = tokio::signal::ctrl_c() => interrupted,
    }
}

#[cfg(not(unix))]
async fn told_to_stop() -> std::io::Result<()> {
    tokio::signal::ctrl_c().await
}
