mod accounts;
mod backtest;
mod demo;
mod serve;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::config::Storage;

/// Tidemark watches a data team's pipelines and warehouse.
#[derive(Parser)]
#[command(name = "tidemark", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    storage: Storage,
    /// The settings file [default: tidemark.toml, if there is one]
    #[arg(long, global = true, env = "TIDEMARK_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Only the settings file has these.
    #[arg(skip)]
    pub pipelines: Vec<tidemark_service::CommandPipeline>,
}

#[derive(Subcommand)]
enum Command {
    /// Try Tidemark on a generated online shop, without touching your data
    Demo(demo::Args),
    /// Run the web app, the API and the monitors
    Serve(serve::Args),
    /// Manage people
    #[command(subcommand)]
    User(accounts::User),
    /// Manage API tokens
    #[command(subcommand)]
    Token(accounts::Token),
    /// Show where a rule would have alerted on a CSV or Parquet file
    Backtest(backtest::Args),
}

#[tokio::main]
pub async fn run(Cli { command, storage, pipelines, .. }: Cli) -> Result<ExitCode> {
    match command {
        Command::Demo(args) => demo::run(args, &storage).await?,
        Command::Serve(args) => serve::run(args, &storage, pipelines).await?,
        Command::User(user) => accounts::user(user, &storage).await?,
        Command::Token(token) => accounts::token(token, &storage).await?,
        Command::Backtest(args) => backtest::run(args)?,
    }
    Ok(ExitCode::SUCCESS)
}
