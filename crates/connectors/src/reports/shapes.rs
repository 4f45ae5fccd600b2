//! JSON shapes that keep only what will be used, so that a body in memory is never many times its size.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::ReportError;

/// An object as it was sent.
pub trait Written {
    type Read;

    fn read(self) -> Result<Self::Read, ReportError>;
}

/// Where one value belongs. An array or an object comes out empty, as it will only be refused.
#[derive(Default)]
pub struct Single(pub Value);

impl<'de> Deserialize<'de> for Single {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default()).map(Self)
    }
}

macro_rules! kept {
    ($($visit:ident: $type:ty),+) => {$(
        fn $visit<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )+};
}

impl<'de> Visitor<'de> for Single {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value")
    }

    kept!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, array: A) -> Result<Value, A::Error> {
        IgnoredAny.visit_seq(array).map(|_| Value::Array(Vec::new()))
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<Value, A::Error> {
        IgnoredAny.visit_map(object).map(|_| Value::Object(serde_json::Map::new()))
    }
}

/// A struct written as a JSON object. Serde alone would also fill it from an array, by position.
pub struct Object<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Fields<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Fields<T> {
            type Value = T;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map))
            }
        }
        deserializer.deserialize_map(Fields(PhantomData)).map(Self)
    }
}

/// An array of objects, each read as it comes. Those past `MAX` or after a bad one are only counted.
pub struct List<T: Written, const MAX: usize> {
    items: Vec<T::Read>,
    /// Of the one after `items`.
    fault: Option<ReportError>,
    pub count: usize,
}

impl<T: Written, const MAX: usize> List<T, MAX> {
    pub fn read(mut self, field: &str) -> Result<Vec<T::Read>, ReportError> {
        if let Some(fault) = self.fault {
            return Err(fault.inside(field, self.items.len()));
        }
        self.items.shrink_to_fit();
        Ok(self.items)
    }
}

impl<'de, T: Written + Deserialize<'de>, const MAX: usize> Deserialize<'de> for List<T, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self { items: Vec::new(), fault: None, count: 0 })
    }
}

impl<'de, T: Written + Deserialize<'de>, const MAX: usize> Visitor<'de> for List<T, MAX> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an array of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut array: A) -> Result<Self, A::Error> {
        while self.count < MAX && self.fault.is_none() {
            let Some(Object(written)) = array.next_element::<Object<T>>()? else { return Ok(self) };
            match written.read() {
                Ok(item) => self.items.push(item),
                Err(fault) => self.fault = Some(fault),
            }
            self.count += 1;
        }
        while array.next_element::<IgnoredAny>()?.is_some() {
            self.count += 1;
        }
        Ok(self)
    }
}
