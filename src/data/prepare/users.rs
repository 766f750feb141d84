//! The users to recommend to.

use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::new_rows::Encoded;
use super::training_table::missing_words;
use crate::data::columns::encoder::{Encoder, Features};
use crate::data::columns::fitted::Transform;
use crate::data::columns::vocabulary::Vocabulary;
use crate::data::encoded::dataset::{Log, Rows};
use crate::data::encoded::lookup::Notation;
use crate::data::encoded::table::{RowValues, TableEncoder};
use crate::data::fetch::inputs::listed;
use crate::data::read::dictionary::Strings;
use crate::data::read::load::load;
use crate::data::read::scan::{Scan, Wanted};
use crate::data::read::settings::{Expected, ReadSettings};
use crate::data::spec::DataSpec;
use crate::data::split::examples::Examples;

pub struct Users {
    pub names: Strings,
    /// Each one's number in the log, if it has them.
    pub numbers: Vec<Option<u32>>,
    /// Each one's row, of which the item's fields do not count. `None` for the log's own.
    pub rows: Option<Rows>,
}

impl Users {
    /// All of a log's, whose `names` these are.
    pub fn all(names: Strings) -> Self {
        Self { numbers: (0..names.len() as u32).map(Some).collect(), names, rows: None }
    }
}

impl Encoder {
    /// Those in the files of `data.path`. A column that the files lack is as in the user's latest row.
    pub fn read_users(&self, data: &DataSpec, log: &Log, known: Strings) -> Result<Users> {
        let Features::Table(columns) = &self.features else { bail!("the stored columns are damaged") };
        let user = &log.facts.user_column;
        let inputs = listed(data, Path::new(""))?;
        let mut scan = Scan::open(&inputs, data.into(), &Expected::names(&columns.header))?;
        if !scan.first_file().has_header && scan.columns().len() == 1 {
            let settings =
                ReadSettings { names: Some(vec![user.clone()]), header: Some(false), ..data.into() };
            scan = Scan::open(&inputs, settings, &Expected::default())?;
        }
        let is_absent = columns.fields.iter().map(|field| !scan.has(&field.column)).collect_vec();
        let fields = columns
            .fields
            .iter()
            .map(|field| (&field.column, matches!(field.transform, Transform::Categories { .. })));
        let wanted = [(user, true)].into_iter().chain(fields).unique_by(|(name, _)| *name);
        let wanted = wanted.map(|(name, is_category)| Wanted {
            name: name.clone(),
            is_optional: name != user,
            is_category,
        });
        let decimal = data.decimal.or(columns.decimal);
        let table = load(
            scan,
            &wanted.collect_vec(),
            &[columns.missing.clone(), missing_words(data)].concat(),
            decimal,
        )?;

        let numeric =
            columns.fields.iter().filter(|field| field.transform.reads_numbers()).map(|field| &field.column);
        let marks = table.decimal_marks(numeric, decimal)?;
        let encoder = TableEncoder::new(
            columns,
            &table,
            Notation { marks: &marks, date_format: data.date_format.as_deref() },
        )?;
        let examples = Examples::of((0..table.rows() as u32).collect());
        let given = Encoded::write(false, |stem| encoder.write(&examples, &RowValues::default(), stem))?;

        let (column, texts) = (&table.columns[user], table.columns[user].texts()?);
        let slots = column.per_row(&Vocabulary::Listed(known).slots(texts.iter(), false));
        let numbers = slots.into_iter().map(|slot| slot.checked_sub(1)).collect_vec();
        let pairs = (0..).zip(&numbers).map(|(row, &user)| [Some(row), user]).collect_vec();
        let names = column.codes.iter().map(|&value| texts.get(value)).collect();
        Ok(Users { names, numbers, rows: Some(Rows::merged([&given.rows, &log.users], &is_absent, &pairs)) })
    }
}
