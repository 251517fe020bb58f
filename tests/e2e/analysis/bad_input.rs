//! Traces that are foreign, damaged, newer, cut or slow to arrive.

use std::io::Write;

use itt_tests::paths::itt_inject;
use itt_tests::{Running, Scratch};

use super::record_game;

fn commands(trace: &str) -> [Vec<&str>; 5] {
    [
        vec!["report", trace],
        vec!["report", trace, "--html", "page.html"],
        vec!["diff", "out.pftrace", trace],
        vec!["convert", trace, "-o", "calls.csv"],
        vec!["open", trace],
    ]
}

#[test]
fn every_command_refuses_what_it_cannot_read() {
    let scratch = Scratch::new();
    record_game(&scratch, &[], &["none", "1"]);
    let whole = scratch.read("out.pftrace");
    let (mut damaged, mut newer) = (whole.clone(), whole.clone());
    damaged[whole.len() / 2..][..8].iter_mut().for_each(|byte| *byte ^= 0x55);
    // The version ends the header, whose length is its second byte.
    newer[usize::from(whole[1]) + 1] = 99;
    for (content, problem) in [
        (damaged, "damaged"),
        (newer, "version 99"),
        (b"{\"other\": 1}\n".into(), "not a trace"),
        (vec![], "empty"),
    ] {
        scratch.write("bad.pftrace", content);
        for command in commands("bad.pftrace") {
            scratch.tool(&command).assert_refused(125, &["bad.pftrace", problem]);
        }
    }
    assert_eq!(scratch.list(""), ["bad.pftrace", "game.toml", "out.pftrace"]);
}

#[test]
fn every_command_warns_once_of_a_cut() {
    let scratch = Scratch::new();
    record_game(&scratch, &[], &["none", "1"]);
    scratch.write("cut.pftrace", scratch.read("out.pftrace").split_last().unwrap().1);
    let tool = itt_inject();
    for command in commands("cut.pftrace") {
        let run = scratch.run(&[&["BROWSER=", "DISPLAY=", "WAYLAND_DISPLAY=", &tool], &command[..]].concat());
        assert_eq!(run.assert_success().stderr.matches("cut.pftrace is cut short").count(), 1, "{run}");
    }
}

#[test]
fn a_slow_step_shows_progress_on_a_terminal_only() {
    let scratch = Scratch::new();
    record_game(&scratch, &[], &["none", "1"]);
    scratch.run(&["mkfifo", "for-terminal", "for-file"]).assert_success();
    let tool = itt_inject();
    let open = |pipe| std::fs::File::create(scratch.path(pipe)).unwrap();
    let plain = Running::start(&mut scratch.command(&["TERM=xterm", &tool, "report", "for-file"]));
    let first_pipe = open("for-file");
    let on_terminal = format!("stty cols 80 rows 24; {tool} report for-terminal");
    let script =
        ["TERM=xterm", "script", "--quiet", "--flush", "--return", "--command", &on_terminal, "screen"];
    let shown = Running::start(&mut scratch.command(&script));
    let pipes = [first_pipe, open("for-terminal")];
    let screen = || String::from_utf8_lossy(&scratch.read("screen")).into_owned();
    itt_tests::wait_until("progress shows", || screen().contains("Receiving for-terminal"));
    for mut pipe in pipes {
        pipe.write_all(&scratch.read("out.pftrace")).unwrap();
    }
    shown.finish().assert_success().assert_lists(&["60 frames"]);
    plain.finish().assert_success().assert_silent().assert_lists(&["60 frames"]);
}
