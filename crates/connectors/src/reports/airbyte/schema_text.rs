//! The list of changes in Airbyte's message about a schema. It is meant for people, so its form may change.

use std::collections::BTreeMap;

use tidemark_core::{
    report::Column,
    schema::{Difference, Retyped},
};

use crate::reports::foreign::{fitted, stream_name};
use crate::reports::{Changed, MAX_COLUMN_NAME_CHARS, MAX_STREAMS, SchemaChange, storable_error};

/// If any line is not understood, the whole text is one change.
pub(super) fn read(text: &str) -> Vec<SchemaChange> {
    let unread = || vec![SchemaChange { stream: None, what: Changed::Unread(storable_error(text.trim())) }];
    changes(text).filter(|changes| (1..=MAX_STREAMS).contains(&changes.len())).unwrap_or_else(unread)
}

enum Section {
    None,
    Streams,
    /// With the stream that the next lines belong to.
    Fields(Option<String>),
}

fn changes(text: &str) -> Option<Vec<SchemaChange>> {
    let (mut section, mut changes, mut fields) = (Section::None, Vec::new(), BTreeMap::<_, Difference>::new());
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (sign, name) = line.split_once(' ')?;
        let mut note = |what| changes.push(SchemaChange { stream: Some(stream_name(name)), what });
        match (&section, sign) {
            (_, "•") if name.starts_with("Streams (+") => section = Section::Streams,
            (_, "•") if name.starts_with("Fields (+") => section = Section::Fields(None),
            (Section::Streams, "＋") => note(Changed::StreamAdded),
            (Section::Streams, "－") => note(Changed::StreamRemoved),
            (Section::Streams, "~") => note(Changed::PrimaryKey),
            // Says how a key changed.
            (Section::Streams, "•") => {}
            (Section::Fields(_), "•") => section = Section::Fields(Some(stream_name(name))),
            (Section::Fields(Some(stream)), _) => {
                let (difference, name) =
                    (fields.entry(stream.clone()).or_default(), fitted(name, MAX_COLUMN_NAME_CHARS));
                match sign {
                    "＋" => difference.added.push(Column { name, data_type: String::new() }),
                    "－" => difference.removed.push(Column { name, data_type: String::new() }),
                    "～" => difference.retyped.push(Retyped { name, from: String::new(), to: String::new() }),
                    _ => return None,
                }
            }
            _ => return None,
        }
    }
    let columns = |(stream, difference)| SchemaChange { stream: Some(stream), what: Changed::Columns(difference) };
    changes.extend(fields.into_iter().map(columns));
    Some(changes)
}
