//! Libraries and children that come after the attach.

use itt_tests::{Program, build};

use super::state::State;
use super::{Target, plugin};

fn record_family(more_options: &[&str]) -> [usize; 2] {
    let static_copy = Program::new("attach/family.c").flags("-static -DCHILD_ONLY").build();
    let mut target = Target::start(&[&build("attach/family.c"), &plugin(), &static_copy]);
    let tool =
        target.attach(&[&["--strict", "--task", "do_work", "--task", "plugin_work"], more_options].concat());
    target.advance();
    let names = ["forked", "dynamic", "static"];
    let children = names.map(|name| target.running.await_checkpoint(name));
    let report = target.detach(tool).report();
    for state in children.into_iter().chain([target.pid]).map(State::of) {
        state.assert_is_detached();
        state.assert_code_is_from_files();
    }
    names.into_iter().for_each(|name| target.scratch.release(name));
    target.finish();
    [report.calls("plugin_work"), report.calls("do_work")]
}

#[test]
fn they_are_recorded_and_then_restored() {
    assert_eq!(record_family(&[]), [1, 4]);
}

#[test]
fn no_children_leaves_the_children_out() {
    assert_eq!(record_family(&["--no-children"]), [1, 1]);
}
