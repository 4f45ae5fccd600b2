use axum::{
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use url::Url;

use super::{Problem, Site};

/// Refuses a change that another site's page made a browser send.
pub async fn refuse_other_sites(State(site): State<Site>, request: Request, next: Next) -> Response {
    if request.method().is_safe() || is_our_own(request.headers(), site.service.public_url()) {
        return next.run(request).await;
    }
    let cause = "This form came from another site, so it was refused. Behind a proxy, set the public URL.";
    Problem::new(StatusCode::FORBIDDEN, cause).into_response()
}

fn is_our_own(headers: &HeaderMap, public_url: &Url) -> bool {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or("unreadable"));
    match (text(header::ORIGIN.as_str()), text("sec-fetch-site")) {
        (Some(origin), _) => {
            origin == public_url.origin().ascii_serialization()
                || origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(header::HOST.as_str()))
        }
        (None, Some(site)) => matches!(site, "same-origin" | "none"),
        // Browsers send at least one of the two, and a script has nobody else's cookie.
        (None, None) => true,
    }
}
