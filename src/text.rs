//! Numbers as text, and users' text made safe for each output.

/// Replaces control characters, which break lines in a table, move a terminal's cursor, and are illegal in XML.
pub fn plain(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}

/// Spells out the control characters that a terminal would obey, such as an escape. Lines stay lines.
pub fn for_terminal(text: &str) -> String {
    let mut shown = String::new();
    for letter in text.chars() {
        match letter.is_control() && !matches!(letter, '\n' | '\t') {
            true => shown.extend(letter.escape_default()),
            false => shown.push(letter),
        }
    }
    shown
}

pub fn for_markdown(text: &str) -> String {
    let chars: Vec<char> = plain(text).chars().collect();
    let is_word = |at: usize| chars.get(at).is_some_and(|c| c.is_alphanumeric());
    let mut out = String::new();
    for (at, &c) in chars.iter().enumerate() {
        match c {
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '&' => out.push_str("&amp;"),
            // Within a word an underscore is not emphasis.
            '_' if at > 0 && is_word(at - 1) && is_word(at + 1) => out.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' => out.extend(['\\', c]),
            '-' | '+' | '=' if at == 0 && !is_word(1) => out.extend(['\\', c]),
            _ => out.push(c),
        }
    }
    out
}

pub fn capitalised(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// A setting's key as a heading: `hidden_dropout` is "Hidden dropout".
pub fn in_words(key: &str) -> String {
    capitalised(&key.replace('_', " ").replace("l2", "L2"))
}

/// As in "1 trial" and "3 trials".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as u64), if count == 1 { "" } else { "s" })
}

/// As in 1,383,175.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// As in "a, b and c".
pub fn listed(items: impl Iterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// The decimal places that show `digits` significant digits of `value`.
pub fn places(value: f64, digits: i32) -> usize {
    let magnitude = if value == 0.0 { 0 } else { value.abs().log10().floor() as i32 };
    (digits - 1 - magnitude).clamp(0, 12) as usize
}

/// A number to `places` decimal places; a huge one, from a trial that almost diverged, with an exponent.
pub fn fixed(value: f64, places: usize) -> String {
    match value.abs() {
        1e12.. => format!("{value:.2e}"),
        1e3.. if places == 0 && value > 0.0 => grouped(value.round() as u64),
        _ => format!("{value:.places$}"),
    }
}

/// A number in few characters: 0.05, 1e-5, 256, 1.5M.
pub fn short(value: f64) -> String {
    // Four digits are enough to read, and drop the error of binary fractions.
    let rounded = |value: f64| format!("{value:.3e}").parse().unwrap_or(value);
    match value.abs() {
        0.0 => "0".to_owned(),
        ..1e-3 | 1e9.. => format!("{:e}", rounded(value)),
        1e6.. => format!("{}M", rounded(value / 1e6)),
        1e4.. => format!("{}k", rounded(value / 1e3)),
        _ => rounded(value).to_string(),
    }
}

pub fn p_value(p: f64) -> String {
    if p < 0.001 { "p < 0.001".to_owned() } else { format!("p = {p:.3}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_short_and_exact_enough() {
        let shown = [0.0, 0.1 + 0.2, 1e-5, 2.5e-4, 256.0, 20_000.0, 1.5e6, -0.05].map(short);
        assert_eq!(shown, ["0", "0.3", "1e-5", "2.5e-4", "256", "20k", "1.5M", "-0.05"]);
        assert_eq!(fixed(1_383_175.0, 0), "1,383,175");
        assert_eq!(fixed(0.005581, places(0.005581, 4)), "0.005581");
    }

    #[test]
    fn markdown_keeps_markup_as_text() {
        assert_eq!(for_markdown("<b>_a_ b_c|[d](e)\n"), r"&lt;b&gt;\_a\_ b_c\|\[d\](e) ");
    }
}
