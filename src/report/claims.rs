//! Whether each claim holds, fails, lies within noise, or cannot be tested.

use itertools::Itertools;

use super::comparison::Uncertainty;
use super::reading::{Missing, Reading};
use super::stats::{self, ALPHA};
use super::table::{Cell, Column, Table, Tone};
use crate::experiment::outputs::{Claim, Measure, Operand, Split, Test};
use crate::sweep::Results;
use crate::text;

/// From the best news to the worst: a claim gets the worst finding of its comparisons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Finding {
    Holds,
    WithinNoise,
    /// The noise is unknown.
    Untested,
    NotChecked,
    Fails,
    NoResult,
}

impl Finding {
    fn name(self) -> &'static str {
        ["holds", "within noise", "untested", "not checked", "fails", "no result"][self as usize]
    }

    pub fn tone(self) -> Tone {
        [Tone::Good, Tone::Neutral, Tone::Neutral, Tone::Neutral, Tone::Bad, Tone::Bad][self as usize]
    }
}

/// As in "3 hold, 1 within noise".
pub fn tally(findings: &[Finding]) -> String {
    let counted = |(finding, count): (&Finding, usize)| {
        let name = finding.name();
        format!("{count} {}", if count > 1 { name.trim_end_matches('s') } else { name })
    };
    findings.iter().counts().into_iter().sorted().map(counted).join(", ")
}

pub fn judge(results: &Results, claims: &[Claim]) -> (Vec<Finding>, Table) {
    let (mut findings, mut rows) = (Vec::new(), Vec::new());
    for claim in claims {
        let Judgement { finding, advantage, text: evidence } = judge_one(results, claim);
        let agrees = finding == Finding::Untested && advantage > 0.0;
        let cause = claim
            .cause
            .as_deref()
            .filter(|_| !agrees && ![Finding::Holds, Finding::NotChecked].contains(&finding));
        let name = match finding {
            Finding::Untested if agrees => "untested (agrees)",
            Finding::Untested => "untested (disagrees)",
            other => other.name(),
        };
        let verdict = Cell::default().tagged(name, finding.tone());
        rows.push(vec![
            Cell::text(&claim.text),
            verdict,
            Cell::text(evidence),
            Cell::text(cause.unwrap_or_default()),
        ]);
        findings.push(finding);
    }
    let columns = ["Claim", "Verdict", "Evidence", "Likely cause"].map(Column::text).to_vec();
    (findings, Table::new("claims", "Claims", columns, rows).without_empty_columns())
}

/// One comparison, before any correction for their number.
struct Evidence {
    /// How far the results lie on the claim's side of the line.
    advantage: f64,
    /// Or why there is none.
    p: Result<f64, String>,
    /// Whether lying on the right side is enough, as for a claim that things are close.
    needs_no_proof: bool,
    text: String,
}

struct Judgement {
    finding: Finding,
    advantage: f64,
    text: String,
}

impl Evidence {
    /// Holding needs every comparison to pass, so only failing has several chances and takes the `corrected` p.
    fn judge(&self, corrected: Option<f64>, is_exact: bool) -> Judgement {
        let agrees = self.advantage > 0.0;
        let outright = if agrees { Finding::Holds } else { Finding::Fails };
        let (finding, proof) = match &self.p {
            _ if is_exact => (outright, String::new()),
            Err(cause) => (Finding::Untested, format!("; {cause}")),
            Ok(_) if agrees && self.needs_no_proof => (outright, String::new()),
            Ok(own) => {
                let p = corrected.filter(|_| !agrees).unwrap_or(*own);
                (if p < ALPHA { outright } else { Finding::WithinNoise }, format!("; {}", text::p_value(p)))
            }
        };
        Judgement { finding, advantage: self.advantage, text: format!("{}{proof}", self.text) }
    }
}

fn judge_one(results: &Results, claim: &Claim) -> Judgement {
    let measure = claim.measure.or(results.run.monitor);
    let (evidence, missing): (Vec<_>, Vec<_>) =
        claim.tests.iter().map(|test| weigh(results, test, measure)).partition_result();
    let corrected = stats::holm(&evidence.iter().map(|evidence| evidence.p.clone().ok()).collect_vec());
    let judged = evidence.iter().zip(corrected).map(|(one, p)| one.judge(p, measure == Measure::Parameters));
    let lacking = |(finding, text)| Judgement { finding, advantage: 0.0, text };
    let weakest = judged
        .chain(missing.into_iter().map(lacking))
        .max_by(|a, b| a.finding.cmp(&b.finding).then(b.advantage.total_cmp(&a.advantage)));
    let mut weakest =
        weakest.unwrap_or_else(|| lacking((Finding::NotChecked, "There is nothing to compare".into())));
    if claim.tests.len() > 1 && weakest.finding != Finding::NotChecked {
        weakest.text += &format!(" (weakest of {})", claim.tests.len());
    }
    weakest
}

/// A side's value, with its reading unless it is a fixed number.
struct Contender<'a> {
    value: f64,
    shown: String,
    reading: Option<Reading<'a>>,
}

fn contender<'a>(
    results: &'a Results,
    side: &Operand,
    measure: Measure,
) -> Result<Contender<'a>, (Finding, String)> {
    let (label, selection) = match side {
        Operand::Number(value) => {
            return Ok(Contender { value: *value, shown: value.to_string(), reading: None });
        }
        Operand::Trials { label, selection } => (label, selection),
    };
    let is_final = selection.trials.iter().all(|&trial| results.trials[trial].record.is_some());
    match Reading::new(results, selection, measure)
        .and_then(|r| if is_final { Ok(r) } else { Err(Missing::NotRun) })
    {
        Ok(reading) => {
            let shown = format!("{} ({label})", text::fixed(reading.spread.mean, reading.places()));
            Ok(Contender { value: reading.spread.mean, shown, reading: Some(reading) })
        }
        Err(missing) => {
            let finding =
                if missing.is_failure() && is_final { Finding::NoResult } else { Finding::NotChecked };
            Err((finding, format!("{label}: {}", missing.name())))
        }
    }
}

fn weigh(results: &Results, test: &Test, measure: Measure) -> Result<Evidence, (Finding, String)> {
    let noise = |pair: [&Contender; 2]| {
        Uncertainty::of(&pair.iter().filter_map(|one| one.reading.as_ref()).collect_vec())
    };
    let caveat = |noise: &Uncertainty| {
        let is_due = measure.split().is_some_and(|split| split != Split::Train);
        if is_due && noise.has_seeds && !noise.has_rows { "; the row-level test was not made" } else { "" }
    };
    let p_value = |noise: &Uncertainty, advantage| {
        noise.p_value(advantage).ok_or_else(|| noise.too_few.clone().unwrap_or("noise unknown".into()))
    };
    let title = text::capitalised(&measure.title());
    match test {
        Test::Beats { winner, loser, by } => {
            let (winner, loser) = (contender(results, winner, measure)?, contender(results, loser, measure)?);
            let advantage = measure.cost(loser.value) - measure.cost(winner.value) - by.around(loser.value);
            let noise = noise([&winner, &loser]);
            let margin = if by.around(1.0) > 0.0 { format!(", to win by {by}") } else { String::new() };
            let text = format!("{title} {} against {}{margin}{}", winner.shown, loser.shown, caveat(&noise));
            Ok(Evidence { advantage, p: p_value(&noise, advantage), needs_no_proof: false, text })
        }
        Test::Close { sides, within } => {
            let all: Vec<Contender> =
                sides.iter().map(|side| contender(results, side, measure)).try_collect()?;
            let ends = all.iter().minmax_by(|a, b| a.value.total_cmp(&b.value)).into_option();
            let (low, high) =
                ends.filter(|_| all.len() > 1).ok_or((Finding::NotChecked, "Only one value".to_owned()))?;
            let advantage = within.around(low.value) - (high.value - low.value);
            // The widest gap is the largest of every pair's.
            let pairs = (all.len() * (all.len() - 1) / 2) as f64;
            let noise = noise([low, high]);
            let p = p_value(&noise, advantage).map(|p| (p * pairs).min(1.0));
            let text = format!("{title} from {} to {}, to lie within {within}", low.shown, high.shown);
            Ok(Evidence { advantage, p, needs_no_proof: true, text })
        }
    }
}
