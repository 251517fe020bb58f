//! Keeps track of processes and threads, and hands each record to whatever it concerns.

mod samples;

use std::sync::Arc;

use itt_abi::events::{Record, body_words, kind};
use itt_rules::RuleSet;
use itt_trace::{Ending, Gap, ProcessKey, Sink, ThreadKey, Timestamp};
use rustc_hash::FxHashMap;

use super::calls::{Calls, Landing, Place, Thread};
use super::events::{Events, Open, Origin};
use super::merge::{Event, Merger, Receiver};
use super::round::{ImageId, Notice, Round, WriterId};
use super::timeline::{Reading, Ticks, Timeline};
use crate::hooks::HookId;
use crate::linux::process::Pid;
use crate::sampling::{Batch, ThreadId};
use crate::stacks::Spaces;
use samples::Samples;

pub struct Recorder<S> {
    merger: Merger,
    timeline: Timeline,
    now: Timestamp,
    state: State<S>,
}

struct State<S> {
    events: Events<S>,
    images: Vec<Image>,
    image_indices: FxHashMap<ImageId, usize>,
    processes: FxHashMap<Pid, Process>,
    process_count: u32,
    thread_count: u32,
    /// The threads that have exited in this round.
    exited: Vec<WriterId>,
    gaps: Vec<Gap>,
    samples: Samples,
    spaces: Arc<Spaces>,
}

struct Process {
    key: ProcessKey,
    /// By their ids. The main thread outlives an `exec`, and one that is only sampled is in no image.
    threads: FxHashMap<u32, ThreadKey>,
    named: bool,
}

struct Image {
    id: ImageId,
    process: ProcessKey,
    calls: Calls<Open>,
    /// Beside `calls.threads`.
    threads: Vec<ThreadInfo>,
    thread_indices: FxHashMap<u32, usize>,
    /// When it began to exit or `exec`.
    leaving_at: Option<Timestamp>,
}

impl Image {
    fn origin(&self) -> Origin {
        Origin { image: self.id, process: self.process }
    }
}

struct ThreadInfo {
    tid: u32,
    name: String,
}

impl<S: Sink> Recorder<S> {
    pub fn new(
        rules: Arc<RuleSet>,
        start: Reading,
        spaces: Arc<Spaces>,
        batches: Option<crossbeam_channel::Receiver<Batch>>,
        sink: S,
    ) -> Self {
        let state = State {
            events: Events::new(rules, start.time, spaces.clone(), sink),
            images: Vec::new(),
            image_indices: FxHashMap::default(),
            processes: FxHashMap::default(),
            process_count: 0,
            thread_count: 0,
            exited: Vec::new(),
            gaps: Vec::new(),
            samples: Samples::new(batches),
            spaces,
        };
        Self { merger: Merger::default(), timeline: Timeline::new(start), now: start.time, state }
    }

    pub fn sink(&mut self) -> &mut S {
        self.state.events.sink()
    }

    /// Gives the round's buffer back.
    pub fn add(&mut self, mut round: Round) -> Vec<u8> {
        self.timeline.advance(round.reading);
        self.now = round.reading.time;
        for notice in round.notices.extract_if(.., |notice| matches!(notice, Notice::Hook { .. })) {
            self.state.notice(notice);
        }
        self.state.samples.await_until(self.now);
        self.merger.merge(&round.packed, &round.runs, self.now, &self.timeline, &mut self.state);
        self.state.deliver_samples(self.now);
        for writer in std::mem::take(&mut self.state.exited) {
            self.state.remove_thread(writer);
        }
        round.notices.into_iter().for_each(|notice| self.state.notice(notice));
        round.packed
    }

    pub fn finish(mut self) -> (S, Vec<HookId>, Vec<Gap>) {
        self.merger.merge(&[], &[], self.now, &self.timeline, &mut self.state);
        self.state.finish_samples();
        while let Some(image) = self.state.images.last() {
            self.state.end_image(image.id, self.now, false);
        }
        if self.merger.damaged > 0 {
            let reason = "the program overwrote them in the shared memory".into();
            self.state.notice(Notice::Gap(Gap::Lost { events: self.merger.damaged, reason }));
        }
        let (sink, called, gaps) = self.state.events.finish(self.now);
        (sink, called, [self.state.gaps, gaps].concat())
    }
}

impl<S: Sink> State<S> {
    fn notice(&mut self, notice: Notice) {
        match notice {
            Notice::Hook { hook, may_tail_call } => self.events.add_hook(hook, may_tail_call),
            Notice::Gap(gap) => {
                self.events.sink().gap(&gap);
                self.gaps.push(gap);
            }
            Notice::ProcessName { pid, name } => {
                let process = self.process(pid);
                process.named = true;
                let key = process.key;
                self.events.sink().process(key, pid.0, &name);
            }
            Notice::ThreadName { pid, tid, name } => {
                let image = self
                    .images
                    .iter()
                    .enumerate()
                    .filter(|(_, image)| image.id.pid == pid)
                    .max_by_key(|(_, image)| image.id);
                if let Some((index, image)) = image
                    && let Some(&thread) = image.thread_indices.get(&tid)
                {
                    self.name_thread((index, thread), name);
                }
            }
            Notice::ImageEnded { image, noticed, replaced } => self.end_image(image, noticed.time, replaced),
        }
    }

    fn process(&mut self, pid: Pid) -> &mut Process {
        self.processes.entry(pid).or_insert_with(|| {
            let key = ProcessKey(self.process_count);
            self.process_count += 1;
            self.events.sink().process(key, pid.0, "");
            Process { key, threads: FxHashMap::default(), named: false }
        })
    }

    fn name_thread(&mut self, (image, thread): (usize, usize), name: String) {
        let image = &mut self.images[image];
        let info = &mut image.threads[thread];
        if info.name != name {
            info.name.clone_from(&name);
            let id = ThreadId { pid: image.id.pid, tid: info.tid };
            self.announce_name(id, &name);
        }
    }

    fn announce_name(&mut self, id: ThreadId, name: &str) {
        let (thread, process) = (self.thread_key(id), self.process(id.pid));
        let (key, was_named) = (process.key, std::mem::replace(&mut process.named, true));
        self.events.sink().thread(thread, key, id.tid, name);
        // A forked child has no name but its first thread's.
        if !was_named {
            self.events.sink().process(key, id.pid.0, name);
        }
    }

    fn thread_key(&mut self, ThreadId { pid, tid }: ThreadId) -> ThreadKey {
        let unused = ThreadKey(self.thread_count);
        let process = self.process(pid);
        let (process, key) = (process.key, *process.threads.entry(tid).or_insert(unused));
        if key == unused {
            self.thread_count += 1;
            self.events.sink().thread(key, process, tid, "");
        }
        key
    }

    fn end_thread(&mut self, id: ThreadId) {
        self.samples.note_exit(id);
        if let Some(key) = self.processes.get_mut(&id.pid).and_then(|process| process.threads.remove(&id.tid))
        {
            self.events.end_thread(key);
        }
    }

    fn remove_thread(&mut self, writer: WriterId) {
        let Some(image) = self.image_indices.get(&writer.image).map(|&index| &mut self.images[index]) else {
            return;
        };
        let Some(index) = image.thread_indices.remove(&writer.tid) else { return };
        image.threads.swap_remove(index);
        image.calls.threads.swap_remove(index);
        image.thread_indices.extend(image.threads.get(index).map(|moved| (moved.tid, index)));
        self.end_thread(ThreadId { pid: writer.image.pid, tid: writer.tid });
    }

    fn end_image(&mut self, id: ImageId, noticed: Timestamp, replaced: bool) {
        let Some(index) = self.image_indices.remove(&id) else { return };
        let image = self.images.swap_remove(index);
        self.image_indices.extend(self.images.get(index).map(|moved| (moved.id, index)));
        let survives = |info: &ThreadInfo| replaced && info.tid == id.pid.0;
        let ended: Vec<_> =
            image.threads.iter().filter(|info| !survives(info)).map(|info| info.tid).collect();
        let time = image.leaving_at.unwrap_or(noticed);
        let events = &mut self.events.of(image.origin());
        image.calls.finish(time, events);
        events.end_image(time);
        ended.into_iter().for_each(|tid| self.end_thread(ThreadId { pid: id.pid, tid }));
        if !replaced {
            self.spaces.forget(id.pid);
            self.processes.remove(&id.pid);
        }
    }

    #[cold]
    fn other_event(&mut self, (image_index, index): (usize, usize), event: &Event, timeline: &Timeline) {
        let image = &mut self.images[image_index];
        let out = &mut self.events.of(image.origin());
        match (event.kind, event.body) {
            (kind::RETURN_UNSEEN, _) => {
                image.calls.at(index, event.time, out).leave(event.place, Ending::TailCall)
            }
            (kind::UNWIND | kind::LONG_JUMP, &[to, signal_stack_end]) => {
                let signal_stack_end = (signal_stack_end != 0).then_some(signal_stack_end);
                let landing = Landing {
                    from: event.place.stack,
                    to: Place { stack: to, ..event.place },
                    signal_stack_end,
                    is_final: event.kind == kind::UNWIND,
                };
                image.calls.at(index, event.time, out).land(&landing);
            }
            (kind::SWITCH, _) => image.calls.threads[index].note_switch(event.time),
            (kind::THREAD_NAME, name) => {
                let name = bytemuck::cast_slice(name).split(|&byte| byte == 0).next().unwrap_or_default();
                self.name_thread((image_index, index), String::from_utf8_lossy(name).into_owned());
            }
            (kind::THREAD_EXIT, _) => {
                image.calls.at(index, event.time, out).end_thread();
                self.exited.push(WriterId { image: image.id, tid: image.threads[index].tid, serial: 0 });
            }
            (kind::IMAGE_LEAVING, _) => image.leaving_at = Some(event.time),
            (kind::IMAGE_STAYING, _) => image.leaving_at = None,
            (kind::STALL, &[since, _]) => {
                let start = timeline.time(Ticks(since)).min(event.time);
                self.events.sink().stall(image.calls.threads[index].key, start, event.time);
            }
            _ => {}
        }
    }
}

impl<S: Sink> Receiver for State<S> {
    /// The indices of the image and of the thread in it, and the writer's serial number.
    type Thread = (usize, usize, u32);

    fn thread(&mut self, WriterId { image: id, tid, serial }: WriterId) -> Self::Thread {
        let (process, key) = (self.process(id.pid).key, self.thread_key(ThreadId { pid: id.pid, tid }));
        let index = *self.image_indices.entry(id).or_insert_with(|| {
            let (threads, thread_indices) = Default::default();
            self.images.push(Image {
                id,
                process,
                calls: Calls::new(),
                threads,
                thread_indices,
                leaving_at: None,
            });
            self.images.len() - 1
        });
        let image = &mut self.images[index];
        let thread = *image.thread_indices.entry(tid).or_insert_with(|| {
            self.events.begin_thread(key, tid);
            image.calls.threads.push(Thread::new(key));
            image.threads.push(ThreadInfo { tid, name: String::new() });
            image.threads.len() - 1
        });
        (index, thread, serial)
    }

    #[inline]
    fn body_length(&self, record: Record) -> Option<usize> {
        match record.kind() {
            kind::RETURN => Some(0),
            kind::BLOB => Some(body_words(record.stack() as usize)),
            hook @ kind::FIRST_HOOK.. => self.events.body_length(hook),
            other @ kind::RETURN..=kind::STALL => Some(if kind::has_body(other) { 2 } else { 0 }),
            _ => None,
        }
    }

    #[inline]
    fn whole_call(&mut self, thread: Self::Thread, entry: &Event, end: Timestamp) -> bool {
        self.deliver_samples(entry.time);
        self.events.whole_call(&mut self.images[thread.0].calls, thread.1, entry, end)
    }

    #[inline]
    fn event(&mut self, thread: Self::Thread, event: &Event, timeline: &Timeline) {
        self.deliver_samples(event.time);
        let (image, index) = (&mut self.images[thread.0], thread.1);
        match event.kind {
            kind::RETURN => {
                let events = &mut self.events.of(image.origin());
                image.calls.at(index, event.time, events).leave(event.place, Ending::Returned);
            }
            kind::FIRST_HOOK.. => {
                self.events.of(image.origin()).hook_record(&mut image.calls, index, thread.2, event)
            }
            kind::BLOB => self
                .events
                .add_piece(thread.2, &bytemuck::cast_slice(event.body)[..event.place.stack as usize]),
            _ => self.other_event((thread.0, thread.1), event, timeline),
        }
    }
}
