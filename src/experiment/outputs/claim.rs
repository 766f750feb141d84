//! Claims: statements about the results that a program can check.

use itertools::Itertools;
use serde_json::Value;

use super::scope::Scope;
use super::subset::{Unmatched, distinct, same};
use super::{Epoch, Margin, Measure, Split, Subset};
use crate::experiment::{keys, show_value};

#[derive(Clone, Debug)]
pub struct Claim {
    pub name: String,
    pub text: String,
    pub measure: Measure,
    /// The claim holds if all of these do.
    pub tests: Vec<Test>,
    /// The likely cause, should it not hold.
    pub cause: Option<String>,
}

/// What is compared: the best of some trials, or a fixed number.
#[derive(Clone, Debug)]
pub enum Side {
    Trials { label: String, subset: Subset },
    Number(f64),
}

#[derive(Clone, Debug)]
pub enum Test {
    Beats { winner: Side, loser: Side, by: Margin },
    Close { sides: Vec<Side>, within: Margin },
}

impl Side {
    /// `model` stands for the `*` that may begin a selector.
    fn read_all(scope: &Scope, key: &str, model: Option<&str>) -> Vec<Self> {
        let side = |(list, key): (Scope, String)| {
            if let Some(number) = list.raw(&key)?.as_f64() {
                return Some(Self::Number(number));
            }
            let text: String = list.get(&key)?;
            let filled = model.zip(text.strip_prefix('*')).map(|(model, rest)| format!("{model}{rest}"));
            let label = filled.unwrap_or(text);
            Some(Self::Trials { subset: list.select(&key, &label), label })
        };
        scope.items(key).into_iter().filter_map(side).collect()
    }

    fn subset(&self) -> Option<&Subset> {
        if let Self::Trials { subset, .. } = self { Some(subset) } else { None }
    }

    /// Its trials, if it leaves `key` open.
    fn open(&self, key: &str, scope: &Scope) -> Option<&Subset> {
        self.subset()
            .filter(|subset| subset.has_key(key, scope.plan) && !subset.pinned.iter().any(|k| k == key))
    }

    fn at(&self, key: &str, value: &Value, scope: &Scope) -> Self {
        match (self, self.open(key, scope)) {
            (Self::Trials { label, .. }, Some(subset)) => {
                let bounds_key = |word: &&str| {
                    word.strip_prefix(key).is_some_and(|rest| rest.starts_with(['<', '>', '!', '=']))
                };
                let rest = label.split(' ').filter(|word| !bounds_key(word)).join(" ");
                Self::Trials {
                    label: format!("{rest} {key}={}", show_value(value)),
                    subset: subset.at(key, value, scope.plan),
                }
            }
            _ => self.clone(),
        }
    }

    /// One side for each value of `key`.
    fn spread(&self, key: &str, scope: &Scope) -> Vec<Self> {
        let Some(subset) = self.open(key, scope) else { return vec![self.clone()] };
        subset.values(key, scope.plan).iter().map(|value| self.at(key, value, scope)).collect()
    }
}

impl Claim {
    pub(super) fn subsets(&self) -> impl Iterator<Item = &Subset> {
        let sides = self.tests.iter().flat_map(|test| match test {
            Test::Beats { winner, loser, .. } => vec![winner, loser],
            Test::Close { sides, .. } => sides.iter().collect(),
        });
        sides.filter_map(Side::subset)
    }

    pub(super) fn read(name: String, scope: &Scope) -> Option<Self> {
        let form = Form::read(scope)?;
        let tests = match scope.list::<String>("models") {
            Some(models) => models.iter().flat_map(|model| form.tests(scope, Some(model))).collect(),
            None => form.tests(scope, None),
        };
        let measures = scope.measures("y").unwrap_or_else(|| vec![Measure::Score(Split::Valid, None)]);
        let text = scope.get("text").unwrap_or_else(|| name.clone());
        let claim = Self { name, text, measure: measures[0], tests, cause: scope.get("cause") };
        if measures.len() > 1 {
            scope.mistake("y", "a claim is about one measure");
        } else if !claim.measure.is_on_curve() && claim.subsets().any(|subset| subset.epoch != Epoch::Best) {
            scope.mistake("y", Measure::NOT_ON_CURVE);
        }
        Some(claim)
    }
}

/// How a claim is written.
#[derive(Clone, Copy)]
enum Form {
    Order,
    Improves,
    Close,
}

impl Form {
    const ALL: [Self; 3] = [Self::Order, Self::Improves, Self::Close];

    /// The key that holds its entries, then its other keys.
    fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Order => &["order", "by"],
            Self::Improves => &["improves", "over", "by"],
            Self::Close => &["close", "over", "within"],
        }
    }

    fn read(scope: &Scope) -> Option<Self> {
        scope.allow::<keys::Claim>();
        let Ok(form) = Self::ALL.into_iter().filter(|form| scope.has(form.keys()[0])).exactly_one() else {
            scope.mistake("order", "a claim needs exactly one of `order`, `improves` and `close`");
            return None;
        };
        for key in Self::ALL
            .into_iter()
            .flat_map(Self::keys)
            .filter(|key| !form.keys().contains(key) && scope.has(key))
        {
            scope.mistake(key, format!("`{key}` does not go with `{}`", form.keys()[0]));
        }
        let (key, has_over) = (form.keys()[0], scope.has("over"));
        let lacking = match (form, scope.items(key).len()) {
            (Self::Order, ..2) => "at least two entries, the best first",
            (Self::Improves, _) if !has_over => "`over`, the setting that rises",
            (Self::Close, _) if !scope.has("within") => "`within`, the largest difference allowed",
            (Self::Close, ..2) if !has_over => "`over`, or at least two entries",
            _ => return Some(form),
        };
        scope.mistake(key, format!("this needs {lacking}"));
        Some(form)
    }

    fn tests(self, scope: &Scope, model: Option<&str>) -> Vec<Test> {
        // Under `order` a rank may hold several sides; the other forms have one rank.
        let ranks: Vec<Vec<Side>> = match self {
            Self::Order => {
                scope.items("order").iter().map(|(list, key)| Side::read_all(list, key, model)).collect()
            }
            _ => vec![Side::read_all(scope, self.keys()[0], model)],
        };
        let all = Subset::of(ranks.iter().flatten().filter_map(Side::subset).flat_map(|s| s.trials.clone()));
        let over = scope.setting_key("over", &all);
        let [by, within] = ["by", "within"].map(|key| scope.get(key).unwrap_or(Margin::Absolute(0.0)));
        let beats =
            |winner: &Side, loser: &Side| Test::Beats { winner: winner.clone(), loser: loser.clone(), by };
        let spread =
            |side: &Side| over.as_ref().map_or_else(|| vec![side.clone()], |key| side.spread(key, scope));
        let mut tests = Vec::new();
        for ranks in cases(ranks, scope.setting_key("each", &all), scope) {
            let sides = ranks.iter().flatten();
            match self {
                Self::Order => {
                    let pairs = ranks.windows(2).flat_map(|pair| pair[0].iter().cartesian_product(&pair[1]));
                    tests.extend(pairs.map(|(winner, loser)| beats(winner, loser)));
                }
                Self::Improves => {
                    for steps in sides.map(spread) {
                        tests.extend(steps.windows(2).map(|pair| beats(&pair[1], &pair[0])));
                    }
                }
                Self::Close => tests.push(Test::Close { sides: sides.flat_map(spread).collect(), within }),
            }
        }
        tests
    }
}

/// The ranks at each value of the key `each` that all their open sides have; without it, the ranks themselves.
fn cases(ranks: Vec<Vec<Side>>, each: Option<String>, scope: &Scope) -> Vec<Vec<Vec<Side>>> {
    let Some(key) = each else { return vec![ranks] };
    let open = ranks.iter().flatten().filter_map(|side| side.open(&key, scope));
    let values = open.map(|subset| subset.values(&key, scope.plan)).collect_vec();
    let is_shared = |value: &Value| values.iter().all(|own| own.iter().any(|own| same(own, value)));
    let shared = distinct(values.iter().flatten().cloned()).into_iter().filter(is_shared).collect_vec();
    if shared.is_empty() && !values.is_empty() {
        let message = format!("the entries have no value of `{key}` in common");
        scope.unmatched("each", Unmatched { message, key: Some(key.clone()) });
    }
    let case = |value: &Value| {
        ranks.iter().map(|rank| rank.iter().map(|side| side.at(&key, value, scope)).collect()).collect()
    };
    if shared.is_empty() { vec![ranks.clone()] } else { shared.iter().map(case).collect() }
}
