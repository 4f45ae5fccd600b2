//! The tests of the project's dbt models, with their last results.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::ToSchema;

use super::{Fault, Project};

const MANIFEST: &str = "dbt/target/manifest.json";
pub(super) const RESULTS: &str = "dbt/target/run_results.json";

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct DbtTest {
    #[serde(rename = "test_name")]
    pub name: String,
    /// Null if it was not run.
    pub status: Option<String>,
    #[serde(rename = "model_name")]
    pub model: Option<String>,
    #[serde(rename = "execution_time")]
    pub seconds: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    nodes: BTreeMap<String, Node>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    resource_type: String,
    name: String,
    depends_on: Dependencies,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Dependencies {
    nodes: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Results {
    results: Vec<Outcome>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Outcome {
    unique_id: String,
    status: Option<String>,
    execution_time: Option<f64>,
}

impl Project {
    pub fn dbt_tests(&self) -> Result<Vec<DbtTest>, Fault> {
        let (Manifest { nodes }, Results { results }) = (self.json(MANIFEST)?, self.json(RESULTS)?);
        let mut outcomes: HashMap<_, _> = results.into_iter().map(|each| (each.unique_id.clone(), each)).collect();
        let test = |(id, Node { name, depends_on, .. }): (String, Node)| {
            let Outcome { status, execution_time, .. } = outcomes.remove(&id).unwrap_or_default();
            let model = depends_on.nodes.iter().find(|node| node.starts_with("model."));
            DbtTest {
                name,
                status: status.map(|status| if status == "success" { "pass".to_owned() } else { status }),
                model: model.and_then(|model| model.rsplit('.').next()).map(str::to_owned),
                seconds: execution_time,
            }
        };
        Ok(nodes.into_iter().filter(|(_, node)| node.resource_type == "test").map(test).collect())
    }

    fn json<T: DeserializeOwned + Default>(&self, file: &str) -> Result<T, Fault> {
        let Some(bytes) = self.read(file)? else { return Ok(T::default()) };
        serde_json::from_slice(&bytes).map_err(|cause| Fault::new(file, None, cause))
    }
}
