use anyhow::{Context, Result};
use tidemark_service::{CommandPipeline, Config};

use crate::{
    config::{self, Storage},
    server,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    server: server::Options,
}

pub async fn run(args: Args, storage: &Storage, commands: Vec<CommandPipeline>) -> Result<()> {
    let (listener, config) = args.server.prepare(storage.config()?).await?;
    let service = config::open(Config { commands, ..config }).await?;
    let homeless = service.deploy_commands().await.context("cannot deploy the settings file's pipelines")?;
    for CommandPipeline { name, environment, .. } in homeless {
        tracing::error!("the pipeline “{name}” is not deployed until there is an environment named “{environment}”");
    }
    if let Some(link) = service.first_admin_link().await? {
        println!("Make the first admin here (the link works once, for 24 hours): {link}");
    }
    println!("Tidemark is running at {}", service.link_to(""));
    server::run(listener, service).await
}
