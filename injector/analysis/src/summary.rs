//! The few lines shown when a recording ends. It runs beside the writer, so it keeps only sums.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use itt_trace::{
    Counter, Frame, FrameType, Label, Marker, Nanos, Number, Placement, ProcessKey, Sink, Task, ThreadKey,
    Timestamp,
};

use crate::text::{Counted, Duration, Grouped, Table, printable};
use crate::{Intervals, viewer};

const TOP_ROWS: usize = 5;

/// Displays as whole lines, each ending in a newline.
#[derive(Default)]
pub struct Summary {
    names: Vec<Box<str>>,
    tasks: Vec<TaskSums>,
    frames: BTreeMap<Label, FrameSums>,
    markers: u64,
    counter_updates: u64,
    histogram_submissions: u64,
    processes: u64,
    threads: u64,
    stalls: Intervals,
}

#[derive(Clone, Copy, Default)]
struct TaskSums {
    calls: u64,
    on_timeline: u64,
    self_ns: u64,
}

#[derive(Default)]
struct FrameSums {
    slow: u64,
    good: u64,
    fast: u64,
    longest: Nanos,
}

impl FrameSums {
    fn count(&self) -> u64 {
        self.slow + self.good + self.fast
    }
}

impl Summary {
    fn write_totals(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let counts = [
            Counted(self.tasks.iter().map(|sums| sums.calls).sum(), "call"),
            Counted(self.frames.values().map(FrameSums::count).sum(), "frame"),
            Counted(self.markers, "marker"),
            Counted(self.counter_updates, "counter update"),
            Counted(self.histogram_submissions, "histogram submission"),
        ];
        let counts: Vec<_> = counts.iter().filter(|count| count.0 > 0).map(Counted::to_string).collect();
        let counts = if counts.is_empty() { "no calls".into() } else { counts.join(", ") };
        write!(out, "Recorded {counts} on {}", Counted(self.threads, "thread"))?;
        if self.processes > 1 {
            write!(out, " in {}", Counted(self.processes, "process"))?;
        }
        writeln!(out, ".")
    }

    fn write_frames(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut frames: Vec<_> = self.frames.iter().collect();
        frames.sort_by_key(|(_, sums)| Reverse(sums.count()));
        let table = Table::new(&["Frames", "Slow", "Good", "Fast", "Longest"], "Frame", TOP_ROWS);
        table.write(out, &frames, |&(label, sums)| {
            let counts =
                [sums.count(), sums.slow, sums.good, sums.fast].map(|count| Grouped(count).to_string());
            let name = self.names.get(label.0 as usize).map(|name| name.to_string()).unwrap_or_default();
            [counts.as_slice(), &[Duration(sums.longest.0).to_string(), name]].concat()
        })
    }

    fn write_functions(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut called: Vec<_> =
            self.names.iter().zip(&self.tasks).filter(|(_, sums)| sums.calls > 0).collect();
        called.sort_by_key(|(_, sums)| Reverse(sums.self_ns));
        Table::new(&["Calls", "Self"], "Function", TOP_ROWS).write(out, &called, |(name, sums)| {
            vec![Grouped(sums.calls).to_string(), Duration(sums.self_ns).to_string(), name.to_string()]
        })
    }
}

impl Sink for Summary {
    fn process(&mut self, process: ProcessKey, _pid: u32, _name: &str) {
        self.processes = self.processes.max(u64::from(process.0) + 1);
    }

    fn thread(&mut self, thread: ThreadKey, _process: ProcessKey, _tid: u32, _name: &str) {
        self.threads = self.threads.max(u64::from(thread.0) + 1);
    }

    fn label(&mut self, _label: Label, name: &str, _domain: &str) {
        self.names.push(name.into());
        self.tasks.push(TaskSums::default());
    }

    #[inline]
    fn task(&mut self, task: &Task) {
        if let Some(sums) = self.tasks.get_mut(task.label.0 as usize) {
            sums.calls += 1;
            sums.on_timeline += u64::from(task.placement != Placement::Hidden);
            sums.self_ns = sums.self_ns.wrapping_add(task.self_time().0);
        }
    }

    fn frame(&mut self, frame: &Frame) {
        let sums = self.frames.entry(frame.label).or_default();
        sums.longest = sums.longest.max(frame.duration());
        match frame.frame_type {
            FrameType::Slow => sums.slow += 1,
            FrameType::Good => sums.good += 1,
            FrameType::Fast => sums.fast += 1,
        }
    }

    fn marker(&mut self, _marker: &Marker) {
        self.markers += 1;
    }

    fn counter(&mut self, _counter: &Counter) {
        self.counter_updates += 1;
    }

    fn histogram(&mut self, _label: Label, _points: &[(Number, Number)]) {
        self.histogram_submissions += 1;
    }

    fn stall(&mut self, _thread: ThreadKey, start: Timestamp, end: Timestamp) {
        self.stalls.add(start, end);
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.write_totals(out)?;
        if self.stalls.count > 0 {
            writeln!(out, "The program waited for itt-inject {}.", self.stalls)?;
        }
        self.write_frames(out)?;
        self.write_functions(out)?;
        let on_timeline = self.names.iter().zip(&self.tasks).map(|(name, sums)| (&**name, sums.on_timeline));
        viewer::size_note(on_timeline).map_or(Ok(()), |note| writeln!(out, "\n{}", printable(&note)))
    }
}
