mod failures;
mod freshness;
mod report;
mod schema;
