//! A run's key and context, in forms that no orchestrator refuses.

use ring::digest::{SHA256, digest};
use serde_json::Value;

const LONGEST_KEY: usize = 100;
const MOST_TAGS: usize = 30;

/// The key itself if it is short and plain, and otherwise its hash.
pub(super) fn plain_key(key: &str) -> String {
    let is_plain = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_plain && (1..=LONGEST_KEY).contains(&key.len()) {
        return key.to_owned();
    }
    digest(&SHA256, key.as_bytes()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The context without NUL characters, which PostgreSQL refuses in JSON.
pub(super) fn storable(context: &Value) -> Value {
    match context {
        Value::String(text) => text.replace('\0', " ").into(),
        Value::Array(items) => items.iter().map(storable).collect(),
        Value::Object(fields) => fields.iter().map(|(name, value)| (name, storable(value))).collect(),
        other => other.clone(),
    }
}

/// One tag for each field of the context. A value over `longest` bytes is left out, since half of one would mislead.
pub(super) fn tags(context: &Value, longest: usize) -> impl Iterator<Item = (String, String)> {
    let fields = context.as_object().into_iter().flatten();
    fields
        .filter_map(move |(name, value)| {
            let text = match value {
                Value::Null => return None,
                Value::Array(items) if items.is_empty() => return None,
                Value::String(text) => text.replace(char::is_control, " "),
                other => other.to_string(),
            };
            (text.len() <= longest).then(|| (format!("tidemark/{name}"), text))
        })
        .take(MOST_TAGS)
}
