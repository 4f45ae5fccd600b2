//! A PostgreSQL URL, taken apart.

use std::net::IpAddr;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

use crate::Error;

const FILE_SETTINGS: [&str; 3] = ["sslrootcert", "sslcert", "sslkey"];
const OTHER_SETTINGS: [&str; 8] =
    ["sslmode", "host", "port", "dbname", "user", "password", "application_name", "options"];

pub struct Address {
    pub options: PgConnectOptions,
    /// Certificates and keys.
    pub files: Vec<PathBuf>,
    password: String,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let malformed =
            || Error::Unreachable("the URL must look like postgres://user:password@host:5432/database".into());
        let mut url = Url::parse(text.trim()).map_err(|_| malformed())?;
        // A "/", "?" or "#" in a password would move the rest of it into parts of the URL that errors quote.
        if !matches!(url.scheme(), "postgres" | "postgresql") || url.path().contains('@') || url.fragment().is_some() {
            return Err(malformed());
        }
        // sqlx would log any other setting with its value.
        let mut settings: Vec<(String, String)> = url.query_pairs().into_owned().collect();
        if settings.iter().any(|(name, _)| name.contains('@')) {
            return Err(malformed());
        }
        settings.retain(|(name, _)| FILE_SETTINGS.iter().chain(&OTHER_SETTINGS).any(|known| known == name));
        url.query_pairs_mut().clear().extend_pairs(&settings);
        let setting = |wanted: &str| settings.iter().rfind(|(name, _)| name == wanted).map(|(_, value)| value.clone());
        if url.host_str().is_none_or(str::is_empty) && setting("host").is_none() {
            return Err(malformed());
        }

        let mut options = PgConnectOptions::from_url(&url).map_err(|error| Error::Unreachable(error.to_string()))?;
        // Left unset, these would come from Tidemark's own PG* variables and password file.
        let in_url = || percent_decode_str(url.password().unwrap_or_default()).decode_utf8_lossy().into_owned();
        let password = setting("password").unwrap_or_else(in_url);
        if url.path().len() <= 1 && setting("dbname").is_none() {
            let user = options.get_username().to_owned();
            options = options.database(&user);
        }
        // sqlx never tries TLS under "allow", so a server that insists on it would be out of reach.
        if matches!(options.get_ssl_mode(), PgSslMode::Allow) {
            options = options.ssl_mode(PgSslMode::Prefer);
        }
        let name = setting("application_name").unwrap_or_else(|| "tidemark".into());
        let options = options.password(&password).application_name(&name).statement_cache_capacity(0);
        let files = FILE_SETTINGS.into_iter().filter_map(setting).map(PathBuf::from).collect();
        Ok(Self { options: options.disable_statement_logging(), files, password })
    }

    pub fn unreachable(&self, cause: &str) -> Error {
        let cause = if self.password.is_empty() { cause.to_owned() } else { cause.replace(&self.password, "…") };
        Error::Unreachable(format!("cannot reach {}:{}: {cause}", self.options.get_host(), self.options.get_port()))
    }
}

/// As far as can be told without connecting.
pub fn same_database(one: &PgConnectOptions, other: &PgConnectOptions) -> bool {
    let place = |options: &PgConnectOptions| {
        let host = options.get_host().trim_matches(['[', ']']).trim_end_matches('.').to_lowercase();
        let is_local = options.get_socket().is_some()
            || host == "localhost"
            || host.parse().is_ok_and(|address: IpAddr| address.is_loopback() || address.is_unspecified());
        let database = options.get_database().unwrap_or(options.get_username()).to_owned();
        ((!is_local).then_some(host), options.get_port(), database)
    };
    place(one) == place(other)
}
