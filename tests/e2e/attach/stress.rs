//! Attaches and detaches again and again, and kills the tool at random moments.
//!
//! `ITT_ATTACH_CYCLES` sets the length of the run.

use std::hash::{BuildHasher, RandomState};
use std::thread::sleep;
use std::time::{Duration, Instant};

use itt_tests::Program;
use rustix::process::Signal;

use super::target::{assert_left_cleanly, kill};
use super::{Target, plugin};

const RULES: [&str; 5] = [
    "[[task]]\nfunction = ['ends_in_*', 'may_throw', 'plugin_work']",
    "[[task]]\nfunction = ['may_throw', 'malloc', 'free', 'pthread_create', 'usleep', 'mmap', 'strlen']",
    "[[frame]]\nfunction = 'ends_in_pointer_jump'\n[[task]]\nfunction = ['tail_target', '__cxa_throw']",
    // Small numbers as pointers, so that these calls fault in their probes.
    "[[task]]\nfunction = ['ends_in_pointer_jump', 'may_throw']\ncapture.at = '*(long *)arg0'",
    "[[task]]\nfunction = 'tail_target'\nwithin = 'ends_in_*'\nevery = 3\ncapture.result = 'retval'",
];
const OPTIONS: [&str; 2] = ["--rules", "rules.toml"];
/// A thread's stack and a library may or may not be there at a given moment.
const PASSING_MAPPINGS: usize = 10;

fn random(below: u64) -> u64 {
    RandomState::new().hash_one(0) % below
}

fn sleep_up_to(limit: Duration) {
    sleep(Duration::from_micros(random(limit.as_micros() as u64 + 1)));
}

fn stress(argv: &[&str]) {
    let cycles =
        std::env::var("ITT_ATTACH_CYCLES").map_or(40, |text| text.parse().expect("a number of cycles"));
    let target = Target::start(argv);
    let mut original = target.state();
    original.code.retain(|(_, name), _| !name.contains("libplugin"));
    let (mut mappings, mut attach_time) = (None, Duration::ZERO);
    for cycle in 0..cycles {
        target.scratch.write("rules.toml", RULES[random(RULES.len() as u64) as usize]);
        // The first and the last cycle are whole ones.
        match if cycle == 0 || cycle == cycles - 1 { u64::MAX } else { random(6) } {
            0 | 1 => {
                // Half of the time is spent before the process is touched.
                let tool = target.start_tool(&OPTIONS);
                sleep(attach_time / 2);
                sleep_up_to(attach_time * 2 / 3);
                kill(tool);
            }
            2 => {
                let tool = target.attach(&OPTIONS);
                tool.signal(Signal::INT);
                sleep_up_to(Duration::from_millis(15));
                kill(tool);
            }
            _ => {
                let started = Instant::now();
                let tool = target.attach(&OPTIONS);
                attach_time = started.elapsed();
                sleep_up_to(Duration::from_millis(10));
                tool.signal(Signal::INT);
                let outcome = tool.finish();
                if target.running.has_ended() {
                    break;
                }
                assert_left_cleanly(&outcome);
                let state = target.state();
                state.assert_same_code_as(&original);
                assert_eq!(state.signals, original.signals);
                assert!(!format!("{:?}", state.descriptors).contains("memfd"), "{:?}", state.descriptors);
                let first = *mappings.get_or_insert(state.mappings.len());
                assert!(state.mappings.len() <= first + PASSING_MAPPINGS, "{:#?}", state.mappings);
            }
        }
        if target.running.has_ended() {
            break;
        }
    }
    target.finish();
}

#[test]
fn a_dynamic_program() {
    stress(&[&Program::new("attach/stress.cpp").build(), &plugin()]);
}

#[test]
fn a_static_program() {
    stress(&[&Program::new("attach/stress.cpp").flags("-static").build()]);
}
