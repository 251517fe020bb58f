//! What the tool says. It speaks on stderr, and a closed pipe does not stop it.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use itt_analysis::printable;
use itt_rules::Diagnostics;

pub fn say(text: impl Display) {
    let _ = io::stderr().write_all(format!("itt-inject: {}\n", printable(&text.to_string())).as_bytes());
}

pub fn warn(text: impl Display) {
    say(format_args!("warning: {text}"));
}

/// For text that is safe for a terminal already.
pub fn block(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", text.to_string().trim_end());
}

pub fn error(error: &anyhow::Error) {
    match error.downcast_ref::<Diagnostics>() {
        Some(mistakes) => {
            block(mistakes.render(io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()))
        }
        None => say(format_args!("error: {error:#}")),
    }
}

/// Prints a command's result on stdout, whose reader may have seen enough.
pub fn print(text: impl Display) -> io::Result<()> {
    match writeln!(io::stdout(), "{}", text.to_string().trim_end()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}
