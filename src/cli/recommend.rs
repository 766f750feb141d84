//! `repro recommend`.

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use clap::Args;
use polars::prelude::{NamedFrom, Series};

use super::messages::note;
use super::output::Output;
use super::rows::RowArguments;
use super::trained::ModelArguments;
use crate::data::{LogNames, Request, Users};
use crate::models::Registry;
use crate::spreadsheet::quoted;
use crate::text::{counted, plain};
use crate::workflow::Need;

/// List the best items for each user, among those that they have not had
///
/// Writes the user, the item, its `rank` from 1, and the `prediction`.
#[derive(Args, Debug)]
#[command(after_help = "Examples:\n  repro recommend results/views --top 5 --output lists.csv\n  \
                        repro recommend results/views --users users.csv")]
pub struct RecommendArguments {
    #[command(flatten)]
    model: ModelArguments,
    /// How many items each user gets
    #[arg(long, value_name = "K", default_value = "10")]
    top: NonZeroUsize,
    /// A table with the user's column, and any of the context's; - is standard input [default: every user of the log]
    #[arg(long, value_name = "FILE")]
    users: Option<String>,
    /// Say how that file is written, as in data.encoding=latin1
    #[arg(long, value_name = "KEY=VALUE", requires = "users")]
    set: Vec<String>,
    #[command(flatten)]
    output: Output,
}

pub fn execute(registry: &Registry, arguments: &RecommendArguments) -> Result<()> {
    let Some(data) = arguments.users.clone() else { return recommend(registry, arguments, None) };
    let rows = RowArguments { data, set: arguments.set.clone() };
    rows.with_request(|request| recommend(registry, arguments, Some((&rows, request))))
}

fn recommend(
    registry: &Registry,
    arguments: &RecommendArguments,
    given: Option<(&RowArguments, &Request)>,
) -> Result<()> {
    let results = arguments.model.results()?;
    ensure!(
        results.run.schema.is_ranking(),
        "{} is no ranking task; train one with `repro compare LOG --user COLUMN --item COLUMN`",
        results.folder.root().display()
    );
    let inputs = given.map(|(rows, request)| rows.files(request)).transpose()?;
    arguments.output.check(&inputs.unwrap_or_default(), &results)?;
    let model = arguments.model.choose(&results, Need::Scores)?;
    let dataset = model.datasets()[0];
    let (log, LogNames { users, items }) = results.log(dataset)?;
    let blend = model.blend(registry, dataset)?;
    let users = match given {
        Some((_, request)) => results.encoder(dataset)?.read_users(&request.data, &log, users)?,
        None => Users::all(users),
    };

    let recommender = blend.recommender(&log);
    let mut unknown = (0..).zip(&users.numbers).filter(|(_, user)| recommender.is_unknown(**user));
    if let Some((first, _)) = unknown.next() {
        note(&plain(&format!(
            "Unknown to the model: {} of {}, such as `{}`. They get the most popular items, and `prediction` is the \
             share of users who have had the item.",
            1 + unknown.count(),
            counted(users.numbers.len(), "user"),
            users.names.get(first)
        )));
    }
    let header = [&log.facts.user_column, &log.facts.item_column, "rank", "prediction"];
    let lists = users.names.iter().zip(recommender.lists(&users, arguments.top.get()));
    let items = &items;
    let rows = lists.flat_map(|(user, list)| {
        (1i32..).zip(list).map(move |(rank, own)| (user, items.get(own.item), rank, own.prediction))
    });
    if arguments.output.is_parquet() {
        let (users, items, ranks, predictions): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = rows.collect();
        let [user, item, rank, prediction] = header.map(Into::into);
        return arguments.output.write_columns(vec![
            Series::new(user, users),
            Series::new(item, items),
            Series::new(rank, ranks),
            Series::new(prediction, predictions),
        ]);
    }
    arguments.output.write_csv(|csv| {
        csv.write_record(header.map(quoted))?;
        for (user, item, rank, prediction) in rows {
            csv.serialize((quoted(user), quoted(item), rank, prediction))?;
        }
        Ok(())
    })
}
