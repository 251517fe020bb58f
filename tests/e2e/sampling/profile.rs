//! A trace's samples with what Perfetto does not show: their weights, and their order in the file.

use itt_tests::scratch::TRACE_FILE;
use itt_tests::{Running, Scratch};
use itt_trace::{Frame, FunctionKey, ProcessKey, Sample, Sink, ThreadKey, Timestamp};

#[derive(Debug)]
pub struct Seen {
    pub thread: ThreadKey,
    pub time: Timestamp,
    pub weight: u64,
    /// The program's own functions, outermost first, and then `(blocked)` if the thread was.
    pub path: String,
    pub is_whole: bool,
}

#[derive(Default)]
pub struct Profile {
    functions: Vec<(String, bool)>,
    /// The process and name of each.
    pub threads: Vec<(ProcessKey, String)>,
    pub samples: Vec<Seen>,
    pub frames: Vec<(Timestamp, Timestamp)>,
}

impl Profile {
    /// Traces a program that must succeed.
    #[track_caller]
    pub fn record(scratch: &Scratch, wrapper: &[&str], options: &[&str], argv: &[&str]) -> Profile {
        let run = Running::start(&mut scratch.tracing_command(wrapper, options, argv)).finish();
        run.assert_success().assert_lists(&["finished"]);
        Profile::read(scratch)
    }

    pub fn read(scratch: &Scratch) -> Profile {
        let mut profile = Profile::default();
        itt_trace::read(scratch.path(TRACE_FILE), &mut profile).expect("a readable trace");
        profile
    }

    #[track_caller]
    pub fn at(&self, path: &str) -> Vec<&Seen> {
        let found: Vec<_> = self.samples.iter().filter(|sample| sample.path == path).collect();
        assert!(!found.is_empty(), "no sample at {path:?}, only at {:#?}", self.paths());
        found
    }

    /// In a static program, the C library's functions are the program's too.
    pub fn keep_only(&mut self, names: &[&str]) {
        for sample in &mut self.samples {
            sample.path =
                sample.path.split(' ').filter(|name| names.contains(name)).collect::<Vec<_>>().join(" ");
        }
    }

    fn paths(&self) -> std::collections::BTreeSet<&str> {
        self.samples.iter().map(|sample| sample.path.as_str()).collect()
    }

    #[track_caller]
    pub fn thread_at(&self, path: &str) -> &(ProcessKey, String) {
        &self.threads[self.at(path)[0].thread.0 as usize]
    }
}

impl Sink for Profile {
    fn thread(&mut self, thread: ThreadKey, process: ProcessKey, _: u32, name: &str) {
        self.threads.resize(self.threads.len().max(thread.0 as usize + 1), (process, String::new()));
        self.threads[thread.0 as usize].1 = name.into();
    }

    fn function(&mut self, _: FunctionKey, name: &str, _: &str, in_program: bool) {
        self.functions.push((name.into(), in_program));
    }

    fn sample(&mut self, &Sample { thread, time, weight, blocked, stack }: &Sample) {
        let before = self.samples.last().map(|last| last.time).max(self.frames.last().map(|&(_, end)| end));
        assert!(Some(time) >= before, "a sample at {time:?} follows an event at {before:?}");
        let functions = stack.iter().rev().map(|key| &self.functions[key.0 as usize]);
        let is_whole = functions.clone().all(|(name, _)| name != "[unknown]");
        let own = functions
            .filter(|(name, in_program)| *in_program && name != "_start")
            .map(|(name, _)| name.as_str());
        let path = own.chain(blocked.then_some("(blocked)")).collect::<Vec<_>>().join(" ");
        self.samples.push(Seen { thread, time, weight: weight.0, path, is_whole });
    }

    fn frame(&mut self, frame: &Frame) {
        assert!(
            self.samples.last().is_none_or(|last| last.time <= frame.end),
            "a frame follows a later sample"
        );
        self.frames.push((frame.start, frame.end));
    }
}
