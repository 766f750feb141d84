//! One model's search: from its best settings so far, it changes one key at a time.

use itertools::Itertools;
use serde_json::{Value, json};

use super::recipe::Ladder;
use crate::experiment::PlannedTrial;
use crate::experiment::outputs::same;
use crate::models::{Settings, to_settings};

/// A position on each ladder.
pub type Position = Vec<usize>;

pub struct Contender {
    pub name: String,
    /// Its keys that are not tuned, `kind` among them.
    pub fixed: Settings,
    pub ladders: Vec<Ladder>,
    /// Whether it starts from another contender's best trial, and so must wait for that one's search.
    pub is_follower: bool,
    /// What has been tried, or is being tried.
    pub tried: Vec<Position>,
    pub best: Position,
    /// The validation score of `best`, signed so that less is better.
    pub cost: f64,
    /// The estimated seconds of one core that its trials have taken.
    pub spent: f64,
    /// The ladder whose turn is next.
    turn: usize,
}

impl Contender {
    pub fn new(name: &str, fixed: Settings, ladders: Vec<Ladder>) -> Self {
        Self {
            name: name.to_owned(),
            fixed,
            best: ladders.iter().map(|ladder| ladder.start).collect(),
            ladders,
            is_follower: false,
            tried: Vec::new(),
            cost: f64::INFINITY,
            spent: 0.0,
            turn: 0,
        }
    }

    pub fn settings(&self, position: &Position) -> Settings {
        let setting =
            |(ladder, &rung): (&Ladder, &usize)| (ladder.key.to_owned(), ladder.values[rung].clone());
        self.ladders.iter().zip(position).map(setting).collect()
    }

    pub fn is_at(&self, position: &Position, plan: &PlannedTrial) -> bool {
        let has =
            |(key, value): (&String, &Value)| plan.settings.get(key).is_some_and(|own| same(own, value));
        plan.model == self.name && self.settings(position).iter().all(has)
    }

    /// After a step up a ladder has gained, the next step on it comes first.
    pub fn move_to(&mut self, best: Position) {
        let changed = self.best.iter().zip(&best).position(|(old, new)| old != new);
        self.turn = changed.unwrap_or(self.turn);
        self.best = best;
    }

    /// Begins with the best values of `keys` that another model has found.
    pub fn begin_like(&mut self, best: &Settings, keys: &[&str]) {
        for (ladder, rung) in
            self.ladders.iter().zip(&mut self.best).filter(|(own, _)| keys.contains(&own.key))
        {
            *rung =
                ladder.values.iter().position(|value| best.get(ladder.key) == Some(value)).unwrap_or(*rung);
        }
    }

    /// Stops tuning a key, and gives it this value.
    pub fn fix(&mut self, key: &str, value: Value) {
        if let Some(index) = self.ladders.iter().position(|ladder| ladder.key == key) {
            self.ladders.remove(index);
            self.best.remove(index);
            self.fixed.insert(key.to_owned(), value);
        }
    }

    /// Up to `most` untried positions beside the best. Empty once no change of one key is left.
    pub fn propose(&mut self, most: usize) -> Vec<Position> {
        if self.tried.is_empty() {
            return vec![self.best.clone()];
        }
        for _ in 0..self.ladders.len() {
            let untried = self.beside_best(self.turn).filter(|position| !self.tried.contains(position));
            let untried = untried.take(most).collect_vec();
            self.turn = (self.turn + 1) % self.ladders.len();
            if !untried.is_empty() {
                return untried;
            }
        }
        Vec::new()
    }

    fn beside_best(&self, index: usize) -> impl Iterator<Item = Position> {
        let (ladder, own) = (&self.ladders[index], self.best[index]);
        let rungs =
            (0..ladder.values.len()).rev().filter(move |rung| !ladder.is_ordered || rung.abs_diff(own) == 1);
        rungs.map(move |rung| {
            let mut position = self.best.clone();
            position[index] = rung;
            position
        })
    }

    /// Plans the start and its neighbours on the first `count` ladders, crossed, for a search that can't adapt.
    pub fn plan_grid(&mut self, count: usize) {
        let rungs = |(index, &own): (usize, &usize)| {
            let beside = self.beside_best(index).map(|position| position[index]).filter(|_| index < count);
            beside.chain([own]).sorted().dedup().collect_vec()
        };
        self.tried = self.best.iter().enumerate().map(rungs).multi_cartesian_product().collect();
    }

    /// Its table in the experiment file. A key that has had one value is written as a plain setting.
    pub fn table(&self) -> Settings {
        let positions = if self.tried.is_empty() { std::slice::from_ref(&self.best) } else { &self.tried };
        let mut points = positions.iter().map(|position| self.settings(position)).collect_vec();
        let mut table = self.fixed.clone();
        for (key, value) in points[0].clone() {
            if points.iter().all(|point| point[&key] == value) {
                points.iter_mut().for_each(|point| drop(point.shift_remove(&key)));
                table.insert(key, value);
            }
        }
        if points.len() > 1 {
            table.extend(to_settings(&json!({ "points": points })));
        }
        table
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_climbs_to_the_best_of_a_bowl_and_tries_nothing_twice() {
        let ladder =
            |key| Ladder { key, values: (0..7).map(Value::from).collect(), start: 3, is_ordered: true };
        let mut contender = Contender::new("fm", Settings::new(), vec![ladder("a"), ladder("b")]);
        let cost = |position: &Position| position[0].abs_diff(6) + position[1].abs_diff(1);
        while let proposed @ [_, ..] = &contender.propose(2)[..] {
            contender.tried.extend_from_slice(proposed);
            contender.move_to(contender.tried.iter().min_by_key(|position| cost(position)).unwrap().clone());
        }
        assert_eq!(contender.best, [6, 1]);
        assert!(contender.tried.iter().all_unique() && contender.tried.len() < 16);
    }
}
