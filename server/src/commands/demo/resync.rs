//! The pipeline "Re-sync". It is a command like any user's: it reads what the run is for, loads, and reports a backfill.

use std::{env, fs, net::SocketAddr};

use anyhow::{Context, Result, bail};
use axum::http::Method;
use serde::{Deserialize, Serialize};
use tidemark_connectors::network::Network;
use tidemark_core::{
    report::{SyncReport, SyncStatus},
    words,
};
use tidemark_service::CommandPipeline;

use super::outside::{EXPORT, PAGES, Page, PageWanted};

pub const NAME: &str = "Re-sync";
/// The hidden command of this program that runs it.
pub const COMMAND: &str = "demo-resync";

const ADDRESS: &str = "DEMO_ADDRESS";
const TOKEN: &str = "DEMO_TOKEN";
const PRICE: i64 = 20;

pub fn pipeline(command: Vec<String>, outside: SocketAddr, token: String) -> CommandPipeline {
    CommandPipeline {
        name: NAME.to_owned(),
        environment: "production".to_owned(),
        command,
        price: Some(PRICE),
        env: [(ADDRESS.to_owned(), outside.to_string()), (TOKEN.to_owned(), token)].into(),
        ..CommandPipeline::default()
    }
}

#[derive(Deserialize)]
struct Cause {
    run: i64,
    environment: String,
    connections: Vec<String>,
    streams: Vec<String>,
}

struct Resync {
    cause: Cause,
    network: Network,
    outside: SocketAddr,
    token: String,
}

pub async fn run() -> Result<()> {
    let variable = |name| env::var(name).context("only `tidemark demo` runs this command");
    let (outside, token) = (variable(ADDRESS)?.parse()?, variable(TOKEN)?);
    let mut cause: Cause = serde_json::from_slice(&fs::read(variable("TIDEMARK_RUN_CONTEXT_FILE")?)?)?;
    // Started by hand, it is told of nothing.
    if cause.connections.is_empty() {
        (cause.connections, cause.streams) = (vec!["shop".to_owned()], vec!["orders".to_owned()]);
    }
    let resync = Resync { cause, network: Network::new(Vec::new())?.also_reaching(outside), outside, token };
    for connection in &resync.cause.connections {
        resync.load(connection).await.with_context(|| format!("cannot load {connection}"))?;
    }
    Ok(())
}

impl Resync {
    async fn load(&self, connection: &str) -> Result<()> {
        println!("Loading {connection} again");
        let mut page = self.page(connection, 1).await?;
        let started_at = Some(page.asked_at);
        for number in 2..=PAGES {
            page = self.page(connection, number).await?;
        }
        let report = SyncReport {
            id: format!("re-sync-{}", self.cause.run),
            connection: connection.to_owned(),
            status: SyncStatus::Succeeded,
            started_at,
            finished_at: page.sent_at,
            streams: page.streams,
            error: None,
            backfill: true,
            schedule: None,
        };
        self.post(&format!("/api/v1/environments/{}/syncs", self.cause.environment), &report).await?;
        println!("Reported the load to Tidemark as a backfill");
        Ok(())
    }

    async fn page(&self, connection: &str, number: i64) -> Result<Page> {
        let wanted = PageWanted { connection: connection.to_owned(), number };
        let mut page: Page = serde_json::from_str(&self.post(EXPORT, &wanted).await?)?;
        page.streams.retain(|stream| self.cause.streams.contains(&stream.name));
        for stream in &page.streams {
            let rows = words::count(stream.rows.unwrap_or_default() as f64, "row");
            println!("  page {number:>2} of {PAGES}  {}: {rows}", stream.name);
        }
        Ok(page)
    }

    async fn post(&self, path: &str, body: &impl Serialize) -> Result<String> {
        let url = format!("http://{}{path}", self.outside).parse()?;
        let request = self.network.request(Method::POST, &url).await.map_err(anyhow::Error::msg)?;
        let answer = request.bearer_auth(&self.token).json(body).send().await?;
        if !answer.status().is_success() {
            bail!(answer.text().await?);
        }
        Ok(answer.text().await?)
    }
}
