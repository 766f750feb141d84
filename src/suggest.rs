//! Helping with a misspelt name.

/// The remedy for a name that is not among `valid`: the nearest one, or else all of them.
pub fn suggestion<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let valid: Vec<&str> = valid.into_iter().collect();
    let name = name.to_lowercase();
    let likeness = |candidate: &str| {
        let floor = if name.len() > 3 && candidate.ends_with(&name) { 0.9 } else { 0.0 };
        strsim::jaro_winkler(&name, &candidate.to_lowercase()).max(floor)
    };
    match valid.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) > 0.8 => format!("did you mean `{nearest}`?"),
        Some(_) => format!("the valid names are {}", valid.join(", ")),
        None => "there is none to choose from".to_owned(),
    }
}
