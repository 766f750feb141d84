//! Whoever follows a command's work.

use std::sync::atomic::AtomicBool;

use anyhow::Result;

use crate::sweep::Event;
use crate::train::Metric;

pub trait Observer: Sync {
    /// A remark or a warning for the user.
    fn note(&self, text: &str);

    /// What takes the events of one sweep, whose trials are judged by `monitor`.
    fn follow(&self, monitor: Metric) -> Box<dyn FnMut(Event)>;

    /// Once this is set, running trials save their checkpoints, and the sweep ends.
    fn stop_flag(&self) -> Result<&AtomicBool>;
}
