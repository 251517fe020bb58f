//! A test program that goes from stage to stage, and the tool's dealings with it.

use itt_tests::paths::itt_inject;
use itt_tests::scratch::TRACE_FILE;
use itt_tests::{Outcome, Recording, Running, Scratch};
use rustix::process::{Pid, Signal};

use super::state::State;

pub struct Target {
    pub scratch: Scratch,
    pub running: Running,
    pub pid: Pid,
    stage: usize,
}

impl Target {
    pub fn start(argv: &[&str]) -> Target {
        Target::start_in(Scratch::new(), argv)
    }

    /// Returns once the program is at its first stage.
    pub fn start_in(scratch: Scratch, argv: &[&str]) -> Target {
        let running = Running::start(&mut scratch.command(argv));
        let pid = running.await_checkpoint("stage0");
        Target { scratch, running, pid, stage: 0 }
    }

    #[track_caller]
    pub fn advance(&mut self) {
        self.scratch.release(&format!("stage{}", self.stage));
        self.stage += 1;
        self.running.await_checkpoint(&format!("stage{}", self.stage));
    }

    /// Lets the program run to its end, which must be a good one.
    #[track_caller]
    pub fn finish(self) {
        self.scratch.release("last");
        self.scratch.release(&format!("stage{}", self.stage));
        self.running.finish().assert_success().assert_lists(&["finished"]).assert_silent();
    }

    pub fn state(&self) -> State {
        State::of(self.pid)
    }

    pub fn start_tool(&self, options: &[&str]) -> Running {
        let (tool, pid) = (itt_inject(), self.pid.to_string());
        let argv = [&[&tool, "-o", TRACE_FILE, "--pid", &pid], options].concat();
        Running::start(&mut self.scratch.command(&argv))
    }

    /// Returns once the hooks are in place.
    #[track_caller]
    pub fn attach(&self, options: &[&str]) -> Running {
        let tool = self.start_tool(options);
        tool.await_message("attached to");
        tool
    }

    #[track_caller]
    pub fn attach_rules(&self, rules: &str) -> Running {
        self.scratch.write("rules.toml", rules);
        self.attach(&["--strict", "--rules", "rules.toml"])
    }

    #[track_caller]
    pub fn detach(&self, tool: Running) -> Recording {
        tool.signal(Signal::INT);
        self.await_trace(tool)
    }

    #[track_caller]
    pub fn await_trace(&self, tool: Running) -> Recording {
        let recording = self.scratch.finish_tracing(tool);
        assert_left_cleanly(&recording.run);
        recording
    }
}

#[track_caller]
pub fn assert_left_cleanly(tool: &Outcome) {
    assert!(!tool.assert_success().stderr.contains("keeps its hooks"), "{tool}");
}

pub fn kill(tool: Running) {
    tool.signal(Signal::KILL);
    tool.finish();
}
