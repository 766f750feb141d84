//! Reports of made-up runs, whose right answers are known by construction.

mod declarations;
mod false_alarms;
mod files;
mod fixture;
mod statistics;
mod verdicts;
