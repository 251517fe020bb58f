//! A sampled program behaves as an untraced one.

use itt_tests::process::status_field;
use itt_tests::{Running, Scratch, build, wait_until};
use rustix::process::{Pid, Signal};

use super::profile::Profile;
use super::{BY_PTRACE, METHODS};

fn state(pid: Pid) -> Option<char> {
    status_field(pid, "State")?.chars().next()
}

fn start_endless(scratch: &Scratch) -> (Running, Pid) {
    let argv = [&build("sampling/steps.c"), "forever"];
    let tool = Running::start(&mut scratch.tracing_command(BY_PTRACE, &["--sample=10000"], &argv));
    let program = tool.await_checkpoint("ready");
    (tool, program)
}

#[test]
fn no_call_is_cut_short_and_no_signal_lost() {
    for method in METHODS {
        let profile =
            Profile::record(&Scratch::new(), method, &["--sample=10000"], &[&build("sampling/transfers.c")]);
        profile.at("receive");
    }
}

#[test]
fn the_tool_stops_and_continues_with_the_program() {
    let scratch = Scratch::new();
    let (tool, program) = start_endless(&scratch);
    for _ in 0..20 {
        rustix::process::kill_process(program, Signal::STOP).expect("stop the program");
        wait_until("the tool has stopped", || state(tool.pid()) == Some('T'));
        tool.signal_group(Signal::CONT);
        wait_until("both run", || state(program) == Some('R') && state(tool.pid()) != Some('T'));
    }
    tool.signal(Signal::TERM);
    tool.finish().assert_killed_by(Signal::TERM);
}

#[test]
fn the_program_outlives_a_killed_sampler() {
    let scratch = Scratch::new();
    let (tool, program) = start_endless(&scratch);
    wait_until("a sample is being taken", || status_field(program, "TracerPid").as_deref() != Some("0"));
    tool.signal(Signal::KILL);
    tool.await_end();
    wait_until("it runs", || {
        state(program) == Some('R') && status_field(program, "TracerPid").as_deref() == Some("0")
    });
}

#[test]
fn a_shell_gets_the_status_of_each_short_child() {
    let script = "for n in $(seq 100); do sh -c \"exit $n\"; [ $? = $n ] || exit 1; done; echo finished";
    for method in METHODS {
        Profile::record(&Scratch::new(), method, &["--sample=10000"], &["sh", "-c", script]);
    }
}

#[test]
fn a_rate_out_of_range_is_refused() {
    for rate in ["--sample=0", "--sample=10001", "--sample=fast"] {
        Scratch::new().tool(&[rate, "echo", "ran"]).assert_refused(125, &["--sample"]);
    }
}
