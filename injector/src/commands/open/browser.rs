//! The user's browser.

use std::env;
use std::io;
use std::process::{Child, Command, Stdio};

/// It is left running.
pub struct Browser(Child);

impl Browser {
    /// The first command in `BROWSER`, or the desktop's opener if there is a desktop.
    pub fn find() -> Option<String> {
        let variable = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
        let chosen = variable("BROWSER").and_then(|commands| commands.split(':').next().map(String::from));
        chosen.or_else(|| variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).map(|_| "xdg-open".into()))
    }

    /// The link replaces `%s` in the command, or else follows it.
    pub fn start(command: &str, link: &str) -> io::Result<Browser> {
        let last = (!command.contains("%s")).then_some("%s");
        let mut words = command.split_whitespace().chain(last).map(|word| word.replace("%s", link));
        let mut command = Command::new(words.next().unwrap_or_default());
        command
            .args(words)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(Browser)
    }

    /// Many end at once, having told a running browser about the link.
    pub fn has_failed(&mut self) -> bool {
        matches!(self.0.try_wait(), Ok(Some(status)) if !status.success())
    }
}
