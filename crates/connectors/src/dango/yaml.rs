//! YAML whose keys keep their lines, so that a slip can be pointed at.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, MapAccess, Visitor},
};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::Fault;

/// An unknown key at least this much like a known one is taken for a misspelling of it.
const ALIKE: f64 = 0.7;

/// None for a file with nothing in it.
pub fn parse<T: DeserializeOwned>(file: &str, bytes: &[u8]) -> Result<Option<T>, Fault> {
    // Otherwise a column named y or on would be read as true.
    let options = serde_saphyr::options! { strict_booleans: true };
    serde_saphyr::from_reader_with_options(bytes, options).map_err(|error| {
        let said = error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let cause = said.rsplit_once(" at line ").map_or(&*said, |(cause, _)| cause);
        Fault::new(file, error.location().map(|place| place.line()), cause)
    })
}

pub struct Field {
    pub key: String,
    pub line: u64,
    pub value: Value,
}

pub struct Fields(pub Vec<Field>);

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("keys with values")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<Spanned<String>, Value>()? {
            self.0.push(Field { line: key.referenced.line(), key: key.value, value });
        }
        Ok(self)
    }
}

impl Fields {
    pub fn get(&self, key: &str) -> Option<&Field> {
        self.0.iter().find(|field| field.key == key)
    }

    /// A misspelt key is a fault, since its setting would be lost. Any other unknown key is only remarked on.
    pub fn check_keys(&self, file: &str, known: &[&str], faults: &mut Vec<Fault>, remarks: &mut Vec<Fault>) {
        for Field { key, line, .. } in self.0.iter().filter(|field| !known.contains(&field.key.as_str())) {
            let typed = key.to_lowercase();
            let likeness = |known: &str| match known.split('_').any(|word| word == typed) {
                true => ALIKE,
                false => strsim::normalized_damerau_levenshtein(known, &typed),
            };
            let nearest = known.iter().rev().max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
            match nearest.filter(|known| likeness(known) >= ALIKE) {
                Some(meant) => {
                    faults.push(Fault::new(file, *line, format!("`{key}` is not a key. Did you mean `{meant}`?")))
                }
                None => remarks.push(Fault::new(file, *line, format!("`{key}` is not a key, and is ignored"))),
            }
        }
    }
}

/// With the spellings of YAML 1.1, which Dango reads.
pub fn switch(value: &Value) -> Result<bool, String> {
    match value.as_str().map_or_else(|| value.to_string(), str::to_lowercase).as_str() {
        "true" | "yes" | "y" | "on" | "1" => Ok(true),
        "false" | "no" | "n" | "off" | "0" => Ok(false),
        _ => Err(format!("must be true or false, not {value}")),
    }
}
