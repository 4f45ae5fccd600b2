//! A throwaway install of the real binary, and the server that it runs on a free port.

use std::{fs, path::Path, process::Stdio, time::Duration};

use reqwest::{Client, Method, RequestBuilder, header::HeaderMap, redirect::Policy};
use serde_json::Value;
use tidemark_store::{
    Location,
    scratch::{Backend, Scratch},
};
use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
};

pub const PASSWORD: &str = "correct horse battery";

pub struct Install(Scratch);

impl Install {
    pub async fn new() -> Self {
        Self::on(Backend::Sqlite).await
    }

    pub async fn on(backend: Backend) -> Self {
        Self(Scratch::new(backend).await)
    }

    pub fn at(database_url: String) -> Self {
        Self(Scratch { location: Location::Url(database_url), folder: tempfile::tempdir().unwrap() })
    }

    /// Where its commands run.
    pub fn folder(&self) -> &Path {
        self.0.folder.path()
    }

    pub fn database(&self) -> Location {
        match &self.0.location {
            Location::SqliteFile(_) => Location::SqliteFile(self.folder().join(".tidemark/tidemark.db")),
            url => url.clone(),
        }
    }

    pub fn write(&self, file: &str, text: &str) {
        fs::write(self.folder().join(file), text).unwrap();
    }

    /// `tidemark` with `arguments` split at spaces, and none of the settings of whoever runs the tests.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tidemark"));
        command.args(arguments.split_whitespace()).current_dir(self.folder()).stdin(Stdio::null()).kill_on_drop(true);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("TIDEMARK_")) {
            command.env_remove(name);
        }
        if let Location::Url(url) = &self.0.location {
            command.env("TIDEMARK_DATABASE_URL", url);
        }
        command
    }

    /// What a command that must succeed prints.
    pub async fn run(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().await.unwrap();
        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub async fn token(&self, role: &str) -> String {
        self.run(&format!("token create --role {role}")).await.trim_end().to_owned()
    }

    /// Adds `ROLE@example.com`.
    pub async fn add_person(&self, role: &str) {
        let mut command = self.command(&format!("user add {role}@example.com --role {role} --password-stdin"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(format!("{PASSWORD}\n").as_bytes()).await.unwrap();
        assert!(child.wait().await.unwrap().success());
    }

    pub async fn serve(&self) -> Server {
        self.start(self.command("serve --listen 127.0.0.1:0")).await
    }

    /// Its destinations and pipelines may be on loopback.
    pub async fn serve_with(&self, arguments: &str) -> Server {
        self.start(self.command(&format!("serve --listen 127.0.0.1:0 --allow-network 127.0.0.1 {arguments}"))).await
    }

    /// Runs a command that serves, and waits until it listens.
    pub async fn start(&self, mut command: Command) -> Server {
        let token = self.token("admin").await;
        let log = tempfile::NamedTempFile::new().unwrap();
        let output = || log.as_file().try_clone().unwrap();
        let mut process = command.stdout(output()).stderr(output()).spawn().unwrap();
        for _ in 0..3000 {
            let printed = fs::read_to_string(&log).unwrap();
            if let Some((address, _)) =
                printed.split_once("listening on ").and_then(|(_, rest)| rest.split_once(['\n', '"']))
            {
                #[expect(deprecated, reason = "the client needs a provider, though it speaks plain HTTP")]
                rustls::crypto::ring::default_provider().install_default().ok();
                let client = Client::builder().no_proxy().redirect(Policy::none()).build().unwrap();
                return Server { url: format!("http://{address}"), token, client, process, log };
            }
            assert!(process.try_wait().unwrap().is_none(), "the server stopped: {printed}");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        panic!("the server did not start: {}", fs::read_to_string(&log).unwrap());
    }
}

/// Killed when dropped.
pub struct Server {
    pub url: String,
    /// An admin's, for `production`.
    pub token: String,
    client: Client,
    process: Child,
    log: tempfile::NamedTempFile,
}

impl Server {
    /// Its standard output and error so far.
    pub fn printed(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// As `kill -9` does.
    pub async fn kill(mut self) {
        self.process.kill().await.unwrap();
    }

    /// Sends SIGTERM, and waits for the end.
    #[cfg(unix)]
    pub async fn terminate(&mut self) -> std::process::ExitStatus {
        use rustix::process::{Pid, Signal, kill_process};
        kill_process(Pid::from_raw(self.process.id().unwrap().cast_signed()).unwrap(), Signal::TERM).unwrap();
        self.process.wait().await.unwrap()
    }

    /// Asks until the answer meets the condition.
    pub async fn get_once(&self, path: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let met = async || {
            let answer = send(self.call(Method::GET, path)).await;
            (answer.status == 200).then(|| answer.json(200)).filter(&condition)
        };
        eventually(path, met).await
    }

    /// Carries no credentials, and follows no redirect.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    /// A call under the API of `production`.
    pub fn call_as(&self, token: &str, method: Method, path: &str) -> RequestBuilder {
        self.request(method, &format!("/api/v1/environments/production{path}")).bearer_auth(token)
    }

    pub fn call(&self, method: Method, path: &str) -> RequestBuilder {
        self.call_as(&self.token, method, path)
    }

    pub async fn get(&self, path: &str) -> Value {
        send(self.call(Method::GET, path)).await.json(200)
    }

    pub async fn post(&self, path: &str, body: &Value) -> Answer {
        send(self.call(Method::POST, path).json(body)).await
    }

    /// Returns the `Cookie` header of `ROLE@example.com`.
    pub async fn sign_in(&self, role: &str) -> String {
        let form = [("email", format!("{role}@example.com")), ("password", PASSWORD.to_owned())];
        send(self.request(Method::POST, "/login").form(&form)).await.cookie()
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

pub async fn send(request: RequestBuilder) -> Answer {
    let response = request.send().await.unwrap();
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    Answer { status, headers, body: response.text().await.unwrap() }
}

impl Answer {
    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn cookie(&self) -> String {
        self.header("set-cookie").split_once(';').unwrap_or_else(|| panic!("no cookie: {self:?}")).0.to_owned()
    }

    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    /// Asserts that it is problem JSON that names `cause`.
    #[track_caller]
    pub fn assert_problem(&self, status: u16, cause: &str) {
        let problem = self.json(status);
        assert_eq!((self.header("content-type"), &problem["status"]), ("application/problem+json", &status.into()));
        assert!(problem["detail"].as_str().unwrap().contains(cause), "{problem} does not name {cause:?}");
    }
}

pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..1800 {
        if let Some(found) = look().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("{what} never came to what was expected");
}

/// The given field of each item of a list.
pub fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
