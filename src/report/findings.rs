//! What a leaderboard with floors comes to, in a few plain sentences.

use itertools::Itertools;

use super::comparison::Standing;
use super::leaderboard::{Placing, Ranking};
use super::names;
use super::reading::Reading;
use crate::experiment::PlannedTrial;
use crate::models::LINEAR_KIND;
use crate::text;

fn plan<'a>(placing: &Placing<'a>) -> Option<&'a PlannedTrial> {
    Some(&placing.test.as_ref().ok()?.point.trials[0].plan)
}

fn name(plan: &PlannedTrial) -> String {
    match plan.settings.get("column").and_then(|column| column.as_str()) {
        Some(column) if plan.is_floor => format!("{} (by `{column}`)", plan.model),
        _ => names::shown(std::slice::from_ref(plan), &plan.model),
    }
}

fn shown(reading: &Reading) -> String {
    text::fixed(reading.spread.mean, reading.places())
}

/// Empty without floors.
pub fn sentences(ranking: &Ranking) -> Vec<String> {
    let scored =
        ranking.placings.iter().filter_map(|own| Some((plan(own)?, own.test.as_ref().ok()?, own.standing)));
    let scored = scored.collect_vec();
    let Some(((winner, best, _), others)) = scored.split_first() else { return Vec::new() };
    if !scored.iter().any(|(plan, ..)| plan.is_floor) {
        return Vec::new();
    }
    let mut won =
        format!("{} won on validation, and its {} is {}", name(winner), best.measure.title(), shown(best));
    let single = others
        .iter()
        .find(|(plan, ..)| !plan.is_floor && !plan.is_ensemble())
        .filter(|_| winner.is_ensemble());
    won.extend(
        single.map(|(plan, test, _)| format!("; the best single model is {} ({})", name(plan), shown(test))),
    );

    let linear = others.iter().find(|(plan, ..)| plan.kind == LINEAR_KIND);
    let rivals = others.iter().filter(|(plan, ..)| plan.is_floor).rev().chain(linear).collect_vec();
    if rivals.is_empty() {
        return vec![format!("{won}.")];
    }
    let margins = rivals.iter().map(|(plan, test, _)| {
        let gain = 100.0 * (test.cost() - best.cost()) / test.spread.mean.abs().max(f64::MIN_POSITIVE);
        if gain.abs() < 0.05 {
            return format!("level with {}", name(plan));
        }
        format!("{:.1}% {} than {}", gain.abs(), if gain < 0.0 { "worse" } else { "better" }, name(plan))
    });
    let standings = rivals
        .iter()
        .map(|(plan, _, standing)| (names::shown(std::slice::from_ref(plan), &plan.model), *standing))
        .collect_vec();
    vec![format!("{won}."), format!("That is {}.", text::listed(margins)), on_noise(&standings)]
}

fn on_noise(standings: &[(String, Standing)]) -> String {
    let verdict = |standing: Standing| match standing {
        Standing::Worse(_) | Standing::Better(_) => "beyond noise",
        Standing::Tie(_) => "within noise",
        Standing::Best | Standing::Untested => "not tested, for lack of test rows",
    };
    let verdicts = standings.iter().map(|(_, standing)| verdict(*standing)).unique().collect_vec();
    let clause = |own: &&str| {
        let names = standings.iter().filter(|(_, standing)| verdict(*standing) == *own).map(|(name, _)| name);
        let subject = if names.clone().count() == 1 { ["gap", "is"] } else { ["gaps", "are"] };
        format!("the {} to {} {} {own}", subject[0], text::listed(names), subject[1])
    };
    format!("{}.", text::capitalised(&verdicts.iter().map(clause).join("; ")))
}
