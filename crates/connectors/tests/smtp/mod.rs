//! A real SMTP server (aiosmtpd) on loopback. Another crate's tests take it in with `#[path]`.
//!
//! It refuses `unknown@…` and a domain with no dot for good, and `busy@…` for now. With TLS it requires its user and
//! password, and offers SMTPUTF8.
#![allow(dead_code, reason = "each test binary uses its own part")]

use std::{collections::HashMap, env, process::Stdio, time::Duration};

use serde::Deserialize;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
    time::timeout,
};

const PATIENCE: Duration = Duration::from_secs(60);
const MAKE_CERTIFICATE: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE -keyout key.pem -out certificate.pem";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Security {
    Plain,
    StartTls,
    Tls,
}

/// As Python's `email` package reads it.
#[derive(Debug, Deserialize)]
pub struct Mail {
    /// Which of the server's connections brought it, from 1.
    pub connection: usize,
    pub recipients: Vec<String>,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub text: String,
    pub html: String,
}

pub struct SmtpServer {
    /// For `--smtp-url`.
    pub url: String,
    printed: Lines<BufReader<ChildStdout>>,
    _process: Child,
    _folder: TempDir,
}

impl SmtpServer {
    pub async fn start(security: Security) -> Self {
        let folder = TempDir::new().unwrap();
        let mut openssl = Command::new("openssl");
        let made = openssl.args(MAKE_CERTIFICATE.split_whitespace()).current_dir(&folder).output().await.unwrap();
        assert!(made.status.success(), "{made:?}");

        // Debian's aiosmtpd is for Debian's Python, which need not be the first on the PATH.
        let mut process = Command::new(env::var("SMTP_PYTHON").unwrap_or_else(|_| "/usr/bin/python3".to_owned()))
            .args(["-W", "ignore", "-c", include_str!("server.py"), &format!("{security:?}").to_lowercase()])
            .arg(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut printed = BufReader::new(process.stdout.take().unwrap()).lines();
        let port = printed.next_line().await.unwrap().expect("the SMTP server needs python3-aiosmtpd");

        let server = format!("tidemark:p%40ss%2Fword@127.0.0.1:{port}");
        let ca = folder.path().join("certificate.pem");
        let url = match security {
            Security::Plain => format!("smtp://127.0.0.1:{port}"),
            Security::StartTls => format!("smtp://{server}?tls=required&ca={}", ca.display()),
            Security::Tls => format!("smtps://{server}?ca={}", ca.display()),
        };
        Self { url, printed, _process: process, _folder: folder }
    }

    /// Waits for the next mail.
    pub async fn mail(&mut self) -> Mail {
        let line = timeout(PATIENCE, self.printed.next_line()).await.expect("no mail came").unwrap().unwrap();
        serde_json::from_str(&line).unwrap()
    }
}
