use std::path::PathBuf;

use anyhow::{Context, Result};
use tidemark_service::{CommandPipeline, Config};

use super::{accounts::InEnvironment, import::project_at};
use crate::{
    config::{self, Storage},
    server,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    server: server::Options,
    /// Keeps importing this Dango project, so that each of its syncs is judged and has its monitors checked; may be repeated
    #[arg(long, env = "TIDEMARK_FOLLOW_DANGO", value_name = "DIR")]
    follow_dango: Vec<PathBuf>,
    #[command(flatten)]
    environment: InEnvironment,
}

pub async fn run(args: Args, storage: &Storage, commands: Vec<CommandPipeline>) -> Result<()> {
    let projects = args.follow_dango.iter().map(|folder| project_at(folder)).collect::<Result<Vec<_>>>()?;
    let (listener, config) = args.server.prepare(storage.config()?).await?;
    let service = config::open(Config { commands, ..config }).await?;
    if storage.database_url.as_ref().is_some_and(|url| url.starts_with("postgres")) {
        service.agree_on_key().await?;
    }
    let homeless = service.deploy_commands().await.context("cannot deploy the settings file's pipelines")?;
    for CommandPipeline { name, environment, .. } in homeless {
        tracing::error!("the pipeline “{name}” is not deployed until there is an environment named “{environment}”");
    }
    for project in projects {
        tokio::spawn(service.clone().follow_dango(args.environment.enter(&service).await?, project));
    }
    if let Some(link) = service.first_admin_link().await? {
        println!("Make the first admin here (the link works once, for 24 hours): {link}");
    }
    println!("Tidemark is running at {}", service.link_to(""));
    server::run(&args.server, listener, service, None).await
}
