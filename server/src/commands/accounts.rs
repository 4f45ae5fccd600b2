//! `tidemark user` and `tidemark token`.

use anyhow::{Context, Result};
use tidemark_service::{Access, Actor, Service};

use crate::config::{self, Storage};

#[derive(clap::Args)]
pub struct InEnvironment {
    /// The environment [default: the first, which starts out as production]
    #[arg(long, env = "TIDEMARK_ENVIRONMENT", value_name = "NAME")]
    environment: Option<String>,
}

impl InEnvironment {
    pub async fn enter(&self, service: &Service) -> Result<Access> {
        match &self.environment {
            Some(name) => Ok(service.enter(&Actor::operator(), name).await?),
            None => service.accesses(&Actor::operator()).await?.into_iter().next().context("there is no environment"),
        }
    }
}

#[derive(clap::Subcommand)]
pub enum User {
    /// Make an account
    Add {
        email: String,
        /// viewer, editor, operator, admin, or a role of your own
        #[arg(long)]
        role: String,
        /// Read the password from the first line of standard input
        #[arg(long, required = true)]
        password_stdin: bool,
        #[command(flatten)]
        environment: InEnvironment,
    },
}

#[derive(clap::Subcommand)]
pub enum Token {
    /// Make a token and print it, this once
    Create {
        /// reporter is enough for a loader
        #[arg(long)]
        role: String,
        /// What the token is for
        #[arg(long, default_value = "Command line")]
        name: String,
        #[command(flatten)]
        environment: InEnvironment,
    },
}

pub async fn user(user: User, storage: &Storage) -> Result<()> {
    let service = config::open(storage.config()?).await?;
    match user {
        User::Add { email, role, environment, .. } => {
            let password = std::io::stdin().lines().next().context("standard input holds no password")??;
            let access = environment.enter(&service).await?;
            service.add_person(&access, &email, &password, &role).await?;
            println!("Added {email} as {role} in {}.", access.environment().name);
        }
    }
    service.close().await;
    Ok(())
}

pub async fn token(Token::Create { role, name, environment }: Token, storage: &Storage) -> Result<()> {
    let service = config::open(storage.config()?).await?;
    println!("{}", service.create_token(&environment.enter(&service).await?, &name, &role).await?);
    service.close().await;
    Ok(())
}
