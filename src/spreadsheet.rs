//! Users' text in CSV that a spreadsheet may open.

/// Keeps a spreadsheet from running the text as a formula. No two texts give the same cell.
pub fn quoted(text: &str) -> String {
    if needs_quote(text) { format!("'{text}") } else { text.to_owned() }
}

/// The text that [`quoted`] was given.
pub fn unquoted(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_quote(text)).unwrap_or(cell)
}

fn needs_quote(text: &str) -> bool {
    let bare = text.trim_start_matches('\'');
    bare.trim_start().starts_with(['=', '+', '-', '@']) && bare.parse::<f64>().is_err()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_formula_is_quoted_and_reads_back_and_a_negative_number_is_not() {
        let texts = ["=1+1", "'=1+1", "@x", "-0.5", "'tis"];
        assert_eq!(texts.map(quoted), ["'=1+1", "''=1+1", "'@x", "-0.5", "'tis"]);
        assert!(texts.iter().all(|text| unquoted(&quoted(text)) == *text));
    }
}
