//! Results go to standard output, and all else to standard error.

use std::io::Write;

use crate::report::terminal;
use crate::text::for_terminal;

/// Prints a result. A reader that has gone, such as `head`, is no reason to fail.
pub fn show(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", for_terminal(text.trim_end()));
}

/// Prints progress or a warning.
pub fn note(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", terminal::wrapped(&for_terminal(text.trim_end())));
}
