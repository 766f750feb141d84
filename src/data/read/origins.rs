//! Pointing at a user's row and quoting its text, for messages.

use itertools::Itertools;

/// The file and line of each row, held as runs of rows on consecutive lines.
#[derive(Debug, Default)]
pub struct Origins {
    files: Vec<String>,
    runs: Vec<Run>,
    rows: usize,
}

#[derive(Debug)]
struct Run {
    first_row: usize,
    file: usize,
    first_line: u64,
}

impl Origins {
    pub fn begin_file(&mut self, name: String) {
        self.files.push(name);
    }

    pub fn push(&mut self, line: u64) {
        let file = self.files.len() - 1;
        let continues =
            |run: &Run| run.file == file && run.first_line + (self.rows - run.first_row) as u64 == line;
        if !self.runs.last().is_some_and(continues) {
            self.runs.push(Run { first_row: self.rows, file, first_line: line });
        }
        self.rows += 1;
    }

    /// `file:line`.
    pub fn of(&self, row: usize) -> String {
        let run = &self.runs[self.runs.partition_point(|run| run.first_row <= row) - 1];
        format!("{}:{}", self.files[run.file], run.first_line + (row - run.first_row) as u64)
    }
}

/// A user's text, short and printable enough for a message.
pub fn excerpt(text: &str) -> String {
    let start = text.chars().take(40).map(|letter| if letter.is_control() { ' ' } else { letter });
    start.chain(text.chars().nth(40).map(|_| '…')).collect()
}

/// The first few texts, each in backticks.
pub fn quoted_list(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut quoted = texts.into_iter().map(|text| format!("`{}`", excerpt(text.as_ref())));
    let shown = quoted.by_ref().take(8).join(", ");
    if quoted.next().is_some() { shown + ", …" } else { shown }
}
