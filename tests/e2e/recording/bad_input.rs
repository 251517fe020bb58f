//! Failures before the program starts: one message, the documented status, and no damage.

use itt_tests::{Program, Scratch};

use super::batches;

const TASK: [&str; 2] = ["--task", "main"];

#[track_caller]
fn assert_fails(scratch: &Scratch, options: &[&str], argv: &[&str], status: i32, words: &[&str]) {
    scratch.write("out.pftrace", "an earlier trace");
    let files = scratch.list("");
    scratch.trace(options, argv).run.assert_refused(status, words);
    assert_eq!(scratch.read("out.pftrace"), b"an earlier trace");
    assert_eq!(scratch.list(""), files);
}

#[test]
fn a_missing_program() {
    assert_fails(&Scratch::new(), &TASK, &["./absent"], 127, &["absent"]);
    assert_fails(&Scratch::new(), &TASK, &["absent-from-path"], 127, &["absent-from-path"]);
}

#[test]
fn a_program_that_is_not_executable() {
    let scratch = Scratch::new();
    scratch.write("notes.txt", "echo started");
    assert_fails(&scratch, &TASK, &["./notes.txt"], 126, &["notes.txt"]);
    assert_fails(&scratch, &TASK, &["/usr"], 126, &["/usr"]);
}

#[test]
fn a_script_whose_interpreter_is_missing() {
    let scratch = Scratch::new();
    let script = scratch.script("launcher", "#!/no/such/shell\n");
    assert_fails(&scratch, &TASK, &[&script], 127, &["launcher"]);
}

#[test]
fn a_missing_rules_file() {
    assert_fails(&Scratch::new(), &["--rules", "absent.toml"], &[&batches()], 125, &["absent.toml"]);
}

#[test]
fn a_toml_mistake_is_shown_with_its_line() {
    let scratch = Scratch::new();
    scratch.write("broken.toml", "[[task]]\n\nfunction = \"handle_item\n");
    assert_fails(&scratch, &["--rules", "broken.toml"], &[&batches()], 125, &["broken.toml:3"]);
}

#[test]
fn an_unknown_option() {
    assert_fails(&Scratch::new(), &["--task", "main", "--frobnicate"], &[&batches()], 125, &["--frobnicate"]);
}

#[test]
fn no_rules_or_no_program() {
    assert_fails(&Scratch::new(), &[], &[&batches()], 125, &["--rules"]);
    assert_fails(&Scratch::new(), &TASK, &[], 125, &["program"]);
}

#[test]
fn an_unwritable_output() {
    for output in ["absent/out.pftrace", "/proc/out.pftrace", "/usr"] {
        Scratch::new().tool(&["--task", "main", "-o", output, &batches()]).assert_refused(125, &[output]);
    }
}

#[test]
fn a_setuid_program() {
    // The bit has an effect only on another user's file, which only root can make.
    let scratch = Scratch::new();
    let program = if rustix::process::geteuid().is_root() {
        let copy = scratch.copy(&batches(), "privileged");
        scratch.run(&["sh", "-c", "chown 65534 privileged && chmod u+s privileged"]).assert_success();
        copy
    } else {
        "/usr/bin/passwd".into()
    };
    assert_fails(&scratch, &TASK, &[&program, "--help"], 125, &["setuid"]);
}

#[test]
fn a_32_bit_program() {
    let program = Program::new("basics/exit_32_bit.c").flags("-m32 -nostdlib").build();
    assert_fails(&Scratch::new(), &TASK, &[&program], 125, &["32-bit"]);
}

#[test]
fn a_go_program() {
    assert_fails(&Scratch::new(), &TASK, &["/usr/bin/fzf", "--version"], 125, &["Go "]);
}
