//! The receiving end of a recording.

use super::{
    Counter, Frame, FunctionKey, Gap, Key, Label, Marker, Number, ProcessKey, RunInfo, Sample, Task,
    ThreadKey, Timestamp,
};
use crate::TaskStats;

/// Receives a recording. A key or label is always introduced before it is used, and in the order of
/// its number. A sink ignores what it has no method for.
#[allow(unused_variables)]
pub trait Sink {
    /// Called once, first.
    fn begin(&mut self, run: &RunInfo) {}
    /// Introduces a process, or renames it.
    fn process(&mut self, process: ProcessKey, pid: u32, name: &str) {}
    /// Introduces a thread, or renames it.
    fn thread(&mut self, thread: ThreadKey, process: ProcessKey, tid: u32, name: &str) {}
    /// The thread is gone, so its buffers can go too. A suspended call of its may still arrive.
    fn thread_ended(&mut self, thread: ThreadKey) {}
    fn label(&mut self, label: Label, name: &str, domain: &str) {}
    fn key(&mut self, key: Key, name: &str) {}
    /// `in_program` is false for the system's code: the C and C++ libraries, the loader, the kernel.
    fn function(&mut self, function: FunctionKey, name: &str, module: &str, in_program: bool) {}
    /// A sample arrives before the frames that it lies in.
    fn sample(&mut self, sample: &Sample) {}
    fn task(&mut self, task: &Task) {}
    /// Tasks that are known only by their sum. A trace gives back its hidden tasks this way.
    fn hidden_tasks(&mut self, label: Label, stats: &TaskStats) {}
    fn frame(&mut self, frame: &Frame) {}
    fn marker(&mut self, marker: &Marker) {}
    /// The arguments describe the scope from now on, replacing earlier ones with the same keys.
    fn metadata(&mut self, metadata: &Marker) {}
    fn counter(&mut self, counter: &Counter) {}
    /// Adds `y` at `x` for each `(x, y)`.
    fn histogram(&mut self, label: Label, points: &[(Number, Number)]) {}
    /// The rule's `end` function was called `count` more times with no `begin` open.
    fn unmatched_ends(&mut self, label: Label, count: u64) {}
    /// A `pause` control kept events out of the recording for this long.
    fn paused(&mut self, start: Timestamp, end: Timestamp) {}
    /// The thread waited for the injector to make room for its events.
    fn stall(&mut self, thread: ThreadKey, start: Timestamp, end: Timestamp) {}
    fn gap(&mut self, gap: &Gap) {}
}

macro_rules! to_both {
    ($($method:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[inline]
        fn $method(&mut self, $($argument: $type),*) {
            self.0.$method($($argument),*);
            self.1.$method($($argument),*);
        }
    )*};
}

/// Gives everything to both sinks.
#[deny(clippy::missing_trait_methods)]
impl<A: Sink, B: Sink> Sink for (A, B) {
    to_both! {
        begin(run: &RunInfo);
        process(process: ProcessKey, pid: u32, name: &str);
        thread(thread: ThreadKey, process: ProcessKey, tid: u32, name: &str);
        thread_ended(thread: ThreadKey);
        label(label: Label, name: &str, domain: &str);
        key(key: Key, name: &str);
        function(function: FunctionKey, name: &str, module: &str, in_program: bool);
        sample(sample: &Sample);
        task(task: &Task);
        hidden_tasks(label: Label, stats: &TaskStats);
        frame(frame: &Frame);
        marker(marker: &Marker);
        metadata(metadata: &Marker);
        counter(counter: &Counter);
        histogram(label: Label, points: &[(Number, Number)]);
        unmatched_ends(label: Label, count: u64);
        paused(start: Timestamp, end: Timestamp);
        stall(thread: ThreadKey, start: Timestamp, end: Timestamp);
        gap(gap: &Gap);
    }
}
