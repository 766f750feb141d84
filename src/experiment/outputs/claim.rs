//! Claims: statements about the results that a program can check.

use itertools::Itertools;
use schemars::JsonSchema;
use serde_json::Value;

use super::section::Section;
use super::selection::{Unmatched, distinct, same};
use super::{Epoch, Margin, Measure, Selection, Split};
use crate::experiment::forms::{Distance, Either, OneOrMore};
use crate::experiment::show_value;

/// It needs exactly one of `order`, `improves` and `close`.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(dead_code)]
pub(in crate::experiment) struct ClaimKeys {
    text: Option<String>,
    y: Option<OneOrMore<Measure>>,
    /// Shown if the claim does not hold.
    cause: Option<String>,
    /// A setting, at each value of which the claim is repeated.
    each: Option<String>,
    /// Names that take the place of a selector's leading `*` in turn.
    models: Option<OneOrMore<String>>,
    /// Each entry beats the next.
    order: Option<Vec<Entries>>,
    /// Each value of `over` beats the one below it.
    improves: Option<Entries>,
    /// The best and worst lie no further apart than `within`.
    close: Option<Entries>,
    over: Option<String>,
    /// The margin of each win.
    by: Option<Distance>,
    within: Option<Distance>,
}

/// Selectors or numbers.
type Entries = OneOrMore<Either<String, f64>>;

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
pub enum Operand {
    Trials { label: String, selection: Selection },
    Number(f64),
}

#[derive(Clone, Debug)]
pub enum Test {
    Beats { winner: Operand, loser: Operand, by: Margin },
    Close { sides: Vec<Operand>, within: Margin },
}

impl Operand {
    /// `model` stands for the `*` that may begin a selector.
    fn read_all(section: &Section, key: &str, model: Option<&str>) -> Vec<Self> {
        let side = |(list, key): (Section, String)| {
            if let Some(number) = list.raw(&key)?.as_f64() {
                return Some(Self::Number(number));
            }
            let text: String = list.get(&key)?;
            let filled = model.zip(text.strip_prefix('*')).map(|(model, rest)| format!("{model}{rest}"));
            let label = filled.unwrap_or(text);
            Some(Self::Trials { selection: list.select(&key, &label), label })
        };
        section.items(key).into_iter().filter_map(side).collect()
    }

    fn selection(&self) -> Option<&Selection> {
        if let Self::Trials { selection, .. } = self { Some(selection) } else { None }
    }

    /// Its trials, if it leaves `key` open.
    fn open(&self, key: &str, section: &Section) -> Option<&Selection> {
        self.selection().filter(|selection| {
            selection.has_key(key, section.plan) && !selection.pinned.iter().any(|k| k == key)
        })
    }

    fn at(&self, key: &str, value: &Value, section: &Section) -> Self {
        match (self, self.open(key, section)) {
            (Self::Trials { label, .. }, Some(selection)) => {
                let bounds_key = |word: &&str| {
                    word.strip_prefix(key).is_some_and(|rest| rest.starts_with(['<', '>', '!', '=']))
                };
                let rest = label.split(' ').filter(|word| !bounds_key(word)).join(" ");
                Self::Trials {
                    label: format!("{rest} {key}={}", show_value(value)),
                    selection: selection.at(key, value, section.plan),
                }
            }
            _ => self.clone(),
        }
    }

    /// One side for each value of `key`.
    fn spread(&self, key: &str, section: &Section) -> Vec<Self> {
        let Some(selection) = self.open(key, section) else { return vec![self.clone()] };
        selection.values(key, section.plan).iter().map(|value| self.at(key, value, section)).collect()
    }
}

impl Claim {
    pub(super) fn selections(&self) -> impl Iterator<Item = &Selection> {
        let sides = self.tests.iter().flat_map(|test| match test {
            Test::Beats { winner, loser, .. } => vec![winner, loser],
            Test::Close { sides, .. } => sides.iter().collect(),
        });
        sides.filter_map(Operand::selection)
    }

    pub(super) fn read(name: String, section: &Section) -> Option<Self> {
        let form = Form::read(section)?;
        let tests = match section.list::<String>("models") {
            Some(models) => models.iter().flat_map(|model| form.tests(section, Some(model))).collect(),
            None => form.tests(section, None),
        };
        let measures = section.measures("y").unwrap_or_else(|| vec![Measure::Score(Split::Valid, None)]);
        let text = section.get("text").unwrap_or_else(|| name.clone());
        let claim = Self { name, text, measure: measures[0], tests, cause: section.get("cause") };
        if measures.len() > 1 {
            section.mistake("y", "a claim is about one measure");
        } else if !claim.measure.is_on_curve(section.plan)
            && claim.selections().any(|selection| selection.epoch != Epoch::Best)
        {
            section.mistake("y", Measure::NOT_ON_CURVE);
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

    fn read(section: &Section) -> Option<Self> {
        section.allow::<ClaimKeys>();
        let Ok(form) = Self::ALL.into_iter().filter(|form| section.has(form.keys()[0])).exactly_one() else {
            section.mistake("order", "a claim needs exactly one of `order`, `improves` and `close`");
            return None;
        };
        for key in Self::ALL
            .into_iter()
            .flat_map(Self::keys)
            .filter(|key| !form.keys().contains(key) && section.has(key))
        {
            section.mistake(key, format!("`{key}` does not go with `{}`", form.keys()[0]));
        }
        let (key, has_over) = (form.keys()[0], section.has("over"));
        let lacking = match (form, section.items(key).len()) {
            (Self::Order, ..2) => "at least two entries, the best first",
            (Self::Improves, _) if !has_over => "`over`, the setting that rises",
            (Self::Close, _) if !section.has("within") => "`within`, the largest difference allowed",
            (Self::Close, ..2) if !has_over => "`over`, or at least two entries",
            _ => return Some(form),
        };
        section.mistake(key, format!("this needs {lacking}"));
        Some(form)
    }

    fn tests(self, section: &Section, model: Option<&str>) -> Vec<Test> {
        // Under `order` a rank may hold several sides; the other forms have one rank.
        let ranks: Vec<Vec<Operand>> = match self {
            Self::Order => {
                section.items("order").iter().map(|(list, key)| Operand::read_all(list, key, model)).collect()
            }
            _ => vec![Operand::read_all(section, self.keys()[0], model)],
        };
        let all = Selection::of(
            ranks.iter().flatten().filter_map(Operand::selection).flat_map(|s| s.trials.clone()),
        );
        let over = section.setting_key("over", &all);
        let [by, within] = ["by", "within"].map(|key| section.get(key).unwrap_or(Margin::Absolute(0.0)));
        let beats = |winner: &Operand, loser: &Operand| Test::Beats {
            winner: winner.clone(),
            loser: loser.clone(),
            by,
        };
        let spread = |side: &Operand| {
            over.as_ref().map_or_else(|| vec![side.clone()], |key| side.spread(key, section))
        };
        let mut tests = Vec::new();
        for ranks in cases(ranks, section.setting_key("each", &all), section) {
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
fn cases(ranks: Vec<Vec<Operand>>, each: Option<String>, section: &Section) -> Vec<Vec<Vec<Operand>>> {
    let Some(key) = each else { return vec![ranks] };
    let open = ranks.iter().flatten().filter_map(|side| side.open(&key, section));
    let values = open.map(|selection| selection.values(&key, section.plan)).collect_vec();
    let is_shared = |value: &Value| values.iter().all(|own| own.iter().any(|own| same(own, value)));
    let shared = distinct(values.iter().flatten().cloned()).into_iter().filter(is_shared).collect_vec();
    if shared.is_empty() && !values.is_empty() {
        let message = format!("the entries have no value of `{key}` in common");
        section.unmatched("each", Unmatched { message, key: Some(key.clone()) });
    }
    let case = |value: &Value| {
        ranks.iter().map(|rank| rank.iter().map(|side| side.at(&key, value, section)).collect()).collect()
    };
    if shared.is_empty() { vec![ranks.clone()] } else { shared.iter().map(case).collect() }
}
