use anyhow::Result;

use crate::{
    config::{self, Storage},
    server,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    server: server::Options,
}

pub async fn run(args: Args, storage: &Storage) -> Result<()> {
    let (listener, config) = args.server.prepare(storage.config()?).await?;
    let service = config::open(config).await?;
    if let Some(link) = service.first_admin_link().await? {
        println!("Make the first admin here (the link works once, for 24 hours): {link}");
    }
    println!("Tidemark is running at {}", service.link_to(""));
    server::run(listener, service).await
}
