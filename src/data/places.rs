//! Where each row came from, for messages.

/// The file and line of each row, held as runs of rows on consecutive lines.
#[derive(Debug, Default)]
pub struct Places {
    files: Vec<String>,
    /// The first row of a run, its file and its line.
    runs: Vec<(usize, usize, u64)>,
    rows: usize,
}

impl Places {
    pub fn begin_file(&mut self, name: String) {
        self.files.push(name);
    }

    pub fn push(&mut self, line: u64) {
        let file = self.files.len() - 1;
        let continues = |&(row, run_file, first): &(usize, usize, u64)| {
            run_file == file && first + (self.rows - row) as u64 == line
        };
        if !self.runs.last().is_some_and(continues) {
            self.runs.push((self.rows, file, line));
        }
        self.rows += 1;
    }

    /// `file:line`.
    pub fn of(&self, row: usize) -> String {
        let (first, file, line) = self.runs[self.runs.partition_point(|run| run.0 <= row) - 1];
        format!("{}:{}", self.files[file], line + (row - first) as u64)
    }
}
