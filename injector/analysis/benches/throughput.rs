//! The processor time to write ten million tasks and to report on them: `cargo bench -p itt-analysis`.

use std::error::Error;
use std::hint::black_box;

use cpu_time::ProcessTime;
use itt_analysis::{Options, Summary, analyse};
use itt_trace::{
    Arg, Ending, Format, Key, Label, Nanos, Placement, ProcessKey, RunInfo, Sink, Task, ThreadKey, Timestamp,
    Value, Writer,
};

const TASKS: usize = 10_000_000;
/// Tasks are prepared for one turn of a thread, then repeated with later times.
const TASKS_PER_TURN: usize = 50_000;
const THREADS: u32 = 4;
const LABELS: u32 = 50;

struct Workload {
    name: &'static str,
    turn: Vec<Task<'static>>,
    with_args: bool,
}

fn main() -> Result<(), Box<dyn Error>> {
    let workloads = [
        Workload { name: "tight loop", turn: Generator::default().tight_loop(), with_args: false },
        Workload { name: "three arguments", turn: Generator::default().tight_loop(), with_args: true },
        Workload { name: "nested mix", turn: Generator::default().nested_mix(), with_args: false },
    ];
    println!("{:16} {:>8} {:>10} {:>9} {:>8}", "", "write s", "bytes/call", "summary s", "report s");
    for workload in workloads {
        let file = tempfile::NamedTempFile::new()?;
        let mut writer = Writer::new(file.reopen()?, Format::Perfetto).with_workers(|| {});
        let (bytes, write) = seconds(|| {
            workload.play(&mut writer);
            writer.finish()
        });
        let ((), summary) = seconds(|| workload.play(black_box(&mut Summary::default())));
        let (report, read) = seconds(|| analyse(file.path(), &Options::default()));
        assert_eq!(report?.functions.iter().map(|function| function.calls).sum::<u64>(), TASKS as u64);
        let size = bytes? as f64 / TASKS as f64;
        println!("{:16} {write:8.3} {size:10.2} {summary:9.3} {read:8.3}", workload.name);
    }
    Ok(())
}

fn seconds<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = ProcessTime::now();
    (work(), start.elapsed().as_secs_f64())
}

impl Workload {
    fn play(&self, sink: &mut impl Sink) {
        sink.begin(&RunInfo::default());
        sink.process(ProcessKey(0), 100, "bench");
        (0..THREADS).for_each(|number| sink.thread(ThreadKey(number), ProcessKey(0), 100 + number, "worker"));
        (0..LABELS).for_each(|number| sink.label(Label(number), &format!("function{number}"), "bench"));
        (0..3).for_each(|number| sink.key(Key(number), &format!("value{number}")));
        let turn_length = self.turn.last().map_or(0, |task| task.end.0 + 1);
        for turn in 0..TASKS / TASKS_PER_TURN {
            let thread = ThreadKey(turn as u32 % THREADS);
            let offset = 86_400_000_000_000 + turn as u64 * turn_length;
            for task in &self.turn {
                let (start, end) = (Timestamp(task.start.0 + offset), Timestamp(task.end.0 + offset));
                let args = [
                    Arg::new(Key(0), Value::Signed((end.0 / 25 % 1920) as i64)),
                    Arg::new(Key(1), Value::Unsigned(turn as u64)),
                    Arg::new(Key(2), Value::Unsigned(end.0 / 8 % 1_000_000)),
                ];
                sink.task(black_box(&Task {
                    thread,
                    start,
                    end,
                    args: if self.with_args { &args } else { &[] },
                    ..*task
                }));
            }
        }
    }
}

#[derive(Default)]
struct Generator {
    state: u64,
    now: u64,
    tasks: Vec<Task<'static>>,
}

impl Generator {
    /// One function, called about every 25 ns.
    fn tight_loop(mut self) -> Vec<Task<'static>> {
        for _ in 0..TASKS_PER_TURN {
            let [start, end] = [(); 2].map(|()| {
                self.now += 10 + self.below(6);
                self.now
            });
            self.push(0, start, end, 0);
        }
        self.tasks
    }

    /// Random call trees, with random names and steps of 32 ns to 8 µs.
    fn nested_mix(mut self) -> Vec<Task<'static>> {
        while self.tasks.len() < TASKS_PER_TURN {
            self.call(0);
        }
        self.tasks.truncate(TASKS_PER_TURN);
        self.tasks
    }

    fn call(&mut self, depth: u32) -> u64 {
        let start = self.step();
        let children = if depth < 8 && self.below(5) < 2 { 1 + self.below(4) } else { 0 };
        let in_children = (0..children).map(|_| self.call(depth + 1)).sum();
        let (end, label) = (self.step(), self.below(LABELS.into()));
        self.push(label as u32, start, end, in_children);
        end - start
    }

    fn step(&mut self) -> u64 {
        let octave = 32 << self.below(8);
        self.now += octave + self.below(octave);
        self.now
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.state >> 33) % limit
    }

    fn push(&mut self, label: u32, start: u64, end: u64, in_children: u64) {
        self.tasks.push(Task {
            thread: ThreadKey(0),
            label: Label(label),
            start: Timestamp(start),
            end: Timestamp(end),
            in_children: Nanos(in_children),
            recursive: false,
            placement: Placement::Thread,
            ending: Ending::Returned,
            slow: false,
            args: &[],
        });
    }
}
