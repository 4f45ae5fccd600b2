//! Reads the syncs that have ended in Airbyte. The public API finds them, and the config API has their streams.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};
use reqwest::StatusCode;
use serde_json::{Value, json};
use url::Url;

use super::airbyte::is_cloud;
use super::client::{Call, Client, LONGEST_ANSWER, PAGE, below};
use super::{Fault, Orchestrator};
use crate::network::Network;
use crate::reports::airbyte::{Job, Link, add_details, from_public_job, schedule};

const MOST_JOBS_AT_ONCE: usize = 1_000;
/// Jobs this recent are read again, as Airbyte's clock is not ours and jobs change places while we page.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Polled {
    pub jobs: Vec<Job>,
    /// Where the next poll starts.
    pub next_from: Timestamp,
    /// Whether it stopped before the newest job.
    pub more: bool,
    /// Whether the config API was refused. None if there was no need to ask it.
    pub totals_only: Option<bool>,
}

impl Orchestrator {
    /// Airbyte's syncs that ended at `from` or later.
    pub async fn airbyte_syncs(&self, network: &Network, from: Timestamp, now: Timestamp) -> Result<Polled, Fault> {
        let client = &mut Client::connect(network, self).await?;
        let listed = list(client, from).await?;
        let last_end = listed.iter().filter_map(|job| job["lastUpdatedAt"].as_str()?.parse().ok()).max();
        let stopped_at =
            last_end.filter(|end| listed.len() >= MOST_JOBS_AT_ONCE && *end > from && *end < now - OVERLAP);
        let next_from = stopped_at.unwrap_or(from.max(now - OVERLAP));
        let mut polled = Polled { jobs: Vec::new(), next_from, more: stopped_at.is_some(), totals_only: None };
        if listed.is_empty() {
            return Ok(polled);
        }

        let mut by_connection = HashMap::<_, Vec<_>>::new();
        for job in &listed {
            by_connection.entry(job["connectionId"].as_str().unwrap_or_default()).or_default().push(job);
        }
        let page = |offset| Call::get(&["connections"]).query("limit", PAGE).query("offset", offset);
        for connection in client.pages::<Value>("/data", page).await? {
            let Some(id) = connection["connectionId"].as_str().filter(|id| !id.trim().is_empty()) else { continue };
            let link = Link::new(id, connection["name"].as_str().unwrap_or_default());
            let own = by_connection.remove(id).into_iter().flatten();
            let syncs = own.filter_map(|job| from_public_job(job, &link.name, now));
            let mut syncs: BTreeMap<_, _> = syncs.map(|sync| (sync.id.clone(), sync)).collect();
            let Some(earliest) = syncs.values().map(|sync| sync.finished_at).min() else { continue };

            let (mut wanted, mut offset, mut refused) = (syncs.len(), 0, false);
            while wanted > 0 && offset < 2 * MOST_JOBS_AT_ONCE {
                let entries = details(client, id, earliest, offset).await?;
                refused = entries.is_none();
                let Some(entries) = entries.filter(|entries| !entries.is_empty()) else { break };
                offset += entries.len();
                for entry in entries {
                    if let Some(sync) = syncs.get_mut(&entry["job"]["id"].to_string()) {
                        add_details(sync, &entry);
                        wanted = wanted.saturating_sub(1);
                    }
                }
            }
            polled.totals_only = polled.totals_only.max(Some(refused));
            for mut sync in syncs.into_values() {
                sync.schedule = schedule(&connection);
                polled.jobs.push(Job { link: link.clone(), sync });
            }
        }
        Ok(polled)
    }
}

async fn list(client: &mut Client<'_>, from: Timestamp) -> Result<Vec<Value>, Fault> {
    #[derive(serde::Deserialize)]
    struct Page {
        data: Vec<Value>,
    }

    let mut jobs = Vec::new();
    while jobs.len() < MOST_JOBS_AT_ONCE {
        let call = Call::get(&["jobs"]).query("jobType", "sync").query("updatedAtStart", format!("{from:.0}"));
        let call = call.query("orderBy", "updatedAt|ASC").query("limit", PAGE).query("offset", jobs.len());
        let Page { data } = client.fetch(call).await?;
        if data.is_empty() {
            break;
        }
        jobs.extend(data);
    }
    Ok(jobs)
}

/// One page from the config API, or None if that is closed to us. It is not in every edition, and may change.
async fn details(
    client: &mut Client<'_>,
    connection: &str,
    earliest: Timestamp,
    offset: usize,
) -> Result<Option<Vec<Value>>, Fault> {
    let Some(api) = config_api(&client.address()) else { return Ok(None) };
    let body = json!({
        "configTypes": ["sync"],
        "configId": connection,
        "updatedAtStart": format!("{:.0}", earliest - SignedDuration::from_secs(1)),
        "orderByField": "updatedAt",
        "orderByMethod": "ASC",
        // An entry repeats every stream for each attempt, and an answer's size is limited.
        "pagination": { "pageSize": PAGE / 5, "rowOffset": offset },
    });
    let call = Call::ask(&["jobs", "list"], body);
    let mut answer = client.send_to(&api, &client.session, &call).await?;
    // Either the token has lapsed or this API is closed. The public one can tell, and signs in again if need be.
    if answer.status == StatusCode::UNAUTHORIZED {
        client.fetch::<Value>(Call::get(&["connections"]).query("limit", 1).query("offset", 0)).await?;
        answer = client.send_to(&api, &client.session, &call).await?;
    }
    if let Some(cause) = answer.cut_short.as_ref().filter(|_| answer.body.len() < LONGEST_ANSWER) {
        return Err(Fault::Unreachable(format!("Airbyte's answer could not be read: {cause}")));
    }
    if !answer.status.is_success() {
        return match client.refusal(&answer) {
            Fault::Refused(_) => Ok(None),
            passing => Err(passing),
        };
    }
    Ok(answer.json().get_mut("jobs").and_then(Value::as_array_mut).map(std::mem::take))
}

fn config_api(address: &Url) -> Option<Url> {
    match address {
        address if is_cloud(address) => Url::parse("https://cloud.airbyte.com/api/v1").ok(),
        // An API on a host of its own does not say where the other is.
        address if address.path().ends_with("/v1") => None,
        address => Some(below(address, &["api", "v1"])),
    }
}
