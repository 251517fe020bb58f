//! Processes that see other files, ids or users than the tool does.

use std::fs;

use itt_tests::{Program, Scratch, build};
use rustix::process::Pid;

use super::{SHAPES, Target, assert_one_round, is_root, plugin, record_a_round, rounds};

/// Runs a script in new namespaces, where it is root. `./app` is `rounds`.
fn start_unshared(namespaces: &[&str], script: &str) -> Target {
    let scratch = Scratch::new();
    scratch.copy(&rounds(), "app");
    let user: &[&str] = if is_root() { &[] } else { &["--map-root-user"] };
    let unshare = [&["unshare"], user, namespaces].concat();
    // Says why, on a system that forbids it.
    scratch.run(&[&unshare[..], &["true"]].concat()).assert_success();
    Target::start_in(scratch, &[&unshare[..], &["sh", "-ec", script]].concat())
}

#[test]
fn a_mount_namespace_where_the_path_means_another_file() {
    let script = "mkdir bin; cp /bin/true bin/app; mount -t tmpfs tmpfs bin; cp app bin; exec bin/app";
    let mut target = start_unshared(&["--mount"], script);
    record_a_round(&mut target);
    target.finish();
}

#[test]
fn a_chroot_without_proc() {
    let script = "cp --parents $(ldd app | grep -o '/[^ ]*') .; exec /usr/sbin/chroot . /app";
    let mut target = start_unshared(&[], script);
    record_a_round(&mut target);
    target.finish();
}

fn start_in_pid_namespace(command: &str) -> Target {
    let mut target = start_unshared(&["--pid", "--fork", "--mount-proc"], &format!("exec {command}"));
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", target.running.pid()));
    let child = children.expect("list unshare's children").trim().parse();
    target.pid = child.ok().and_then(Pid::from_raw).expect("one child");
    target
}

#[test]
fn in_a_pid_namespace_forks_are_followed_and_new_programs_are_named() {
    let family = build("attach/family.c");
    let mut target = start_in_pid_namespace(&format!("{family} {} {family}", plugin()));
    let tool = target.attach(&["--task", "do_work", "--task", "plugin_work"]);
    target.advance();
    let children = ["forked", "dynamic", "static"];
    children.into_iter().for_each(|name| _ = target.running.await_checkpoint(name));
    let recording = target.detach(tool);
    recording.run.assert_says(&["family", "was not traced"]);
    assert_eq!(["plugin_work", "do_work"].map(|name| recording.report().calls(name)), [1, 2]);
    children.into_iter().for_each(|name| target.scratch.release(name));
    target.finish();
}

#[test]
fn a_pid_namespace_is_shown_with_the_tools_ids() {
    let mut target = start_in_pid_namespace("./app");
    let pid = target.pid.as_raw_pid() as u32;
    record_a_round(&mut target);

    let tool = target.attach(&SHAPES);
    target.advance();
    let slices = target.detach(tool).slices();
    let calls = slices.named("ends_in_ret");
    assert!(calls.iter().all(|call| call.pid == Some(pid)), "{:?}", calls[0]);
    assert_eq!((calls.len(), calls.iter().filter(|call| call.tid == Some(pid)).count()), (100, 50));
    target.finish();
}

cases!(
    a_program_that_was,
    |change| {
        let scratch = Scratch::new();
        let mut target = Target::start_in(scratch.clone(), &[&scratch.copy(&rounds(), "app")]);
        scratch.run(&["sh", "-ec", change]).assert_success();
        record_a_round(&mut target);
        target.finish();
    },
    { deleted: "rm app", replaced: "rm app; cp /bin/true app" }
);

/// As after an upgrade of the system. Only root may open a file that has no name left.
#[test]
fn replaced_libraries() {
    let scratch = Scratch::new();
    scratch.copy("/lib/x86_64-linux-gnu/libc.so.6", "libc.so.6");
    scratch.copy("/lib64/ld-linux-x86-64.so.2", "ld.so");
    let program = Program::new("attach/open_calls.cpp").flags("-Wl,--dynamic-linker=./ld.so").build();
    let mut target = Target::start_in(scratch.clone(), &["LD_LIBRARY_PATH=.", &program]);
    scratch.run(&["rm", "libc.so.6", "ld.so"]).assert_success();
    scratch.copy(&plugin(), "libc.so.6");
    let tool = target.attach(&["--task", "plain", "--task", "through_pointer", "--task", "qsort"]);
    target.advance();
    let recording = target.detach(tool);
    let calls = ["plain", "through_pointer", "qsort"].map(|name| recording.report().calls(name));
    if is_root() {
        assert_eq!(calls, [6; 3]);
    } else {
        assert_eq!(calls, [6, 0, 0]);
        recording.run.assert_says(&["libc.so.6", "deleted or replaced", "through_pointer"]);
    }
    target.finish();
}

/// Root records it, and hands it no descriptor, and no file but those that it made itself.
#[test]
fn another_users_process() {
    if !is_root() {
        return super::bad_input::assert_another_users_process_is_refused();
    }
    let scratch = Scratch::new();
    scratch.copy(&build("attach/rounds.c"), "app");
    scratch.run(&["chmod", "755", "."]).assert_success();
    let argv = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "./app"];
    let mut target = Target::start_in(scratch, &argv);
    let (before, tool) = (target.state(), target.attach(&SHAPES));
    let attached = target.state();
    assert_eq!(attached.descriptors, before.descriptors);
    let ours = attached.mappings.iter().filter(|line| line.contains("itt-inject-"));
    let owners = ours.map(|line| {
        let range = line.split(' ').next().expect("a range");
        let file = fs::metadata(format!("/proc/{}/map_files/{range}", target.pid)).expect("a mapped file");
        std::os::unix::fs::MetadataExt::uid(&file)
    });
    assert_eq!(std::collections::BTreeSet::from_iter(owners), [65534].into());
    target.advance();
    assert_one_round(&target.detach(tool).report());
    target.state().assert_same_as(&before);
    target.finish();
}
