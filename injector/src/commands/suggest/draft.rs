//! Writes the chosen functions as a rules file, with comments that say why.

use std::time::Duration;

use itt_analysis::printable;

use super::choice::{Calls, Choice, Frames, Hot};
use super::profile::{Function, Profile};

const MAX_LEFT_OUT: usize = 8;

pub fn write(program: &str, command: &str, profile: &Profile, choice: &Choice) -> String {
    let mut lines = vec![
        comment(&format!("Drafted by `itt-inject suggest` from {} samples of: {command}", profile.samples)),
        comment(
            "Shares are of the time that threads ran, callees included. Calls are estimated from samples.",
        ),
        format!("domain = {}", quoted(program)),
    ];
    lines.extend(choice.frames.iter().flat_map(frame_rule));
    for hot in &choice.tasks {
        lines.extend([String::new(), comment(&summary(hot)), "[[task]]".into()]);
        lines.extend(selector("function", hot.function));
    }
    let refused = choice.refused.iter().map(|(hot, reason)| (hot, format!(": {reason}")));
    lines.extend(left_out(
        "Left out, as too short to be worth a hook:",
        choice.too_short.iter().map(|hot| (hot, String::new())),
    ));
    lines.extend(left_out("Left out, as they cannot be hooked:", refused));
    lines.join("\n") + "\n"
}

fn frame_rule(&Frames { ref hot, driver, is_boundary }: &Frames) -> Vec<String> {
    let driver = driver.map_or("the program".into(), name);
    let meaning =
        if is_boundary { "A frame runs from one of its returns to the next" } else { "Each call is a frame" };
    let mut lines = vec![
        String::new(),
        comment(&summary(hot)),
        comment(&format!("{driver} calls it again and again. {meaning}.")),
        "[[frame]]".into(),
    ];
    lines.extend(selector(if is_boundary { "boundary" } else { "function" }, hot.function));
    if let (Calls::Counted { mean, .. }, false) = (hot.calls, is_boundary) {
        lines.push(format!("slow = \"{}\"  # twice the mean", duration(mean * 2)));
        lines.push(format!("fast = \"{}\"  # half the mean", duration(mean / 2)));
    }
    lines
}

fn selector(key: &str, function: Function) -> Vec<String> {
    let Function { code, start } = function;
    let module = format!("module = {}", quoted(&code.name));
    let label = format!("name = {}", quoted(&name(function).replace('{', "{{").replace('}', "}}")));
    let is_plain = |name: &str| name.chars().all(|letter| letter.is_alphanumeric() || "_:".contains(letter));
    match code.symbol(start) {
        Some(_) if is_plain(&name(function)) => vec![format!("{key} = {}", quoted(&name(function))), module],
        // Operators and generic instances would read as patterns.
        Some(symbol) => vec![format!("{key} = {}", quoted(symbol)), module, label],
        None => {
            let id: String =
                code.module.build_id().unwrap_or_default().iter().map(|byte| format!("{byte:02x}")).collect();
            vec![format!("offset = {:#x}", start.0), module, format!("build_id = \"{id}\""), label]
        }
    }
}

fn left_out<'a>(heading: &str, functions: impl Iterator<Item = (&'a Hot, String)>) -> Vec<String> {
    let line = |(hot, reason): (&Hot, _)| {
        comment(&format!("  {} ({:.0}%){reason}", name(hot.function), hot.share * 100.0))
    };
    let lines: Vec<_> = functions.take(MAX_LEFT_OUT).map(line).collect();
    if lines.is_empty() { lines } else { [vec![String::new(), comment(heading)], lines].concat() }
}

fn summary(hot: &Hot) -> String {
    let calls = match hot.calls {
        Calls::Counted { count: 1, mean } => format!("one call of {}", duration(mean)),
        Calls::Counted { count, mean } => format!("about {count} calls of {}", duration(mean)),
        Calls::AtLeast(count) => format!("{count} calls or more"),
        Calls::Brief | Calls::TooShort => "calls too brief for samples to count".into(),
    };
    format!("{} takes {:.0}% of the time, in {calls}.", name(hot.function), hot.share * 100.0)
}

fn name(function: Function) -> String {
    function.code.function_name(function.start)
}

/// To two figures, as rules spell it.
fn duration(nanoseconds: u64) -> String {
    let step = 10u64.pow(nanoseconds.max(10).ilog10() - 1);
    format!("{:?}", Duration::from_nanos((nanoseconds + step / 2) / step * step))
}

fn comment(text: &str) -> String {
    format!("# {}", printable(text))
}

/// JSON's strings are TOML's too, but for the one control character that JSON leaves bare.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f")
}
