//! What the samples show.

use itt_tests::scratch::TRACE_FILE;
use itt_tests::{Program, Running, Scratch, build};
use rustix::process::Signal;
use serde_json::json;

use super::METHODS;
use super::profile::Profile;
use crate::attach::target::Target;

const STALLS: &str = "sampling/stalls.c";
/// The processor time that each of its computing stalls takes.
const BURNT_NANOS: u64 = 80_000_000;
const WITH_FRAMES: [&str; 3] = ["--sample", "--frame", "frame"];

#[track_caller]
fn assert_shows_the_stalls(profile: &Profile) {
    let stalls = ["main frame compute", "main frame doze (blocked)", "main frame on_signal"];
    assert_eq!(profile.frames.len(), stalls.len());
    for (&(start, end), path) in profile.frames.iter().zip(stalls) {
        let inside = profile.at(path).into_iter().filter(|sample| (start..=end).contains(&sample.time));
        let (weight, duration) = (inside.map(|sample| sample.weight).sum::<u64>(), end.since(start).0);
        // On a busy machine a frame also waits for a core, and is not sampled then.
        let least = if path.ends_with("(blocked)") { duration } else { duration.min(BURNT_NANOS) } / 4;
        assert!((least..duration * 2).contains(&weight), "{path} has {weight} of {duration} ns");
    }
    let [main, worker, child] = [stalls[0], "work", "main be_child"].map(|path| profile.thread_at(path));
    assert_eq!(*worker, (main.0, "worker".into()));
    assert!(child.0 != main.0 && child.1 == main.1 && !main.1.is_empty(), "{:?}", profile.threads);
    assert_eq!(profile.threads.len(), 3);
}

#[test]
fn stalls_lie_in_their_frames_whether_they_compute_or_sleep() {
    for (method, flags) in METHODS.into_iter().zip(["-static", "-O0"]) {
        let program = Program::new(STALLS).flags(flags).build();
        let mut profile = Profile::record(&Scratch::new(), method, &WITH_FRAMES, &[&program]);
        if flags == "-static" {
            profile.keep_only(&[
                "main",
                "frame",
                "compute",
                "doze",
                "on_signal",
                "work",
                "be_child",
                "(blocked)",
            ]);
        }
        assert_shows_the_stalls(&profile);
    }
}

#[test]
fn an_ordinary_user_can_sample() {
    for method in METHODS {
        let (scratch, as_user) = Scratch::for_anyone(&build(STALLS));
        let tool = [as_user, method, &["./tool", "-o", TRACE_FILE], &WITH_FRAMES, &["./app"]].concat();
        scratch.run(&tool).assert_success();
        assert_shows_the_stalls(&Profile::read(&scratch));
    }
}

#[test]
fn a_running_process_is_sampled_and_left_as_it_was() {
    for method in METHODS {
        let mut target = Target::start(&[&build(STALLS), "wait"]);
        let (tool, pid, before) = (itt_tests::paths::itt_inject(), target.pid.to_string(), target.state());
        let argv = [method, &[&tool, "-o", TRACE_FILE, "--pid", &pid], &WITH_FRAMES].concat();
        let tool = Running::start(&mut target.scratch.command(&argv));
        tool.await_message("attached to");
        target.advance();
        target.detach(tool);
        assert!(target.state().code == before.code);
        assert_shows_the_stalls(&Profile::read(&target.scratch));
        target.finish();
    }
}

#[test]
fn stacks_pass_through_probes_and_anchors() {
    for (method, capture) in
        METHODS.into_iter().flat_map(|method| [(method, ""), (method, "capture.result = 'retval'")])
    {
        let scratch = Scratch::new();
        scratch.write("rules.toml", format!("[[task]]\nfunction = 'tiny*'\nmin_duration = '1s'\n{capture}"));
        let options = ["--sample=5000", "--strict", "--rules", "rules.toml"];
        let profile = Profile::record(&scratch, method, &options, &[&build("sampling/probed.c")]);
        let under_compute =
            profile.samples.iter().find(|sample| sample.path.starts_with("main hammer compute"));
        let (first, last) = (profile.at("main hammer")[0].time, under_compute.expect("a sample").time);
        let expected = ["", " (blocked)", " tiny", " tiny_jump", " compute", " compute processor_time"];
        for sample in profile.samples.iter().filter(|sample| (first..=last).contains(&sample.time)) {
            let callee = sample.path.strip_prefix("main hammer");
            assert!(sample.is_whole && callee.is_some_and(|callee| expected.contains(&callee)), "{sample:?}");
        }
    }
}

#[test]
fn perfetto_shows_a_stripped_function_by_its_offset_without_any_rule() {
    let (scratch, program) = (Scratch::new(), build(STALLS));
    scratch.run(&["strip", "-o", "app", &program]).assert_success();
    let symbols = scratch.run(&["nm", &program]).text();
    let address = symbols.lines().find_map(|line| line.strip_suffix(" T compute")).expect("the symbol");
    let recording = scratch.trace_unchanged(&["--sample=100", "--no-children"], &["./app"]);
    let [found, processes] = recording.query([
        &format!(
            "select count(*) > 0 as found from perf_sample join stack_profile_callsite c on c.id = callsite_id
             join stack_profile_frame f on f.id = frame_id where f.name = 'app+0x{}'",
            address.trim_start_matches('0')
        ),
        "select distinct process.name, upid from perf_sample join thread using (utid) join process using (upid)",
    ]);
    assert_eq!(found, json!([{ "found": 1 }]));
    assert_eq!((processes.as_array().map(Vec::len), &processes[0]["name"]), (Some(1), &json!("app")));
}

#[test]
fn lost_samples_are_reported() {
    let scratch = Scratch::new();
    let tool = scratch.start_tracing(&["--sample=10000"], &[&build("sampling/steps.c"), "forever"]);
    let program = tool.await_checkpoint("ready");
    let ticks = || {
        let fields = std::fs::read_to_string(format!("/proc/{program}/stat")).expect("a live program");
        fields.split(' ').nth(13).and_then(|ticks| ticks.parse::<u64>().ok()).expect("its user time")
    };
    // The first signal lets the buffers overflow. After the second, the kernel has room to say so.
    for signal in [Signal::STOP, Signal::CONT] {
        tool.signal(signal);
        let before = ticks();
        itt_tests::wait_until("the program has run on", || ticks() > before + 30);
    }
    tool.signal(Signal::TERM);
    let recording = scratch.finish_tracing(tool);
    recording.run.assert_says(&["were lost", "--sample"]);
    assert!(recording.report().lost_events > 0);
}

#[test]
fn a_task_has_its_callers_in_a_fork_that_has_gone() {
    let trace = Scratch::new()
        .record("[[task]]\nfunction = 'note'\nstack = true", &[&build("sampling/brief_fork.c")]);
    let callers = trace.slices().only("note").arg("stack");
    assert_eq!([&callers[0], &callers[1]], [&json!("be_child"), &json!("main")]);
}
