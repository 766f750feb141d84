//! Results go to standard output, and all else to standard error.
//!
//! Under `REPRO_MESSAGES=json`, each line of standard error is an object with one key, for the Python package.

use std::io::Write;
use std::sync::LazyLock;

use serde_json::json;

use crate::report::terminal;
use crate::text::for_terminal;

/// Whether a program reads the messages.
pub fn are_json() -> bool {
    static ARE_JSON: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("REPRO_MESSAGES").is_some_and(|form| form == "json"));
    *ARE_JSON
}

/// Prints a result. A reader that has gone, such as `head`, is no reason to fail.
pub fn show(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", for_terminal(text.trim_end()));
}

/// Prints progress or a warning.
pub fn note(text: &str) {
    say("note", "", text);
}

/// Prints why the command fails.
pub fn fail(text: &str) {
    say("error", "error: ", text);
}

/// A message that only a program gets.
pub fn tell_program(key: &str, text: &str) {
    if are_json() {
        let _ = writeln!(std::io::stderr(), "{}", json!({ key: text }));
    }
}

fn say(key: &str, prefix: &str, text: &str) {
    let text = for_terminal(text.trim_end());
    if are_json() {
        return tell_program(key, &text);
    }
    let _ = writeln!(std::io::stderr(), "{}", terminal::wrapped(&format!("{prefix}{text}")));
}
