//! What stands beside a custom monitor's form: the backtest, or why there is none yet.

use leptos::prelude::*;
use tidemark_core::words;
use tidemark_service::{Chart, CustomBacktest, Error, HistorySource};

use super::{
    backtest::{FORM, finished, outcome},
    custom_fields,
    custom_form::NEW_BASELINE,
};
use crate::{
    islands::Preview,
    ui::{Icon, Tone, banner, empty},
    web::{Fields, Visit},
};

pub const CANCEL: &str = "cancel_replay";
const AGAIN: &str = "replay_again";

pub async fn draw(visit: &Visit, form: &Fields) -> Preview {
    try_to_draw(visit, form).await.unwrap_or_else(|error| {
        let cause = error.field().map_or(error.to_string(), |(_, cause)| cause.to_owned());
        finished(empty(Icon::Insights, "The backtest appears here", view! { <p>{cause}</p> }))
    })
}

async fn try_to_draw(visit: &Visit, form: &Fields) -> Result<Preview, Error> {
    let (service, access) = (visit.service(), visit.access());
    let spec = custom_fields::spec(form)?;
    let backtest =
        service.backtest_custom(access, &spec, form.optional("sensitivity")?, form.get("intent") == AGAIN).await?;
    let new_baseline = match form.given("editing") {
        Some(slug) => service.starts_new_baseline(access, slug, &spec).await.unwrap_or(false),
        None => false,
    };
    let pending = matches!(backtest, CustomBacktest::Replaying { .. });
    let content = (new_baseline.then(|| banner(Tone::Warn, Icon::Alert, NEW_BASELINE)), shown(visit, backtest));
    Ok(Preview { pending, ..finished(content.into_any()) })
}

fn button(intent: &'static str, label: &'static str) -> AnyView {
    view! { <button form=FORM name="intent" value=intent formnovalidate>{label}</button> }.into_any()
}

fn shown(visit: &Visit, backtest: CustomBacktest) -> AnyView {
    match backtest {
        CustomBacktest::Drawn(drawn, _) if matches!(&drawn.chart, Chart::Values(checks, _) if checks.iter().all(|check| check.value.is_none())) => {
            empty(
                Icon::Dashed,
                "No value in the last 30 days",
                view! { <p>"At every past check time there was no row, or NULL."</p> },
            )
        }
        CustomBacktest::Drawn(drawn, source) => {
            let source = match source {
                HistorySource::Stored => "From the stored results of this same measure.".to_owned(),
                HistorySource::Replay { thinned } => {
                    format!(
                        "Replayed as of past check times, and kept as the baseline when you save. {}",
                        thinned.unwrap_or_default()
                    )
                }
            };
            (outcome(visit, &drawn), view! { <p class="hint">{source}</p> }).into_any()
        }
        CustomBacktest::Replaying { done, total } => {
            let progress = format!("{} of {} past checks", words::number(done as f64), words::number(total as f64));
            let content = view! {
                <progress value=done.to_string() max=total.to_string() aria-label="Replay"></progress>
                <p>{progress} ". You can save without waiting."</p>
                {button(CANCEL, "Cancel the replay")}
            };
            empty(Icon::Clock, "Replaying the past", content)
        }
        CustomBacktest::Cancelled => {
            let content = view! { <p>"Saved like this, the monitor learns from its own checks."</p> {button(AGAIN, "Replay again")} };
            empty(Icon::Dashed, "The replay was cancelled", content)
        }
        CustomBacktest::Failed(cause) => banner(Tone::Bad, Icon::Cross, view! { <p class="verbatim">{cause}</p> }),
        CustomBacktest::NoHistory { value_now } => {
            let now = value_now.map_or("Right now there is no row, or NULL.".to_owned(), |value| {
                format!("Right now the value is {}.", words::number(value))
            });
            let advice = view! {
                <p><strong>{now}</strong></p>
                <p>
                    "To see the last 30 days, give the table a time column, or write " <code>"{{now}}"</code>
                    " for the current time in the saved query: Tidemark then runs it as of past check times. "
                    "Or save now, and history builds up with each check."
                </p>
            };
            empty(Icon::Clock, "No history yet", advice)
        }
    }
}
