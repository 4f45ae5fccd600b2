//! A change of schema that a tool tells of itself, as it never gives a whole schema to compare.

use tidemark_core::{Explanation, Finding, Verdict, schema::Difference};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SchemaChange {
    /// None if it is about the whole connection.
    pub stream: Option<String>,
    pub what: Changed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Changed {
    /// A type that the tool did not give is empty.
    Columns(Difference),
    StreamAdded,
    StreamRemoved,
    PrimaryKey,
    /// The tool's own words, which could not be read.
    Unread(String),
}

impl Changed {
    pub fn finding(self) -> (Finding, Option<Difference>) {
        let told = |headline: &'static str| (headline, format!("The stream {headline}, as its loader reported."));
        let (headline, summary) = match self {
            Self::Columns(difference) => return (difference.as_told(), Some(difference)),
            Self::StreamAdded => told("is new in the source"),
            Self::StreamRemoved => told("is gone from the source"),
            Self::PrimaryKey => told("has another primary key"),
            Self::Unread(text) => ("changed its schema", format!("Its loader reported: {text}")),
        };
        let (headline, explanation) = (headline.to_owned(), Explanation { summary, ..Explanation::default() });
        (Finding { verdict: Verdict::Alerting, headline, value: None, high: None, explanation }, None)
    }
}
