//! Replays a trace file into a sink.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use crate::record::Record;
use crate::{Damage, Error, FORMAT_VERSION, FunctionKey, Key, Label, Sample, Sink, json, perfetto};

/// The most that is held in memory for one block or line.
pub(crate) const MAX_BLOCK_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completeness {
    Whole,
    /// The footer is missing: the injector was killed, the disk filled, or it is still recording.
    CutShort,
}

/// Gives `sink` the recording in a trace of either format.
pub fn read(path: impl AsRef<Path>, sink: &mut impl Sink) -> Result<Completeness, Error> {
    read_from(File::open(path)?, sink)
}

/// As [`read`], from an open file or any other stream.
pub fn read_from(input: impl Read, sink: &mut impl Sink) -> Result<Completeness, Error> {
    let mut input = BufReader::new(input);
    let mut replay = Replay {
        sink,
        labels: 0,
        keys: 0,
        functions: 0,
        stacks: Vec::new(),
        completeness: Completeness::CutShort,
    };
    match input.fill_buf()?.first() {
        None => return Err(Error::Empty),
        Some(b'{') => json::read(input, &mut replay)?,
        Some(_) => perfetto::read(input, &mut replay)?,
    }
    Ok(replay.completeness)
}

pub(crate) fn check_version(version: u64) -> Result<(), Error> {
    if version > FORMAT_VERSION { Err(Error::Newer(version)) } else { Ok(()) }
}

/// Holds a file to the promise that labels, keys and functions are introduced in order, so that sinks can
/// index by them.
pub(crate) struct Replay<'a, S> {
    pub sink: &'a mut S,
    labels: u64,
    keys: u64,
    functions: u64,
    stacks: Vec<Vec<FunctionKey>>,
    completeness: Completeness,
}

impl<S: Sink> Replay<'_, S> {
    #[inline]
    pub fn label(&self, number: u64) -> Result<Label, Damage> {
        if number < self.labels { Ok(Label(number as u32)) } else { Err(Damage::NotIntroduced) }
    }

    #[inline]
    pub fn key(&self, number: u64) -> Result<Key, Damage> {
        if number < self.keys { Ok(Key(number as u32)) } else { Err(Damage::NotIntroduced) }
    }

    /// Delivers `sample` with the stack that has the number `stack`.
    pub fn sample(&mut self, sample: Sample, stack: u64) -> Result<(), Damage> {
        let stack = self.stacks.get(stack as usize).ok_or(Damage::NotIntroduced)?;
        self.sink.sample(&Sample { stack, ..sample });
        Ok(())
    }

    pub fn record(&mut self, record: Record) -> Result<(), Damage> {
        if let Record::HiddenTasks { label, .. }
        | Record::Histogram { label, .. }
        | Record::UnmatchedEnds { label, .. } = record
        {
            self.label(label.0.into())?;
        }
        match record {
            Record::Run(run) => self.sink.begin(&run),
            Record::Process { process, pid, name } => self.sink.process(process, pid, &name),
            Record::Thread { thread, process, tid, name } => self.sink.thread(thread, process, tid, &name),
            Record::ThreadEnded(thread) => self.sink.thread_ended(thread),
            Record::Label { label, name, domain } => {
                introduce(&mut self.labels, label.0)?;
                self.sink.label(label, &name, &domain);
            }
            Record::Key { key, name } => {
                introduce(&mut self.keys, key.0)?;
                self.sink.key(key, &name);
            }
            Record::Function { function, name, module, in_program } => {
                introduce(&mut self.functions, function.0)?;
                self.sink.function(function, &name, &module, in_program);
            }
            Record::Stack(stack) => {
                if stack.iter().any(|function| u64::from(function.0) >= self.functions) {
                    return Err(Damage::NotIntroduced);
                }
                self.stacks.push(stack.into_owned());
            }
            Record::HiddenTasks { label, stats } => self.sink.hidden_tasks(label, &stats),
            Record::Histogram { label, points } => self.sink.histogram(label, &points),
            Record::UnmatchedEnds { label, count } => self.sink.unmatched_ends(label, count),
            Record::Paused { start, end } => self.sink.paused(start, end),
            Record::Stall { thread, start, end } => self.sink.stall(thread, start, end),
            Record::Gap(gap) => self.sink.gap(&gap),
            Record::Footer => self.completeness = Completeness::Whole,
        }
        Ok(())
    }
}

fn introduce(count: &mut u64, number: u32) -> Result<(), Damage> {
    if u64::from(number) != *count {
        return Err(Damage::NotIntroduced);
    }
    *count += 1;
    Ok(())
}
