//! A PostgreSQL URL, taken apart. Nothing comes from Tidemark's own `PG*` variables or password file.

use std::collections::HashMap;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslMode};
use url::Url;

use super::tls::{Tls, Verify};
use crate::Error;

const DEFAULT_PORT: u16 = 5432;

pub struct Address {
    pub host: String,
    pub port: u16,
    pub database: String,
    pub config: Config,
    pub tls: Tls,
    password: String,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let malformed =
            || Error::Unreachable("the URL must look like postgres://user:password@host:5432/database".into());
        let url = Url::parse(text.trim()).map_err(|_| malformed())?;
        let parameters: HashMap<String, String> = url.query_pairs().into_owned().collect();
        // A "/", "?" or "#" in a password would move the rest of it into parts of the URL that errors quote.
        if !matches!(url.scheme(), "postgres" | "postgresql")
            || url.path().contains('@')
            || url.fragment().is_some()
            || parameters.keys().any(|name| name.contains('@'))
        {
            return Err(malformed());
        }
        let parameter = |name: &str| parameters.get(name).map(String::as_str);
        let part = |name: &str, in_url: Option<&str>| {
            let decoded = in_url.map(|text| percent_decode_str(text).decode_utf8_lossy().into_owned());
            parameter(name).map(str::to_owned).or(decoded).filter(|text| !text.is_empty())
        };
        let host = part("host", url.host_str()).ok_or_else(malformed)?;
        let port = parameter("port").map(str::parse).transpose().map_err(|_| malformed())?;
        let port = port.or(url.port()).unwrap_or(DEFAULT_PORT);
        let user = part("user", Some(url.username())).ok_or_else(malformed)?;
        let database = part("dbname", url.path().strip_prefix('/')).unwrap_or_else(|| user.clone());
        let password = part("password", url.password()).unwrap_or_default();

        let unknown = |name: &str, value: &str| Error::Unreachable(format!("{name} cannot be \"{value}\""));
        let root = parameter("sslrootcert");
        let (mode, verify) = match parameter("sslmode").unwrap_or("prefer") {
            "disable" => (SslMode::Disable, Verify::Nothing),
            "allow" | "prefer" => (SslMode::Prefer, Verify::Nothing),
            "require" => (SslMode::Require, Verify::Nothing),
            "verify-ca" => (SslMode::Require, Verify::Issuer),
            "verify-full" => (SslMode::Require, Verify::IssuerAndHost),
            other => return Err(unknown("sslmode", other)),
        };
        // As in libpq, a root is never given in vain. Anyone can have a certificate from one of the system's.
        let (mode, verify) = match root {
            Some(_) if mode == SslMode::Disable => (mode, verify),
            Some("system") => (SslMode::Require, Verify::IssuerAndHost),
            Some(_) => (mode, verify.max(Verify::Issuer)),
            None => (mode, verify),
        };
        let client = match (parameter("sslcert"), parameter("sslkey")) {
            (Some(certificate), Some(key)) => Some((certificate.into(), key.into())),
            (None, None) => None,
            _ => return Err(Error::Unreachable("sslcert and sslkey must be given together".into())),
        };
        let tls = Tls { verify, root: root.filter(|root| *root != "system").map(PathBuf::from), client };

        let mut config = Config::new();
        config.host(host.trim_matches(['[', ']'])).port(port).user(user).password(&password).dbname(&database);
        config.ssl_mode(mode).application_name(parameter("application_name").unwrap_or("tidemark"));
        config.channel_binding(match parameter("channel_binding").unwrap_or("prefer") {
            "disable" => ChannelBinding::Disable,
            "prefer" => ChannelBinding::Prefer,
            "require" => ChannelBinding::Require,
            other => return Err(unknown("channel_binding", other)),
        });
        if let Some(options) = parameter("options") {
            config.options(options);
        }
        Ok(Self { host, port, database, config, tls, password })
    }

    pub fn unreachable(&self, cause: &str) -> Error {
        Error::Unreachable(format!("cannot reach {}:{}: {}", self.host, self.port, self.without_password(cause)))
    }

    /// The server is there, and it or Tidemark would not go on.
    pub fn refused(&self, what: &str, cause: &str) -> Error {
        Error::Unreachable(format!("{what} {}:{} failed: {}", self.host, self.port, self.without_password(cause)))
    }

    fn without_password(&self, text: &str) -> String {
        if self.password.is_empty() { text.to_owned() } else { text.replace(&self.password, "…") }
    }
}
