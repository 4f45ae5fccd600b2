//! Checks where a warehouse is, and turns that into a URL and back.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tidemark_store::{Address, TlsMode};
use tidemark_warehouse::Source;
use url::{Host, Url};

use crate::{Error, Result, error::one_line};

pub const POSTGRES_PORT: u16 = 5432;

pub(super) fn checked(address: Address) -> Result<Address> {
    Ok(match address {
        Address::DuckDb { path } => Address::DuckDb { path: absolute(&path)? },
        Address::Folder { path } => Address::Folder { path: absolute(&path)? },
        Address::Postgres { port: 0, .. } => return Err(Error::invalid("port", "Give a port from 1 to 65535.")),
        Address::Postgres { host, port, database, user, tls } => Address::Postgres {
            host: host_name(&host)?,
            port,
            database: one_line("database", &database, 200)?,
            user: one_line("user", &user, 200)?,
            tls,
        },
    })
}

/// A relative path would point elsewhere once the server starts in another folder.
fn absolute(path: &str) -> Result<String> {
    let path = std::path::absolute(one_line("path", path, 4000)?).map_err(|cause| Error::invalid("path", cause))?;
    Ok(path.display().to_string())
}

fn host_name(host: &str) -> Result<String> {
    let host = one_line("host", host, 255)?;
    let parsed = host.parse().map(Host::Ipv6).or_else(|_| Host::parse(&host));
    // The text is not repeated, since it may be a pasted URL with its password.
    let refusal = |_| Error::invalid("host", "Give only a host name or an IP address, such as db.example.com.");
    Ok(parsed.map_err(refusal)?.to_string())
}

pub(super) fn source(address: &Address, password: Option<&str>) -> Source {
    let encoded = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
    match address {
        Address::DuckDb { path } => Source::DuckDb(path.into()),
        Address::Folder { path } => Source::Folder(path.into()),
        Address::Postgres { host, port, database, user, tls } => {
            let password = password.map(|password| format!(":{}", encoded(password))).unwrap_or_default();
            let (user, database) = (encoded(user), encoded(database));
            Source::Postgres(format!("postgres://{user}{password}@{host}:{port}/{database}?sslmode={tls}"))
        }
    }
}

/// The address and the password in a PostgreSQL URL. No error repeats the URL.
pub fn parse_postgres_url(url: &str) -> Result<(Address, Option<String>)> {
    let refuse = |cause: &str| Error::invalid("url", cause);
    let malformed = || refuse("Write it as postgres://user:password@host:5432/database.");
    let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "postgres" | "postgresql"));
    let url = url.filter(|url| !url.username().is_empty() && url.fragment().is_none()).ok_or_else(malformed)?;
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut tls = TlsMode::default();
    for (name, value) in url.query_pairs() {
        if name != "sslmode" {
            return Err(refuse(&format!("The only parameter taken is sslmode, not “{name}”.")));
        }
        tls = value.parse().map_err(|cause| refuse(&format!("sslmode {cause}")))?;
    }
    let database = Some(url.path().trim_start_matches('/')).filter(|name| !name.is_empty());
    let address = Address::Postgres {
        host: url.host_str().ok_or_else(malformed)?.to_owned(),
        port: url.port().unwrap_or(POSTGRES_PORT),
        database: decoded(database.unwrap_or(url.username())),
        user: decoded(url.username()),
        tls,
    };
    Ok((address, url.password().map(decoded)))
}

/// For lists and the audit log.
pub fn describe_address(address: &Address) -> String {
    match address {
        Address::DuckDb { path } | Address::Folder { path } => path.clone(),
        Address::Postgres { host, port, database, user, .. } => format!("{user}@{host}:{port}/{database}"),
    }
}

/// Whether a password given for one may be sent to the other.
pub(super) fn same_server(one: &Address, other: &Address) -> bool {
    let server = |address: &Address| match address {
        Address::Postgres { host, port, .. } => Some((host.clone(), *port)),
        Address::DuckDb { .. } | Address::Folder { .. } => None,
    };
    server(one) == server(other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_character_survives_the_url() {
        let odd: String = (' '..='~').chain("%41ü".chars()).collect();
        let (host, tls) = ("[::1]".to_owned(), TlsMode::VerifyFull);
        let address = Address::Postgres { host, port: 6432, database: odd.clone(), user: odd.clone(), tls };
        let Source::Postgres(url) = source(&address, Some(&odd)) else { panic!("not PostgreSQL") };
        assert_eq!(parse_postgres_url(&url).unwrap(), (address, Some(odd)));
    }

    #[test]
    fn a_refusal_does_not_repeat_the_password() {
        for url in [
            "mysql://a:hunter2@db/x",
            "postgres://a:hunter2@db:port/x",
            "postgres://a@db/x?password=hunter2",
            "hunter2",
        ] {
            assert!(!parse_postgres_url(url).unwrap_err().to_string().contains("hunter2"), "{url}");
        }
        assert!(!host_name("postgres://a:hunter2@db/x").unwrap_err().to_string().contains("hunter2"));
    }
}
