//! The terminal, as the observer of a command's work.

use std::sync::atomic::AtomicBool;

use anyhow::Result;

use super::progress::Progress;
use super::{messages, signals};
use crate::sweep::Event;
use crate::train::Metric;
use crate::workflow::Observer;

pub struct Console;

impl Observer for Console {
    fn note(&self, text: &str) {
        messages::note(text);
    }

    fn follow(&self, monitor: Metric) -> Box<dyn FnMut(Event)> {
        let mut progress = Progress::new(monitor);
        Box::new(move |event| progress.take(event))
    }

    fn stop_flag(&self) -> Result<&AtomicBool> {
        signals::watch()
    }
}
