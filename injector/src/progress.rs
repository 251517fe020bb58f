//! Progress bars. One appears only on a terminal, once its step has taken a second, and leaves no trace.

use std::fmt::Display;
use std::io::{self, IsTerminal, Read};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{RecvTimeoutError, Sender};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use itt_analysis::printable;

const DELAY: Duration = Duration::from_secs(1);
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

/// The step lasts until this is dropped.
pub struct Progress {
    bar: ProgressBar,
    /// The thread draws until the sender is gone.
    painter: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    pub fn of_bytes(action: impl Display, length: u64) -> Progress {
        Progress::start(action, Some(length), "{bar:30} {percent:>3}%  {eta} left  {wide_msg}")
    }

    /// For a step whose length is not known.
    pub fn without_end(action: impl Display) -> Progress {
        Progress::start(action, None, "{spinner} {elapsed}  {wide_msg}")
    }

    fn start(action: impl Display, length: Option<u64>, template: &str) -> Progress {
        let bar = ProgressBar::with_draw_target(length, ProgressDrawTarget::hidden())
            .with_style(ProgressStyle::with_template(template).expect("a valid template"))
            .with_message(printable(&action.to_string()).to_string());
        let painter = io::stderr().is_terminal().then(|| paint(bar.clone()).ok()).flatten();
        Progress { bar, painter }
    }

    /// What is read from the result advances the bar.
    pub fn counting<R: Read>(&self, input: R) -> impl Read + use<R> {
        self.bar.wrap_read(input)
    }
}

fn paint(bar: ProgressBar) -> io::Result<(Sender<()>, JoinHandle<()>)> {
    let (running, ended) = crossbeam_channel::bounded(0);
    let thread = std::thread::Builder::new().spawn(move || {
        let goes_on_after = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
        if goes_on_after(DELAY) {
            bar.set_draw_target(ProgressDrawTarget::stderr());
            while goes_on_after(REDRAW_INTERVAL) {
                bar.tick();
            }
            bar.finish_and_clear();
        }
    })?;
    Ok((running, thread))
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((running, thread)) = self.painter.take() {
            drop(running);
            let _ = thread.join();
        }
    }
}
