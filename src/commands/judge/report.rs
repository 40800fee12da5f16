//! Prints the judges' answers and findings.

use std::io::Write;

use anyhow::Result;
use driftgate_analysis::metrics::Unit;
use driftgate_model::finding::Verdict;
use driftgate_model::ledger::Ruling;
use driftgate_review::judges::{Answer, Decision, Finding, JudgesReport, Review, Spending, Tier};
use serde_json::{Value, json};

use super::located::{self, Located};
use super::{Format, checklist};
use crate::output::sheet::{Case, Grid, Mark, Sheet};
use crate::output::verdict::VerdictFormat;
use crate::output::{self, text};

const CSV_HEADER: [&str; 14] = [
    "rule",
    "judge",
    "rubric",
    "probability",
    "threshold",
    "finding",
    "ruling",
    "cost_usd",
    "message",
    "file",
    "line",
    "quote",
    "tier",
    "decision",
];

pub fn write(report: &JudgesReport, format: Format, out: &mut dyn Write) -> Result<()> {
    let findings = report.review.iter().flat_map(|review| &review.findings);
    let posted = |tier: Tier| findings.clone().filter(move |finding| finding.tier == tier);
    match format {
        Format::Verdict(VerdictFormat::Json) => output::json(out, report),
        Format::Verdict(VerdictFormat::Csv) => output::csv_of(out, CSV_HEADER, &csv_rows(report)),
        Format::Verdict(VerdictFormat::Github) => {
            located::write_github(&Vec::from_iter(posted(Tier::Inline).map(on_its_line)), out)?;
            sheet(report, posted(Tier::Summary)).write(VerdictFormat::Github, out)
        }
        Format::Verdict(other) => {
            sheet(report, posted(Tier::Inline).chain(posted(Tier::Summary))).write(other, out)
        }
        Format::Sarif => {
            let mut all =
                Vec::from_iter(posted(Tier::Inline).chain(posted(Tier::Summary)).map(on_its_line));
            for answer in
                report.answers.iter().filter(|answer| answer.ruling != Some(Ruling::Wrong))
            {
                all.extend(answer.finding.as_ref().map(|id| Located {
                    id,
                    rule: answer.rule.clone(),
                    mark: Mark::Failed,
                    place: report.start.as_ref(),
                    quote: None,
                    message: format!(
                        "On {} as a whole, finding {id}. {}",
                        report.subject, answer.message
                    ),
                    others: &[],
                }));
            }
            let Sheet { notes, .. } = sheet(report, [].iter());
            let is_problem = |mark: Mark| {
                mark == Mark::Undecided || (mark == Mark::Failed && report.answers.is_empty())
            };
            let problems =
                notes.iter().filter(|(mark, _)| is_problem(*mark)).map(|(_, note)| &**note);
            located::write_sarif(&all, &Vec::from_iter(problems), out)
        }
    }
}

fn csv_rows(report: &JudgesReport) -> Vec<Value> {
    let mut rows = Vec::from_iter(report.answers.iter().map(|answer| json!(answer)));
    if let Some(review) = &report.review {
        rows.extend(review.findings.iter().map(|finding| {
            let mut row = json!(finding);
            row["rule"] = json!(finding.family);
            row["judge"] = json!(finding.claims.first().map(|claim| &claim.judge));
            row["rubric"] = json!(review.rubric);
            row["finding"] = json!(finding.id);
            row
        }));
    }
    rows
}

fn on_its_line(finding: &Finding) -> Located<'_> {
    let id = finding.id.as_deref().unwrap_or_default();
    Located {
        id,
        rule: finding.family.to_string(),
        mark: if finding.blocks() { Mark::Failed } else { Mark::Warning },
        place: Some(&finding.place),
        quote: Some(&finding.quote),
        message: match &*finding.reason {
            "" => format!("{} (finding {id})", finding.message),
            reason => format!("{} (finding {id}; {reason})", finding.message),
        },
        others: &[],
    }
}

fn case_of_finding(finding: &Finding) -> Case {
    let Located { rule, mark, message, .. } = on_its_line(finding);
    Case {
        group: rule,
        name: finding.place.to_string(),
        mark,
        message: format!("`{}` {message}", finding.quote),
    }
}

fn case_of_answer(answer: &Answer) -> Case {
    let (mark, what) = match (&answer.finding, answer.ruling) {
        (Some(id), Some(Ruling::Wrong)) => {
            (Mark::Plain, format!("finding {id}, which is ruled wrong. "))
        }
        (Some(id), _) => (Mark::Failed, format!("finding {id}. ")),
        (None, _) => (answer.probability.map_or(Mark::Undecided, |_| Mark::Passed), String::new()),
    };
    Case {
        group: answer.judge.clone(),
        name: answer.rule.clone(),
        mark,
        message: format!("{what}{}", answer.message),
    }
}

/// The review's earlier findings, and its failures. Calls that failed alike are one case.
fn cases_of_review(review: &Review) -> Vec<Case> {
    let earlier = review.earlier.iter().map(|id| Case {
        group: "an earlier look".to_owned(),
        name: format!("finding {id}"),
        mark: Mark::Failed,
        message: "it stands until it is ruled wrong.".to_owned(),
    });
    let mut failures = Vec::from_iter(&review.failures);
    failures.sort_by_key(|it| (&it.judge, it.stage, &it.message));
    let alike = failures
        .chunk_by(|a, b| (&a.judge, a.stage, &a.message) == (&b.judge, b.stage, &b.message));
    let failed = alike.map(|same| Case {
        group: same[0].judge.clone(),
        name: format!(
            "{} from {}",
            text::count(same.len(), if same[0].stage == "find" { "unit" } else { "site" }),
            same[0].place
        ),
        mark: Mark::Undecided,
        message: same[0].message.clone(),
    });
    earlier.chain(failed).collect()
}

fn notes_of_review(review: &Review) -> Vec<String> {
    let mut notes = Vec::from_iter(review.abstained.iter().map(|judge| {
        format!("The judge `{judge}` answers only with a probability, so it reviewed no unit.")
    }));
    let count = |test: fn(&Finding) -> bool| review.findings.iter().filter(|it| test(it)).count();
    let claims =
        review.refused.len() + review.findings.iter().map(|it| it.claims.len()).sum::<usize>();
    let fates = [
        (count(|it| it.tier == Tier::Inline), "inline"),
        (count(|it| it.tier == Tier::Summary), "in the summary"),
        (
            count(|it| {
                it.decision.is_upheld()
                    && it.tier == Tier::Internal
                    && it.ruling != Some(Ruling::Wrong)
            }),
            "over the caps",
        ),
        (count(|it| it.decision.is_upheld() && it.ruling == Some(Ruling::Wrong)), "ruled wrong"),
        (count(|it| it.decision >= Decision::Refuted), "demoted"),
        (count(|it| it.decision == Decision::Undecided), "undecided"),
        (count(|it| it.decision == Decision::Unranked), "outside the top sites"),
        (review.refused.len(), "refused for a quote that is not in the code"),
    ];
    if review.arm.is_some() {
        let asked = format!(
            "{} in {}",
            text::count(review.minted.questions.len(), "question"),
            text::count(review.units, "unit")
        );
        let fates = checklist::counts(&fates).map(|it| format!(": {it}")).unwrap_or_default();
        notes.push(format!("{asked} gave {}{fates}.", text::count(claims, "claim")));
        notes.extend(checklist::notes(&review.minted));
    }
    notes
}

/// Says how many calls were made, and what they cost.
pub fn note_of_spending(spending: &Spending) -> String {
    let Spending { calls, cached_calls, unpriced_calls, cost_usd } = *spending;
    let bound = if unpriced_calls > 0 { "at least " } else { "" };
    let cost = cost_usd.map(|cost| format!(", and cost {bound}{}", Unit::Usd.format(cost)));
    let cached = (cached_calls > 0)
        .then(|| format!(" The cache had {}.", text::count(cached_calls, "answer")));
    format!(
        "It made {}{}.{}",
        text::count(calls, "call"),
        cost.unwrap_or_default(),
        cached.unwrap_or_default()
    )
}

fn sheet<'a>(report: &JudgesReport, findings: impl Iterator<Item = &'a Finding>) -> Sheet {
    let mut cases = Vec::from_iter(findings.map(case_of_finding));
    let mut notes = Vec::from_iter(
        cases.iter().map(|it| (it.mark, format!("{} ({}): {}", it.name, it.group, it.message))),
    );
    let mut others = Vec::from_iter(report.answers.iter().map(case_of_answer));
    others.extend(report.review.iter().flat_map(cases_of_review));
    if others.is_empty() {
        others.push(Case {
            group: "driftgate".to_owned(),
            name: "pre-flight".to_owned(),
            mark: report.verdict.into(),
            message: "it did not pass, so no judge was asked".to_owned(),
        });
    }
    let told = others.iter().filter(|case| case.mark != Mark::Passed);
    notes.extend(
        told.map(|case| (case.mark, format!("{}, by {}: {}", case.name, case.group, case.message))),
    );
    cases.extend(others);
    let plain =
        report.review.iter().flat_map(notes_of_review).chain([note_of_spending(&report.spending)]);
    notes.extend(plain.map(|note| (Mark::Plain, note)));

    let row = |answer: &Answer| {
        let probability =
            text::or_unknown(answer.probability.map(|it| format!("{it:.2}")).as_deref());
        let threshold = format!("{:.2}", answer.threshold);
        vec![
            answer.rule.clone(),
            answer.judge.clone(),
            probability,
            threshold,
            answer.finding.clone().unwrap_or_default(),
        ]
    };
    let word = if report.verdict == Verdict::Degraded {
        "flagged".to_owned()
    } else {
        report.verdict.to_string()
    };
    Sheet {
        title: format!("Judges on {}", report.subject),
        verdict: (report.verdict.into(), word),
        notes,
        grids: vec![Grid {
            headings: vec!["Question", "Judge", ">Probability", ">Threshold", "Finding"],
            rows: report.answers.iter().map(row).collect(),
        }],
        cases,
    }
}
