//! What can be wrong in `[data]` and `[columns]` before any data is read.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::fetch::known;
use super::spec::{ColumnSpec, DataSpec, Name, Request, Scheme};

/// The most slots that a hashed column may have.
const MOST_SLOTS: u32 = 1 << 30;
const MOST_FOLDS: u32 = 100;
const MOST_CANDIDATES: u32 = 10_000;
const MOST_STATISTICS: usize = 1000;

/// Each is a key's path from the file's root, and a message.
#[derive(Default)]
struct Mistakes(Vec<(Vec<String>, String)>);

impl Mistakes {
    /// `key` is dotted.
    fn when(&mut self, wrong: bool, key: &str, message: impl Into<String>) {
        if wrong {
            self.0.push((key.split('.').map(str::to_owned).collect(), message.into()));
        }
    }
}

impl Request {
    pub(super) fn check(&self) -> Result<()> {
        let mistakes = self.data.mistakes(&self.columns);
        let lines = mistakes.iter().map(|(key, message)| format!("{}: {message}", key.join("."))).join("\n");
        ensure!(mistakes.is_empty(), "{lines}");
        Ok(())
    }
}

impl DataSpec {
    /// The mistakes that the keys' types don't show: each key's path from the file's root, and a message.
    pub fn mistakes(&self, columns: &ColumnSpec) -> Vec<(Vec<String>, String)> {
        let mut found = Mistakes::default();
        self.check_source(columns, &mut found);
        self.check_split(&mut found);
        self.check_reading(&mut found);
        self.check_label(&mut found);
        self.check_ranking(columns, &mut found);
        columns.check(&mut found);
        found.0
    }

    /// The first key that is set and that only a table has a use for.
    pub(super) fn table_key(&self, columns: &ColumnSpec) -> Option<&'static str> {
        let keys = [
            ("data.label", self.label.is_some()),
            ("data.positive", self.positive.is_some()),
            ("data.skip_unlabelled", self.skip_unlabelled),
            ("data.split_time", self.split_time.is_some()),
            ("data.split_group", self.split_group.is_some()),
            ("data.split_last", self.split_last.is_some()),
            ("data.separator", self.separator.is_some()),
            ("data.header", self.header.is_some()),
            ("data.names", self.names.is_some()),
            ("data.decimal", self.decimal.is_some()),
            ("data.date_format", self.date_format.is_some()),
            ("data.missing", !self.missing.is_empty()),
            ("data.join", !self.join.is_empty()),
            ("data.negatives", self.negatives.is_some()),
            ("columns", ColumnSpec { statistics: Vec::new(), ..columns.clone() } != ColumnSpec::default()),
        ];
        keys.into_iter().find_map(|(key, is_set)| is_set.then_some(key))
    }

    fn check_source(&self, columns: &ColumnSpec, found: &mut Mistakes) {
        let has_splits = self.train.is_some() || self.valid.is_some() || self.test.is_some();
        let sources = [self.name.is_some(), self.path.is_some(), has_splits].into_iter().filter(|&set| set);
        match sources.count() {
            1 if has_splits => {
                found.when(self.train.is_none(), "data", "`train` is missing");
                let remedy = "`test` is missing; give `train` and `test`, or one `path` to be split";
                found.when(self.test.is_none(), "data", remedy);
            }
            1 => {}
            _ => found.when(true, "data", "give just one of `name`, `path`, or `train` and `test`"),
        }
        if let Some(name) = &self.name {
            if let Err(error) = known::find(name) {
                found.when(true, "data.name", error.to_string());
            } else if let Some(key) = self.table_key(columns).filter(|_| !self.is_unsplit()) {
                found.when(true, key, format!("this is for tables, and `{name}` is libFM text"));
            }
        }
    }

    fn check_split(&self, found: &mut Mistakes) {
        let is_share = |share: f64| share > 0.0 && share < 1.0;
        if let Some(shares) = &self.split {
            found.when(!self.is_unsplit(), "data.split", "only the rows of `path` are split");
            let is_whole = (shares.iter().sum::<f64>() - 1.0).abs() < 1e-6;
            found.when(
                shares.len() != 3 || !shares.iter().copied().all(is_share) || !is_whole,
                "data.split",
                "give three shares above 0 that add up to 1, as in [0.8, 0.1, 0.1]",
            );
        }
        let carves = self.train.is_some() && self.valid.is_none();
        if let Some(share) = self.valid_share {
            found.when(!carves, "data.valid_share", "this is for `train` and `test` with no `valid`");
            found.when(!is_share(share), "data.valid_share", "must lie between 0 and 1");
        }
        let is_given = !carves && !self.is_unsplit();
        for (key, column) in [("data.split_time", &self.split_time), ("data.split_group", &self.split_group)]
        {
            found.when(is_given && column.is_some(), key, "all three splits are given, so no rows are split");
        }
        let both = self.split_time.is_some() && self.split_group.is_some();
        found.when(both, "data.split_group", "split by time or by group, not by both");
        if let Some(folds) = self.folds {
            found.when(
                !(2..=MOST_FOLDS).contains(&folds),
                "data.folds",
                format!("must be from 2 to {MOST_FOLDS}"),
            );
            let message = "folds would train on the future; leave out `folds` or `split_time`";
            found.when(self.split_time.is_some(), "data.folds", message);
            found.when(self.valid_share.is_some(), "data.valid_share", "with `folds`, a fold validates");
        }
    }

    fn check_ranking(&self, columns: &ColumnSpec, found: &mut Mistakes) {
        if self.split_last.is_some() {
            let key = "data.split_last";
            found.when(
                self.negatives.is_none(),
                key,
                "name the user and the item: negatives = { user = \"user\", item = \"item\" }",
            );
            found.when(!self.is_unsplit(), key, "only the rows of `path` are split");
            let has_other = self.split.is_some() || self.split_time.is_some() || self.split_group.is_some();
            found.when(has_other, key, "leave out `split`, `split_time` and `split_group`");
        }
        let Some(negatives) = self.negatives.as_ref().filter(|_| self.is_ranking()) else { return };
        let is_unfit = self.sampled_candidates().is_some_and(|count| !(1..=MOST_CANDIDATES).contains(&count));
        found.when(
            is_unfit,
            "data.negatives.candidates",
            format!("must be \"all\", or from 1 to {MOST_CANDIDATES}"),
        );
        found.when(
            negatives.user == negatives.item,
            "data.negatives.item",
            "the user and the item must be two columns",
        );
        let unfit = [
            (
                negatives.scheme != Scheme::WithinSplit,
                "data.negatives.scheme",
                "it samples once, before the split",
            ),
            (self.folds.is_some(), "data.folds", "use one split, and several seeds"),
            (
                !columns.statistics.is_empty(),
                "columns.statistics",
                "negatives are drawn afresh, so there are no fixed labels to count",
            ),
            (columns.group.is_some(), "columns.group", "its metrics are by user already"),
            (
                columns.ignore.contains(&negatives.item),
                "columns.ignore",
                "the item must be a feature; a model can do `without` it",
            ),
        ];
        for (is_set, key, cause) in unfit {
            found.when(is_set, key, format!("this does not suit a ranking task: {cause}"));
        }
    }

    fn check_reading(&self, found: &mut Mistakes) {
        let sides = self.join.iter().enumerate();
        let sides = sides.map(|(at, side)| (format!("data.join.{at}"), &side.encoding, &side.separator));
        for (table, encoding, separator) in
            sides.chain([("data".to_owned(), &self.encoding, &self.separator)])
        {
            let is_unknown = |label: &String| encoding_rs::Encoding::for_label(label.as_bytes()).is_none();
            let message = "unknown encoding; common ones are \"utf-8\", \"windows-1252\" and \"gbk\"";
            found.when(encoding.as_ref().is_some_and(is_unknown), &format!("{table}.encoding"), message);
            let is_unfit = |text: &String| text.is_empty() || text.contains(['"', '\n', '\r']);
            let message = "must not be empty, a quote or a line break";
            found.when(separator.as_ref().is_some_and(is_unfit), &format!("{table}.separator"), message);
        }
        if let Some(pattern) = &self.date_format {
            let is_wrong = chrono::format::StrftimeItems::new(pattern).parse().is_err();
            found.when(is_wrong, "data.date_format", "not a strftime pattern, such as \"%d/%m/%Y %H:%M\"");
        }
        let Some(fields) = &self.fields else { return };
        found.when(fields.is_empty(), "data.fields", "give each field's first and last index");
        for (name, [first, last]) in fields {
            found.when(first > last, "data.fields", format!("`{name}` ends before it begins"));
        }
        for ((one, [_, last]), (other, [first, _])) in
            fields.iter().sorted_by_key(|field| field.1).tuple_windows()
        {
            let message = format!("`{one}` and `{other}` overlap; a range includes its last index");
            found.when(first <= last, "data.fields", message);
        }
    }

    fn check_label(&self, found: &mut Mistakes) {
        let is_cut = self.positive.is_some() || self.threshold.is_some();
        let both = self.positive.is_some() && self.threshold.is_some();
        found.when(both, "data.threshold", "give `positive` or `threshold`, not both");
        let Some(negatives) = &self.negatives else { return };
        found.when(!(1..=1000).contains(&negatives.count), "data.negatives.count", "must be from 1 to 1000");
        found.when(
            self.label.is_some() || is_cut,
            "data.negatives",
            "every row of the log is a positive one, so leave out `label`, `positive` and `threshold`",
        );
        found.when(
            negatives.scheme == Scheme::NfmPaper
                && (!self.is_unsplit() || self.split_time.is_some() || self.split_group.is_some()),
            "data.negatives.scheme",
            "`nfm_paper` splits at random after sampling, so it takes `path` and no other kind of split",
        );
    }
}

impl ColumnSpec {
    fn check(&self, found: &mut Mistakes) {
        let multi: Vec<Name> = self.multi.keys().cloned().collect();
        let lists = [
            ("categorical", &self.categorical),
            ("numeric", &self.numeric),
            ("log", &self.log),
            ("quantile", &self.quantile),
            ("log_squared", &self.log_squared),
            ("timestamp", &self.timestamp),
            ("multi", &multi),
            ("ignore", &self.ignore),
        ];
        let mut listed: HashMap<&Name, Vec<&str>> = HashMap::new();
        for (key, names) in lists {
            for name in names {
                let earlier = listed.entry(name).or_default();
                if let Some(other) = earlier.iter().find(|other| !can_go_together(key, other)) {
                    found.when(
                        true,
                        &format!("columns.{key}"),
                        format!("`{name}` is already under `{other}`"),
                    );
                }
                earlier.push(key);
            }
        }
        self.check_statistics(found);
        for (name, separator) in &self.multi {
            found.when(separator.is_empty(), "columns.multi", format!("the separator of `{name}` is empty"));
        }
        for (name, &slots) in &self.hashed {
            let message = format!("`{name}` must have from 1 to {MOST_SLOTS} slots");
            found.when(!(1..=MOST_SLOTS).contains(&slots), "columns.hashed", message);
        }
        for name in self.shared.iter().flatten().duplicates() {
            found.when(true, "columns.shared", format!("`{name}` is listed twice"));
        }
        found.when(self.min_count == Some(0), "columns.min_count", "must be 1 or more");
        let is_unfit = self.buckets.is_some_and(|buckets| !(2..=10_000).contains(&buckets));
        found.when(is_unfit, "columns.buckets", "must be from 2 to 10000");
        found.when(
            self.embedded.as_ref().is_some_and(Vec::is_empty),
            "columns.embedded",
            "must not be empty",
        );
    }

    fn check_statistics(&self, found: &mut Mistakes) {
        let key = "columns.statistics";
        found.when(self.statistics.len() > MOST_STATISTICS, key, format!("the limit is {MOST_STATISTICS}"));
        let sorted =
            self.statistics.iter().map(|own| own.columns().iter().map(|name| &name.0).sorted().collect_vec());
        for names in sorted.clone() {
            found.when(
                names.is_empty() || !names.iter().all_unique(),
                key,
                "list one or more different columns",
            );
        }
        for names in sorted.duplicates() {
            found.when(true, key, format!("`{}` is listed twice", names.iter().join("+")));
        }
    }
}

/// A column may be a category, a scaled number and a bucketed number at once.
fn can_go_together(one: &str, other: &str) -> bool {
    let uses: [&[&str]; 3] = [&["categorical"], &["numeric", "log"], &["quantile", "log_squared"]];
    let use_of = |key: &str| uses.iter().position(|keys| keys.contains(&key));
    use_of(one).zip(use_of(other)).is_some_and(|(one, other)| one != other)
}
