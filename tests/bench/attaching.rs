//! What attaching costs a process that is running.

use std::time::Duration;

use itt_tests::paths::{in_tests, itt_inject};
use itt_tests::redis::{COMMANDS_BY_NAME, Redis, SOCKET};
use itt_tests::{Program, Running, Scratch};
use rustix::process::Signal;
use rustix::time::{ClockId, clock_gettime};

use crate::options::Options;
use crate::table::{Table, against_goal, figure};
use crate::workload::{Workload, nanoseconds};

const FIRST_EVENT_MS: f64 = 30.0;
const PAUSE_MS: f64 = 5.0;
const REDIS_LOSS_PERCENT: f64 = 15.0;
/// The cores of the server, the client and the tool.
const REDIS_CORES: [(&str, [&str; 3]); 3] = [
    ("the tool on its own core", ["0", "0", "1"]),
    ("the tool on the client's core", ["0", "1", "1"]),
    ("all sharing two cores", ["0,1"; 3]),
];

pub fn print(options: &Options) {
    let mut table = Table::new(&["Attaching", "Untraced", "Frida", "itt-inject"]);
    let mut row = |name: &str, measure: &dyn Fn() -> [String; 3]| {
        if options.selects(name) {
            table.row(&[&[name.into()], &measure()[..]].concat());
        }
    };
    row("Attach to first event, ms", &|| {
        let ours = against_goal(Some(options.median(first_event)), Some(FIRST_EVENT_MS));
        [figure(None), figure(options.peer_median(first_event_of_frida)), ours]
    });
    for (name, stage) in [("Attach pause with 100 hooks, ms", 0), ("Detach pause with 100 hooks, ms", 1)] {
        row(name, &|| {
            let ours = against_goal(Some(options.median(|| pauses(true)[stage])), Some(PAUSE_MS));
            [figure(options.median(|| pauses(false)[stage])), figure(None), ours]
        });
    }
    let workload = || Workload::new("ends_in_ret", 1, options.calls);
    for (name, killed) in
        [("One call when attached, ns", false), ("One call after a killed attach, ns", true)]
    {
        row(name, &|| {
            let untraced = options.median(|| nanoseconds(workload().untraced()));
            [figure(untraced), figure(None), figure(options.median(|| call_cost(options.calls, killed)))]
        });
    }
    for (sharing, cores) in REDIS_CORES {
        row(&format!("Redis, thousands of SETs a second, {sharing}"), &|| {
            let [untraced, traced] =
                [false, true].map(|traced| options.median(|| redis_rate(traced, cores) / 1e3));
            let loss = against_goal(Some(100.0 - 100.0 * traced / untraced), Some(REDIS_LOSS_PERCENT));
            [figure(untraced), figure(None), format!("{}; % lost: {loss}", figure(traced))]
        });
    }
}

/// A running `spinner.c`.
struct Spinner {
    running: Running,
    scratch: Scratch,
}

impl Spinner {
    fn start(arguments: &[&str]) -> Spinner {
        let program = Program::new(&in_tests("bench/spinner.c")).flags("-rdynamic").build();
        let scratch = Scratch::new();
        let running = Running::start(&mut scratch.command(&[&[program.as_str()], arguments].concat()));
        running.await_line("ready");
        Spinner { running, scratch }
    }

    fn attach(&self, pattern: &str) -> Running {
        let (tool, pid) = (itt_inject(), self.running.pid().to_string());
        let argv = [&tool, "--strict", "--task", pattern, "-o", "out.pftrace", "--pid", &pid];
        let tool = Running::start(&mut self.scratch.command(&argv));
        tool.await_message("attached to");
        tool
    }

    /// Ends the stage, and returns its figure.
    fn figure(&self, stage: usize) -> f64 {
        self.running.signal(Signal::USR1);
        self.running.await_line(&format!("stage{stage}")).parse().expect("a figure")
    }
}

fn detach(tool: Running) {
    tool.signal(Signal::INT);
    tool.finish().assert_success();
}

fn milliseconds_on(clock: ClockId) -> f64 {
    Duration::try_from(clock_gettime(clock)).expect("a time").as_secs_f64() * 1e3
}

fn first_event() -> f64 {
    let spinner = Spinner::start(&["ticks"]);
    let start = milliseconds_on(ClockId::Boottime);
    let tool = spinner.attach("function_00");
    std::thread::sleep(Duration::from_millis(50));
    detach(tool);
    spinner.scratch.open("out.pftrace").slices()[0].ts as f64 / 1e6 - start
}

fn first_event_of_frida() -> f64 {
    let spinner = Spinner::start(&["ticks"]);
    let argv = [&in_tests("bench/frida-attach"), "function_00", &spinner.running.pid().to_string()];
    let start = milliseconds_on(ClockId::Realtime);
    let first = spinner.scratch.run(&argv).assert_success().text();
    first.trim().parse::<f64>().expect("a time") - start
}

/// The longest gaps that a spinning thread sees: during the attach, and during the detach.
fn pauses(traced: bool) -> [f64; 2] {
    let spinner = Spinner::start(&["gaps"]);
    let idle = || std::thread::sleep(Duration::from_millis(30));
    let tool = traced.then(|| spinner.attach("function_*"));
    idle();
    let attaching = spinner.figure(0);
    tool.map_or_else(idle, detach);
    [attaching, spinner.figure(1)]
}

fn call_cost(calls: usize, killed: bool) -> f64 {
    let spinner = Spinner::start(&["calls", &calls.to_string()]);
    let tool = spinner.attach("function_00");
    if killed {
        drop(tool);
        return spinner.figure(0);
    }
    let cost = spinner.figure(0);
    detach(tool);
    assert_eq!(spinner.scratch.open("out.pftrace").report().calls("function_00"), calls);
    cost
}

fn redis_rate(traced: bool, [server_cores, client_cores, tool_cores]: [&str; 3]) -> f64 {
    const REQUESTS: usize = 3_000_000;
    let redis = Redis::start();
    let tool = traced.then(|| redis.attach(COMMANDS_BY_NAME));
    for (process, cores) in [(Some(&redis.server), server_cores), (tool.as_ref(), tool_cores)] {
        if let Some(process) = process {
            redis.scratch.run(&["taskset", "-apc", cores, &process.pid().to_string()]).assert_success();
        }
    }
    let client =
        format!("taskset -c {client_cores} redis-benchmark -s {SOCKET} --csv -t set -P 16 -n {REQUESTS}");
    let figures = redis.scratch.run(&Vec::from_iter(client.split(' '))).assert_success().text();
    if let Some(tool) = tool {
        detach(tool);
        assert!(redis.scratch.open("out.pftrace").report().calls("set") >= REQUESTS);
    }
    let rate =
        figures.lines().find_map(|line| line.strip_prefix("\"SET\",\"")?.split('"').next()?.parse().ok());
    rate.expect("a rate from redis-benchmark")
}
