//! The shop's DuckDB file, and what goes wrong in it.

use std::path::Path;

use anyhow::{Context, Result};
use jiff::{Timestamp, tz::TimeZone};

use super::{
    rhythm::{SHOPPERS, days, hours, minutes, noise},
    shop,
};

const DAYS_AHEAD: i64 = 21;

/// Just as the demo starts, a faulty job books Germany's latest orders a second time.
pub fn generate(path: &Path, start: Timestamp) -> Result<()> {
    let midnight = start.to_zoned(TimeZone::UTC).start_of_day()?.timestamp();
    let hour_of_trade = |hour: i64| {
        let (at, day) = (midnight + hours(hour), hour as f64 / 24.0);
        let busy = SHOPPERS.between(at, at + hours(1)) * (1.0 + 0.002 * day);
        let [orders, customers] = [(8_400.0, "orders"), (1_750.0, "customers")]
            .map(|(daily, table)| (daily * busy * (1.0 + 0.05 * noise((table, hour)))).round());
        let refunded = 0.02 + 0.0007 * (day + 35.0).max(0.0);
        let orphaned = if (-11.0..-10.4).contains(&day) { 0.012 } else { 0.001 };
        format!("({}, {orders}, {customers}, {refunded:.4}, {orphaned})", at.as_second())
    };
    let rows: Vec<_> = (-24 * shop::DAYS..24 * DAYS_AHEAD).map(hour_of_trade).collect();
    // A day that ends before its baseline is replayed would take the fault with it.
    let tomorrow = midnight + days(1);
    let booked_at = if start > tomorrow - minutes(3) { tomorrow } else { start };
    let script = format!(
        "CREATE TEMP TABLE hours AS
         FROM (VALUES {}) AS hours(hour, orders, customers, refunded, orphaned);
         CREATE TEMP TABLE repeats AS SELECT TIMESTAMPTZ '{}' AS since, TIMESTAMPTZ '{start}' AS until,
             TIMESTAMPTZ '{booked_at}' AS booked_at;\n{}",
        rows.join(", "),
        booked_at.to_zoned(TimeZone::UTC).start_of_day()?.timestamp() - hours(4),
        include_str!("warehouse.sql")
    );
    tidemark_warehouse::write_duckdb(path, &script).context("cannot generate the demo's warehouse")
}
