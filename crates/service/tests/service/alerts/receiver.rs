//! A loopback server that keeps what is posted to it, and answers as it is told. The server's tests take it in with `#[path]`.
#![allow(dead_code, reason = "each test binary uses its own part")]

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use serde_json::Value;

/// The part of its URL that must never be shown.
pub const HIDDEN: &str = "a-very-secret-part";

#[derive(Debug, Clone, Copy)]
pub enum Reply {
    Status(u16),
    /// 429, with these seconds in `Retry-After`.
    Wait(u32),
    Never,
}

#[derive(Debug, Clone)]
pub struct Post {
    pub headers: HeaderMap,
    pub text: String,
    pub json: Value,
}

impl Post {
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

#[derive(Clone)]
pub struct Receiver {
    pub url: String,
    replies: Arc<Mutex<VecDeque<Reply>>>,
    posts: Arc<Mutex<VecDeque<Post>>>,
}

impl Receiver {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/hooks/{HIDDEN}/tail", listener.local_addr().unwrap());
        let receiver = Self { url, replies: Arc::default(), posts: Arc::default() };
        let router = Router::new().fallback(receive).with_state(receiver.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        receiver
    }

    /// For the next posts. After them it answers 200.
    pub fn reply(&self, replies: impl IntoIterator<Item = Reply>) {
        *self.replies.lock().unwrap() = replies.into_iter().collect();
    }

    /// All that came since the last look, refused or not.
    pub fn take(&self) -> Vec<Post> {
        self.posts.lock().unwrap().drain(..).collect()
    }

    /// For where workers run.
    pub async fn next(&self) -> Post {
        for _ in 0..6000 {
            if let Some(post) = self.posts.lock().unwrap().pop_front() {
                return post;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        panic!("nothing was posted");
    }
}

async fn receive(State(receiver): State<Receiver>, headers: HeaderMap, text: String) -> Response {
    let reply = receiver.replies.lock().unwrap().pop_front().unwrap_or(Reply::Status(200));
    let json = serde_json::from_str(&text).unwrap_or_default();
    receiver.posts.lock().unwrap().push_back(Post { headers, text, json });
    match reply {
        Reply::Status(status) => StatusCode::from_u16(status).unwrap().into_response(),
        Reply::Wait(seconds) => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds.to_string())]).into_response(),
        Reply::Never => std::future::pending().await,
    }
}
