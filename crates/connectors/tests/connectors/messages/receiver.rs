//! A loopback HTTP server that keeps what it is sent.

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::Value;
use tokio::{net::TcpListener, sync::mpsc};
use url::Url;

pub const SECRET_PATH: &str = "/services/T01/B02/hidden_token";

pub struct Receiver {
    pub url: Url,
    requests: mpsc::UnboundedReceiver<(HeaderMap, String)>,
}

impl Receiver {
    pub async fn start(answer: impl Fn(&Value) -> Response + Clone + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}{SECRET_PATH}", listener.local_addr().unwrap()).parse().unwrap();
        let (keep, requests) = mpsc::unbounded_channel();
        let receive = move |headers: HeaderMap, body: String| async move {
            let answer = answer(&serde_json::from_str(&body).unwrap());
            keep.send((headers, body)).unwrap();
            answer
        };
        tokio::spawn(async { axum::serve(listener, Router::new().route(SECRET_PATH, post(receive))).await });
        Self { url, requests }
    }

    pub async fn answering(status: u16, headers: &[(&'static str, &str)], body: &str) -> Self {
        let headers: HeaderMap =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let answer = (StatusCode::from_u16(status).unwrap(), headers, body.to_owned());
        Self::start(move |_| answer.clone().into_response()).await
    }

    /// The oldest request not yet taken.
    pub fn take(&mut self) -> Option<(HeaderMap, String)> {
        self.requests.try_recv().ok()
    }

    pub fn take_json(&mut self) -> Value {
        serde_json::from_str(&self.take().unwrap().1).unwrap()
    }
}
