//! `itt-inject report --html`, in headless Chromium. `page.cjs` does the clicking.

use std::fs::File;

use itt_tests::Scratch;
use itt_tests::paths::in_tests;
use itt_trace::*;

use super::record_game;

fn check_page(scratch: &Scratch, scenario: &str) {
    scratch
        .tool(&["report", "--html", "page.html"])
        .assert_success()
        .assert_prints("")
        .assert_says(&["page.html"]);
    let tools = scratch.run(&[&in_tests("tools/node-env")]).assert_success().text();
    let modules = format!("NODE_PATH={}/node_modules", tools.trim());
    scratch.run(&[&modules, "node", &in_tests("e2e/analysis/page.cjs"), scenario]).assert_success();
}

/// Frames of 1 ms that each hold one task, but the one numbered `slow` takes 90 ms. All text is `text`.
fn write_trace(scratch: &Scratch, text: &str, frames: u64, slow: u64) {
    let mut writer = Writer::new(File::create(scratch.path("out.pftrace")).unwrap(), Format::Perfetto);
    let (process, thread, label, ending) = (ProcessKey(0), ThreadKey(0), Label(0), Ending::Returned);
    writer.begin(&RunInfo { command: vec![text.into()], ..RunInfo::default() });
    writer.process(process, 1, text);
    writer.thread(thread, process, 1, text);
    writer.label(label, text, text);
    writer.key(Key(0), text);
    writer.histogram(label, &[(u64::MAX.into(), 2u64.into()), (1u64.into(), 4u64.into())]);
    writer.gap(&Gap::Refused { function: text.into(), module: text.into(), reason: text.into() });
    let mut start = Timestamp(0);
    for number in 0..frames {
        let (length, frame_type, args) = match number == slow {
            true => (90_000_000, FrameType::Slow, &[Arg::new(Key(0), Value::Text(text.as_bytes()))][..]),
            false => (1_000_000, FrameType::Fast, &[][..]),
        };
        let (end, placement, in_children) = (Timestamp(start.0 + length), Placement::Thread, Nanos(0));
        writer.task(&Task {
            thread,
            label,
            start,
            end,
            in_children,
            recursive: false,
            placement,
            ending,
            slow: false,
            args,
        });
        writer.frame(&Frame { thread, label, number, start, end, frame_type, ending, args });
        start = end;
    }
    writer.finish().unwrap();
}

#[test]
fn a_click_explains_a_frame_and_tables_sort() {
    let scratch = Scratch::new();
    record_game(&scratch, &["--sample"], &["sleep"]);
    check_page(&scratch, "game");
}

#[test]
fn text_from_the_program_stays_text() {
    let scratch = Scratch::new();
    write_trace(&scratch, "</script><!--<b id=planted>&amp;", 9, 4);
    check_page(&scratch, "markup");
}

#[test]
fn one_slow_frame_in_a_million_can_be_clicked() {
    let scratch = Scratch::new();
    write_trace(&scratch, "tick", 1_000_000, 750_000);
    check_page(&scratch, "million");
    assert!(scratch.read("page.html").len() < 10 << 20);
}
