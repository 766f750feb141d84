//! Helping with a misspelt name.

use itertools::Itertools;

/// The remedy for a name that is not among `valid`: the nearest one, or else all of them.
pub fn suggestion<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let valid = valid.into_iter().collect_vec();
    let name = name.to_lowercase();
    let alike = valid.iter().filter(|candidate| means_the_same(&name, &candidate.to_lowercase()));
    match alike.min_by_key(|candidate| strsim::damerau_levenshtein(&name, &candidate.to_lowercase())) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if valid.is_empty() => "there is none to choose from".to_owned(),
        None => format!("the valid names are {}", valid.join(", ")),
    }
}

fn words(name: &str) -> Vec<&str> {
    name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

/// Whether each word of the name is one of the candidate's. A word of its own makes it another thing.
fn means_the_same(name: &str, candidate: &str) -> bool {
    let (own, known) = (words(name), words(candidate));
    let is_known = |word: &&str| known.iter().any(|other| is_same_word(word, other));
    let is_whole = own.len() == known.len() || name.len() > 3;
    (!own.is_empty() && own.iter().all(is_known) && is_whole)
        || strsim::damerau_levenshtein(&own.concat(), &known.concat()) <= 1
}

/// With a slip for every four letters, or cut short as in `embed` and `embedding`.
fn is_same_word(word: &str, other: &str) -> bool {
    let shorter = word.len().min(other.len());
    let is_cut = shorter >= 3 && (word.starts_with(other) || other.starts_with(word));
    is_cut || strsim::damerau_levenshtein(word, other) <= (shorter / 4).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_gets_a_suggestion_and_another_thing_gets_the_list() {
        let valid = ["test", "test_auc", "test_rmse", "valid_mae", "learning_rate", "embedding_size"];
        let slips = [
            ("tset_auc", "test_auc"),
            ("test_mse", "test_rmse"),
            ("rate", "learning_rate"),
            ("EmbeddingSize", "embedding_size"),
        ];
        for (name, meant) in slips {
            assert_eq!(suggestion(name, valid), format!("did you mean `{meant}`?"));
        }
        for name in ["test_ndcg@10", "valid_mrr", "test_f1", "learning_decay"] {
            assert!(suggestion(name, valid).starts_with("the valid names are"), "{name}");
        }
    }
}
