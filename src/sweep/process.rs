//! A worker process, as its sweep sees it.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::Sender;
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::messages::{Order, Reply, send};

/// A seat's number with its worker's reply, or with `None` when the worker has died.
pub type Mail = (usize, Option<Reply>);

/// The process is killed when this is dropped.
pub struct Process {
    child: Child,
    errors: Option<JoinHandle<String>>,
}

impl Process {
    /// Starts this same program as a worker, so that it knows the same model kinds.
    pub fn start(seat: usize, mail: Sender<Mail>) -> Result<Self> {
        // On Linux this still names the running program after a new build has replaced its file.
        let program =
            if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut command = Command::new(program);
        command
            .arg0("repro")
            .arg("worker")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot start a worker process")?;
        let (replies, mut errors) =
            child.stdout.take().zip(child.stderr.take()).context("the worker has no pipes")?;
        std::thread::spawn(move || {
            for line in BufReader::new(replies).split(b'\n').map_while(Result::ok) {
                let _ = serde_json::from_slice(&line).map(|reply| mail.send((seat, Some(reply))));
            }
            let _ = mail.send((seat, None));
        });
        let errors = std::thread::spawn(move || {
            let mut bytes = Vec::new();
            let _ = errors.read_to_end(&mut bytes);
            String::from_utf8_lossy(&bytes).into_owned()
        });
        Ok(Self { child, errors: Some(errors) })
    }

    pub fn order(&mut self, order: &Order) {
        if let Some(input) = &mut self.child.stdin {
            send(input, order);
        }
    }

    /// Why it died; `None` if it was asked to, by Ctrl-C or a cluster's scheduler.
    pub fn cause_of_death(mut self) -> Option<String> {
        let status = self.child.wait().ok()?;
        let errors = self.errors.take().and_then(|errors| errors.join().ok()).unwrap_or_default();
        let said: String = errors
            .lines()
            .filter(|line| !line.trim().is_empty())
            .take(2)
            .join(" ")
            .chars()
            .take(400)
            .collect();
        match status.signal() {
            Some(libc::SIGINT | libc::SIGTERM | libc::SIGHUP) => None,
            Some(libc::SIGKILL) => Some(
                "its process was killed, most likely for lack of memory; lower --jobs or the model's size"
                    .into(),
            ),
            _ if said.is_empty() => Some(format!("its process ended with {status}")),
            _ => Some(format!("its process ended with {status}: {said}")),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
