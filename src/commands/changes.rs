//! `driftgate changes`: where a cohort's metrics changed, by how much, and what else changed then.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use driftgate_analysis::metrics::format_judged;
use driftgate_api::{Filter, ShortIds};
use driftgate_detectors::changes::{Change, Effect, Kind, Size};
use driftgate_detectors::compare::Movement;
use driftgate_model::finding::coincidence;

use crate::Exit;
use crate::args::{FilterOptions, Format};
use crate::context::Context;
use crate::output::style::{BAD, FAINT, GOOD, STRONG, paint};
use crate::output::{self, text};

#[derive(Debug, Args)]
pub struct Options {
    /// How to print them
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    filter: FilterOptions,
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let (mut api, filter) = (context.api_to_read()?, Filter::from(options.filter));
    let changes = api.changes(filter.clone())?;
    match options.format {
        Format::Json => output::json(out, &changes)?,
        Format::Csv => write_csv(out, &changes)?,
        Format::Table if !changes.is_empty() => {
            let ids = ShortIds::of_all(&mut *api)?;
            changes.iter().try_for_each(|change| write_change(out, change, &ids, context))?;
        }
        Format::Table if api.count_sessions(filter.clone())? == 0 => {
            tracing::info!("{}", context.why_no_sessions(&mut *api, &filter)?)
        }
        Format::Table => writeln!(
            out,
            "No change stands out from the noise. `{}` says how large one would have to be.",
            context.command("backtest")
        )?,
    }
    Ok(Exit::Success)
}

fn write_change(
    out: &mut dyn Write,
    change: &Change,
    ids: &ShortIds,
    context: &Context,
) -> Result<()> {
    let [onset, earliest, latest] =
        [&change.onset_session, &change.onset_between[0], &change.onset_between[1]]
            .map(|id| text::clean(ids.of(id)));
    let doubt = if earliest == latest {
        String::new()
    } else {
        format!(", or between {earliest} and {latest}")
    };
    let heading = paint(
        STRONG,
        format!("{}  {}", context.minute(change.onset_at), text::clean(&change.cohort.to_string())),
    );
    writeln!(out, "{heading}  {}", paint(FAINT, format!("from session {onset}{doubt}")))?;
    if change.kind == Kind::Logging {
        writeln!(
            out,
            "  The log changed. That is not a change in the agent, and it never blocks."
        )?;
    }
    change.effects.iter().try_for_each(|effect| writeln!(out, "  {}", describe(effect)))?;
    super::finding_text::write_explanation(out, &change.explanation, ids, 2)?;
    Ok(writeln!(
        out,
        "  {}\n",
        text::wrap(&text::clean(&coincidence(&change.causes))).replace('\n', "\n  ")
    )?)
}

fn describe(effect: &Effect) -> String {
    let name = paint(STRONG, text::clean(effect.metric));
    let (Some(size), Some(before), Some(after)) = (effect.size, effect.before, effect.after) else {
        return format!(
            "{name} was {}",
            text::clean(&effect.logged.clone().unwrap_or_default().join(", and is now "))
        );
    };
    let Size { scale, estimate, lower95, upper95, movement, .. } = size;
    let write = |value: f64| format_judged(effect.metric, value);
    let change = |value: f64| text::change(effect.metric, scale, value);
    let verdict = match movement {
        Movement::Worse => paint(BAD, "worse"),
        Movement::Better => paint(GOOD, "better"),
        Movement::Changed | Movement::Unclear => "no clear change".to_owned(),
    };
    let detail = format!(
        "{} (95%: {} to {}); {} sessions before, {} after",
        change(estimate),
        change(lower95),
        change(upper95),
        effect.sessions_before,
        effect.sessions_after
    );
    format!(
        "{name} went from {} to {}: {verdict}  {}",
        write(before),
        write(after),
        paint(FAINT, detail)
    )
}

fn write_csv(out: &mut dyn Write, changes: &[Change]) -> Result<()> {
    let header = [
        "agent",
        "project",
        "kind",
        "onset_at",
        "onset_session",
        "metric",
        "before",
        "after",
        "size",
        "lower95",
        "upper95",
        "causes",
    ];
    let row = |(change, effect): (&Change, &Effect)| {
        let (cohort, size) = (&change.cohort, |pick: fn(Size) -> f64| effect.size.map(pick));
        let names = [
            cohort.agent.clone(),
            cohort.project.clone().unwrap_or_default(),
            format!("{:?}", change.kind).to_lowercase(),
            change.onset_at.to_string(),
            change.onset_session.clone(),
            effect.metric.to_owned(),
        ];
        let numbers = [
            effect.before,
            effect.after,
            size(|it| it.estimate),
            size(|it| it.lower95),
            size(|it| it.upper95),
        ]
        .map(output::csv_number);
        let causes = change.causes.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
        names.into_iter().chain(numbers).chain([causes]).collect()
    };
    output::csv(
        out,
        header,
        changes
            .iter()
            .flat_map(|change| change.effects.iter().map(move |effect| (change, effect)))
            .map(row),
    )
}
