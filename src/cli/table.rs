//! The arguments that name a table and its label.

use std::path::Path;

use clap::Args;
use serde_json::{Value, json};

use crate::data::known;

/// For each training row of a log.
const NEGATIVES: u32 = 16;

#[derive(Args, Debug)]
pub struct TableArguments {
    /// A table or libFM file, a folder of parts, a pattern in quotes, or a known data set
    pub data: String,
    /// The column to predict: its name, or its number from 1
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// In a log of positive rows, the column of users. The task is then to rank items for them
    #[arg(long, value_name = "COLUMN", requires = "item", conflicts_with = "label")]
    user: Option<String>,
    /// The column of items to rank
    #[arg(long, value_name = "COLUMN", requires = "user")]
    item: Option<String>,
    /// The column of times. Each user's last row then tests, and the one before it validates
    #[arg(long, value_name = "COLUMN", requires = "user", conflicts_with = "test")]
    timestamp: Option<String>,
    /// The test rows; DATA is then for training [default: a tenth of DATA]
    #[arg(long, value_name = "FILE")]
    test: Option<String>,
    /// The validation rows [default: a tenth of DATA]
    #[arg(long, value_name = "FILE", requires = "test")]
    valid: Option<String>,
}

impl TableArguments {
    /// The `[data]` table that these arguments stand for.
    pub fn to_table(&self) -> Value {
        let mut table = match &self.test {
            None if known::find(&self.data).is_ok() && !Path::new(&self.data).is_file() => {
                json!({ "name": self.data })
            }
            None => json!({ "path": self.data }),
            Some(_) => json!({ "train": self.data }),
        };
        for (key, path) in [("valid", &self.valid), ("test", &self.test)] {
            if let Some(path) = path {
                table[key] = path.as_str().into();
            }
        }
        if let Some(label) = &self.label {
            table["label"] = label.as_str().into();
        }
        if let (Some(user), Some(item)) = (&self.user, &self.item) {
            table["negatives"] =
                json!({ "user": user, "item": item, "count": NEGATIVES, "candidates": "all" });
        }
        if let Some(time) = &self.timestamp {
            table["split_last"] = time.as_str().into();
        }
        table
    }
}
