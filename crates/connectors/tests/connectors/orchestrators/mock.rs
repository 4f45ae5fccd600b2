//! A loopback server whose answers come from a function, and which remembers what it was asked.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::Query;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};
use tidemark_connectors::network::Network;
use tidemark_connectors::orchestrators::{Orchestrator, Tool};
use tokio::net::TcpListener;
use url::Url;

pub const SECRET: &str = "open-sesame";
/// The user "me" with `SECRET`.
pub const BASIC: &str = "Basic bWU6b3Blbi1zZXNhbWU=";

/// A JSON string is sent bare, to stand for an answer that is not JSON.
pub type Reply = (u16, Value);

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: HashMap<String, String>,
    pub headers: HeaderMap,
    pub text: String,
    pub json: Value,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn segments(&self) -> Vec<&str> {
        self.path.split('/').skip(1).collect()
    }

    /// The page that `limit` and `offset` ask for, from a server that gives at most `cap`.
    pub fn page(&self, items: impl Iterator<Item = Value>, cap: usize) -> Vec<Value> {
        let number = |name: &str| match self.query.get(name) {
            Some(text) => text.parse().unwrap(),
            None => self.json[name].as_u64().unwrap_or(0) as usize,
        };
        items.skip(number("offset")).take(number("limit").min(cap)).collect()
    }
}

pub struct Mock<S> {
    pub url: Url,
    state: Arc<Mutex<S>>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl<S: Send + 'static> Mock<S> {
    /// Serves under a path of its own. A port may be used again, and must not inherit another test's session.
    pub async fn serve(state: S, answer: fn(&mut S, &Request) -> Reply) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let prefix = format!("/{}", rand::random::<u64>());
        let url = format!("http://{}{prefix}", listener.local_addr().unwrap()).parse().unwrap();
        let mock = Self { url, state: Arc::new(Mutex::new(state)), requests: Arc::default() };
        let (state, requests) = (mock.state.clone(), mock.requests.clone());
        let handler = move |method: Method, uri: Uri, Query(query), headers, text: String| async move {
            let path = uri.path().strip_prefix(&prefix).unwrap().to_owned();
            let json = serde_json::from_str(&text).unwrap_or_default();
            let request = Request { method: method.to_string(), path, query, headers, text, json };
            let (status, body) = answer(&mut state.lock().unwrap(), &request);
            requests.lock().unwrap().push(request);
            (StatusCode::from_u16(status).unwrap(), body.as_str().map_or_else(|| body.to_string(), Into::into))
        };
        tokio::spawn(async { axum::serve(listener, axum::Router::new().fallback(handler)).await });
        mock
    }

    pub fn state(&self) -> MutexGuard<'_, S> {
        self.state.lock().unwrap()
    }

    pub fn requests(&self, path_end: &str) -> Vec<Request> {
        self.requests.lock().unwrap().iter().filter(|request| request.path.ends_with(path_end)).cloned().collect()
    }

    pub fn at(&self, path: &str) -> Url {
        format!("{}{path}", self.url).parse().unwrap()
    }

    pub fn orchestrator(&self, tool: Tool) -> Orchestrator {
        Orchestrator { tool, url: self.url.clone(), user: Some("me".into()), secret: Some(SECRET.into()) }
    }
}

pub fn loopback() -> Network {
    Network::new(vec!["127.0.0.1/32".parse().unwrap()]).unwrap()
}

pub fn context() -> Value {
    json!({ "monitor": "empty-load", "person": null, "connections": [], "streams": ["orders"], "long": "x".repeat(3000) })
}

/// Asserts that a result is this kind of fault and that its cause holds these words, and gives the cause.
macro_rules! assert_fault {
    ($result:expr, $kind:ident, $words:expr) => {
        match $result {
            Err(tidemark_connectors::orchestrators::Fault::$kind(cause)) if cause.contains($words) => cause,
            other => panic!("expected {} with {:?}, got {other:?}", stringify!($kind), $words),
        }
    };
}
pub(super) use assert_fault;
