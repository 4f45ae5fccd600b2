use crate::web::Visit;
use leptos::prelude::*;
use tidemark_service::store::{PipelineId, RunId, RunStatus};
pub fn run_path(visit: &Visit, id: RunId) -> String {
    visit.path(&format!("/runs/{id}"))
}
pub fn pipeline_path(visit: &Visit, id: PipelineId) -> String {
    visit.path(&format!("/pipelines/{id}"))
}
pub fn run_badge(status: RunStatus) -> AnyView {
    status.to_string().into_any()
}
