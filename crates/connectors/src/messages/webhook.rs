//! JSON for other programs, signed as Standard Webhooks describes.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use ring::hmac;
use serde_json::{Value, json};
use url::Url;

use super::{Event, Failure, Item, Message, post};
use crate::network::Network;

const SECRET_PREFIX: &str = "whsec_";

pub fn new_secret() -> String {
    format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>()))
}

pub fn check_secret(secret: &str) -> Result<(), String> {
    key(secret).map(drop)
}

fn key(secret: &str) -> Result<hmac::Key, String> {
    let bytes = secret.strip_prefix(SECRET_PREFIX).and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
    match bytes {
        Some(bytes) if (24..=64).contains(&bytes.len()) => Ok(hmac::Key::new(hmac::HMAC_SHA256, &bytes)),
        _ => Err(format!("A signing secret is {SECRET_PREFIX} followed by 24 to 64 bytes in base64.")),
    }
}

/// The `webhook-signature` header.
pub fn sign(secret: &str, id: &str, at: Timestamp, body: &str) -> Result<String, String> {
    let tag = hmac::sign(&key(secret)?, format!("{id}.{}.{body}", at.as_second()).as_bytes());
    Ok(format!("v1,{}", BASE64_STANDARD.encode(tag)))
}

pub(super) async fn send(
    network: &Network,
    url: &Url,
    secret: &str,
    message: &Message,
    body: Value,
    now: Timestamp,
) -> Result<(), Failure> {
    let (id, timestamp, body) = (message.header_id(), now.as_second().to_string(), body.to_string());
    let signature = sign(secret, &id, now, &body).map_err(Failure::never)?;
    let headers = [("webhook-id", &*id), ("webhook-timestamp", &timestamp), ("webhook-signature", &signature)];
    let answer = post::json(network, url, &headers, body).await?;
    if answer.status().is_success() { Ok(()) } else { Err(post::refusal("The webhook", &answer, now)) }
}

pub(super) fn body(message: &Message) -> Value {
    let list = |events: &[Event], entry: fn(&Item) -> Value| -> Vec<Value> {
        message.items.iter().filter(|item| events.contains(&item.event)).map(entry).collect()
    };
    let kind = message.items.first().filter(|_| !message.digest).map_or("digest", |item| item.event.as_str());
    json!({
        "type": kind,
        "timestamp": message.at,
        "data": {
            "environment": message.environment,
            "title": message.title(),
            "url": message.url,
            "anomalies": list(&[Event::Opened, Event::Changed, Event::Ended], anomaly),
            "monitors": list(&[Event::Error, Event::ErrorEnded, Event::Paused, Event::Resumed], monitor),
        },
    })
}

fn anomaly(item: &Item) -> Value {
    json!({
        "event": item.event,
        "id": item.anomaly,
        "monitor": item.monitor,
        "monitor_name": item.monitor_name,
        "connection": item.connection,
        "stream": item.stream,
        "at": item.at,
        "value": item.value,
        "low": item.low,
        "high": item.high,
        "headline": item.headline,
        "explanation": item.detail,
        "ending": item.ending,
        "drill_down": item.drill_down,
        "run": item.run,
        "url": item.url,
    })
}

fn monitor(item: &Item) -> Value {
    json!({
        "event": item.event,
        "monitor": item.monitor,
        "monitor_name": item.monitor_name,
        "at": item.at,
        "headline": item.headline,
        "error": matches!(item.event, Event::Error | Event::Paused).then_some(&item.detail),
        "url": item.url,
    })
}
