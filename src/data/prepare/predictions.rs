//! Reading predictions that were made elsewhere, for the rows that `repro data split` wrote.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use hashbrown::HashMap;
use itertools::Itertools;

use super::split_rows::{ROW, SplitRows};
use crate::data::fetch::inputs::Input;
use crate::data::read::load::load;
use crate::data::read::names;
use crate::data::read::scan::{Scan, Wanted};
use crate::data::read::settings::{Expected, ReadSettings};
use crate::data::spec::Task;
use crate::data::split::assign::SPLIT_TITLES;

const PREDICTION: &str = "prediction";
/// The logit of a probability of 0 or 1: the nearest that 64 bits come to it.
const SUREST_LOGIT: f32 = 37.0;
const SAME_SPLIT: &str =
    "Predict the rows of valid.csv and test.csv that `repro data split` writes for this experiment";

impl SplitRows {
    /// The scores of the validation rows and of the test rows, in their order. In a binary task they are logits.
    pub fn read_predictions(&self, path: &Path) -> Result<[Vec<f32>; 2]> {
        let inputs = [Input { path: path.into(), shown: path.display().to_string(), split: 0 }];
        let scan = Scan::open(&inputs, ReadSettings::default(), &Expected::names([ROW, PREDICTION]))?;
        let file = scan.first_file();
        let find = |name| names::find(&file.names, name, &file.shown).map(|index| file.names[index].clone());
        let names = [find(ROW)?, find(PREDICTION)?];
        let wanted = names.clone().map(|name| Wanted { name, is_optional: false, is_category: false });
        let table = load(scan, &wanted, &[], None)?;
        let marks = table.decimal_marks(&names, None)?;
        let numbers = |name: &String| {
            table.columns[name]
                .numbers(marks[name], false)
                .map(|numbers| table.columns[name].per_row(&numbers))
        };
        let (rows, predictions) = (numbers(&names[0])?, numbers(&names[1])?);

        let ids = self.ids();
        let task = if self.is_ranked() { Task::Regression } else { self.task };
        let of_split = |(split, ids): (usize, &Vec<u64>)| {
            ids.iter().zip(0..).map(|(&id, index)| (id, (split, index))).collect_vec()
        };
        let positions: HashMap<u64, (usize, usize)> = ids.iter().enumerate().flat_map(of_split).collect();
        let mut scores = [1, 2].map(|split| vec![None; ids[split].len()]);
        for (line, (&row, &prediction)) in rows.iter().zip(&predictions).enumerate() {
            let origin = || table.origins.of(line);
            let (split, index) = match positions.get(&(row as u64)).filter(|_| row.fract() == 0.0) {
                Some((0, _)) => bail!("{}: row {row} is a training row. {SAME_SPLIT}", origin()),
                Some(&position) => position,
                None => bail!("{}: row {row} is in no split. {SAME_SPLIT}", origin()),
            };
            let score =
                score_of(task, prediction).map_err(|cause| anyhow::anyhow!("{}: {cause}", origin()))?;
            let earlier = scores[split - 1][index].replace(score);
            ensure!(
                earlier.is_none(),
                "{}: row {row} is repeated; give each seed a file of its own",
                origin()
            );
        }
        for (split, own) in (1..).zip(&scores) {
            let mut missing = own.iter().positions(Option::is_none);
            let Some(first) = missing.next() else { continue };
            bail!(
                "{}: {} of the {} {} rows are missing, such as row {}. {SAME_SPLIT}",
                path.display(),
                1 + missing.count(),
                own.len(),
                SPLIT_TITLES[split],
                ids[split][first]
            );
        }
        Ok(scores.map(|own| own.into_iter().flatten().collect()))
    }
}

fn score_of(task: Task, prediction: f64) -> Result<f32, String> {
    match task {
        _ if !(prediction as f32).is_finite() => Err("the prediction is blank, or not finite".into()),
        Task::Regression => Ok(prediction as f32),
        Task::Binary if !(0.0..=1.0).contains(&prediction) => {
            Err(format!("{prediction} is no probability. If these are logits, apply a sigmoid to them"))
        }
        Task::Binary => {
            let logit = (prediction / (1.0 - prediction)).ln() as f32;
            Ok(if logit.is_finite() { logit } else { SUREST_LOGIT.copysign(logit) })
        }
    }
}
