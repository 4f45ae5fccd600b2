//! The pages outside any environment.

use std::net::SocketAddr;

use axum::{
    Router,
    extract::{ConnectInfo, Path, RawQuery, State},
    http::StatusCode,
    routing::{get, post},
};
use leptos::prelude::*;
use tidemark_service::{SHORTEST_PASSWORD, store::Right};
use tower_sessions::Session;

use crate::{
    ui::{
        Icon, Tone, banner, copyable, hidden,
        shell::{Section, lobby},
    },
    web::{Fields, PageResult, Problem, Site, log_in, see_other, signed_in},
};

pub fn routes() -> Router<Site> {
    Router::new()
        .route("/", get(home))
        .route("/login", get(ask).post(sign_in))
        .route("/logout", post(sign_out))
        .route("/join/{secret}", get(offer).post(join))
}

async fn lobby_page(
    site: &Site,
    status: StatusCode,
    title: &'static str,
    content: impl FnOnce() -> AnyView + Send + 'static,
) -> PageResult {
    Ok(site.render(status, title.to_owned(), move || lobby(title, content())).await)
}

async fn home(State(site): State<Site>, session: Session) -> PageResult {
    let Some(actor) = signed_in(&site.service, &session).await? else { return Ok(see_other("/login")) };
    if let Some(access) = site.service.accesses(&actor).await?.iter().find(|access| access.can(Right::View)) {
        return Ok(see_other(&format!("/e/{}{}", access.environment().name, Section::Anomalies.path())));
    }
    let content = move || {
        view! {
            <p>{format!("{} has the right “View” in no environment. Ask an admin for a role that has it.", actor.name())}</p>
            <form method="post" action="/logout"><button>"Sign out"</button></form>
        }
        .into_any()
    };
    lobby_page(&site, StatusCode::OK, "Nothing to see yet", content).await
}

async fn ask(State(site): State<Site>, RawQuery(query): RawQuery) -> PageResult {
    sign_in_page(&site, Fields::parse(query.unwrap_or_default().as_bytes())).await
}

async fn sign_in_page(site: &Site, form: Fields) -> PageResult {
    let has_people = site.service.has_people().await?;
    let status = form.status();
    let content = move || {
        let controls = view! {
            {hidden("next", form.get("next"))}
            {form.field("email", "Email").autocomplete("username").required().input("email")}
            {form.field("password", "Password").autocomplete("current-password").required().input("password")}
            <button class="primary">"Sign in"</button>
        };
        let first_steps = (!has_people).then(|| {
            let advice = "Nobody has an account yet. Open the link that the server printed when it started, or run:";
            (
                banner(Tone::Info, Icon::Lock, advice),
                copyable("tidemark user add EMAIL --role admin --password-stdin".to_owned()),
            )
        });
        (first_steps, form.form("sign-in", "/login".to_owned(), None, controls)).into_any()
    };
    lobby_page(site, status, "Sign in", content).await
}

async fn sign_in(
    State(site): State<Site>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    session: Session,
    form: Fields,
) -> PageResult {
    match site.service.sign_in(form.get("email"), form.get("password"), &client.ip().to_string()).await {
        Ok(person) => {
            log_in(&session, person).await?;
            Ok(see_other(form.get("next")))
        }
        Err(error) => sign_in_page(&site, form.refused(error)?).await,
    }
}

async fn sign_out(session: Session) -> PageResult {
    session.flush().await.map_err(|error| Problem::new(StatusCode::SERVICE_UNAVAILABLE, error))?;
    Ok(see_other("/login"))
}

async fn offer(State(site): State<Site>, Path(secret): Path<String>) -> PageResult {
    join_page(&site, secret, Fields::default()).await
}

async fn join_page(site: &Site, secret: String, form: Fields) -> PageResult {
    site.service.open_link(&secret).await?;
    let status = form.status();
    let content = move || {
        let hint = format!("At least {SHORTEST_PASSWORD} characters.");
        let controls = view! {
            <p class="muted">"Make the first account. It is an admin, and can invite the rest of the team."</p>
            {form.field("email", "Email").autocomplete("username").required().input("email")}
            {form.field("password", "Password").autocomplete("new-password").hint(hint).required().input("password")}
            <button class="primary">"Create account"</button>
        };
        form.form("join", format!("/join/{secret}"), None, controls)
    };
    lobby_page(site, status, "Welcome to Tidemark", content).await
}

async fn join(State(site): State<Site>, Path(secret): Path<String>, session: Session, form: Fields) -> PageResult {
    match site.service.join(&secret, form.get("email"), form.get("password")).await {
        Ok(person) => {
            log_in(&session, person).await?;
            Ok(see_other("/"))
        }
        Err(error) => join_page(&site, secret, form.refused(error)?).await,
    }
}
