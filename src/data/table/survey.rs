//! What a table's columns are, told from its first rows and without encoding it.

use anyhow::Result;
use itertools::Itertools;

use super::infer::Kind;
use super::plan::{IGNORED, LABEL, Plan, WEIGHT};
use crate::data::text::excerpt;
use crate::data::{ColumnSpec, Format, Request};

#[derive(Debug)]
pub struct Survey {
    /// How many rows were read.
    pub rows: usize,
    /// Whether the table may have more.
    pub is_partial: bool,
    pub columns: Vec<ColumnSurvey>,
    /// The request's columns, with every inferred kind written out.
    pub explicit: ColumnSpec,
    pub notes: Vec<String>,
}

#[derive(Debug)]
pub struct ColumnSurvey {
    pub name: String,
    pub kind: String,
    pub distinct: usize,
    pub blank_share: f64,
    /// The first few values.
    pub examples: Vec<String>,
}

/// `None` for data that is not a table.
pub fn survey(request: &Request, notify: &dyn Fn(&str)) -> Result<Option<Survey>> {
    request.check()?;
    let inputs = request.inputs(notify)?;
    if matches!(request.format(&inputs)?, Format::Libfm | Format::Libffm) {
        return Ok(None);
    }
    let plan = Plan::new(request, &inputs)?;
    let rows = plan.sample.rows();
    let column = |(name, kind): (&String, &Kind)| {
        let tally = plan.sample.has(name).then(|| plan.sample.tally(name));
        let filled = tally.as_ref().map_or(rows, |tally| tally.iter().map(|(_, count)| count).sum());
        let tally = tally.unwrap_or_default();
        ColumnSurvey {
            name: excerpt(name),
            kind: match kind {
                Kind::LeftOut(role @ (IGNORED | LABEL | WEIGHT)) => (*role).to_owned(),
                kind => kind.to_string(),
            },
            distinct: tally.len(),
            blank_share: 1.0 - filled as f64 / rows as f64,
            examples: tally.iter().take(3).map(|(cell, _)| excerpt(cell)).collect(),
        }
    };
    let columns = plan.kinds.iter().map(column).collect_vec();
    Ok(Some(Survey {
        rows,
        is_partial: plan.sample.is_partial,
        columns,
        explicit: plan.explicit(),
        notes: plan.notes(),
    }))
}
