//! Samples by perf events. The kernel copies the stacks of running threads, and says when a thread blocks.

mod records;
mod ring;

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use itt_trace::{Gap, Nanos, Timestamp};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Subject;
use super::blocked::{State, Window};
use crate::linux::clock::boot_time;
use crate::linux::process::Pid;
use crate::sampling::{Sighting, Source, ThreadId};
use records::{Record, Settings};
use ring::Ring;

/// Of one processor's buffer. An ordinary user may lock only so much memory, so smaller ones are tried too.
const RING_SIZES: [usize; 5] = [8 << 20, 4 << 20, 2 << 20, 512 << 10, 128 << 10];
const MAX_RING_TOTAL: usize = 64 << 20;
/// Blocks that are shorter than this are seen only now and then, in proportion to their time.
const LOOK_INTERVAL: Duration = Duration::from_millis(2);
/// Each processor counts its own period, so a thread that moves may go this many without a sample.
const MAX_PERIODS_UNSAMPLED: u64 = 3;

pub struct Perf {
    settings: Settings,
    /// The one process that is wanted, if its children are not.
    only: Option<Pid>,
    rings: Vec<Ring>,
    /// They write to the rings.
    events: Vec<OwnedFd>,
    /// Records from after the last look began, before which another ring may yet get one.
    held_back: Vec<(Timestamp, ThreadId, Record)>,
    threads: FxHashMap<ThreadId, Thread>,
    /// The threads that are blocked, and whose stack is not known yet.
    unexamined: FxHashSet<ThreadId>,
    lost: u64,
}

#[derive(Default)]
struct Thread {
    window: Option<Window>,
    on_processor_since: Option<Timestamp>,
    /// Its time on a processor since its last sample.
    unsampled: u64,
}

impl Perf {
    pub fn open(subject: &Subject, period: Nanos) -> io::Result<Self> {
        let (pid, first) = (subject.pid, subject.pid.live_thread());
        let mut settings = Settings { period, from_exec: subject.before_exec, in_kernel: true };
        let processors = online_processors()?;
        settings.in_kernel =
            processors.iter().take(1).all(|&one| records::open(settings, first, one).is_ok());
        let map = |size| -> io::Result<Vec<Ring>> {
            processors.iter().map(|&one| Ring::map(records::open(settings, first, one)?, size)).collect()
        };
        let mut sizes = RING_SIZES.into_iter().filter(|size| size * processors.len() <= MAX_RING_TOTAL);
        let rings = sizes.find_map(|size| map(size).ok()).ok_or(io::ErrorKind::PermissionDenied)?;
        let (events, held_back, threads, unexamined) = Default::default();
        let only = (!subject.follow_children).then_some(pid);
        let mut perf = Self { settings, only, rings, events, held_back, threads, unexamined, lost: 0 };
        if subject.before_exec {
            return Ok(perf);
        }
        // The second pass finds the threads that one without an event created during the first.
        let mut seen = FxHashSet::default();
        for tid in (0..2).flat_map(|_| pid.threads()).filter(|&tid| seen.insert(tid)) {
            match perf.add_thread(Pid(tid), first, &processors) {
                Err(_) if Pid(tid).status().is_dead() => continue,
                added => added?,
            }
            // If it is running after all, a look or a record will soon say so.
            perf.held_back.push((
                boot_time(),
                ThreadId { pid, tid },
                Record::SwitchedOut { preempted: false },
            ));
        }
        Ok(perf)
    }

    fn add_thread(&mut self, thread: Pid, owner_of_rings: Pid, processors: &[u32]) -> io::Result<()> {
        for (ring, &processor) in self.rings.iter().zip(processors).filter(|_| thread != owner_of_rings) {
            let event = records::open(self.settings, thread, processor)?;
            records::redirect(&event, &ring.event)?;
            self.events.push(event);
        }
        Ok(())
    }

    fn apply(&mut self, id: ThreadId, time: Timestamp, record: Record, mut report: impl FnMut(Sighting)) {
        if self.only.is_some_and(|pid| pid != id.pid) {
            return;
        }
        let thread = self.threads.entry(id).or_insert_with(|| {
            report(Sighting::Named(id.pid.thread_name(id.tid).unwrap_or_default()));
            Thread::default()
        });
        thread.unsampled += thread.on_processor_since.map_or(0, |since| time.since(since).0);
        thread.on_processor_since = thread.on_processor_since.and(Some(time));
        match record {
            Record::Sample { snapshot, in_kernel } => {
                let (unsampled, period) = (std::mem::take(&mut thread.unsampled), self.settings.period.0);
                let was_unseen = !self.settings.in_kernel && unsampled > MAX_PERIODS_UNSAMPLED * period;
                let unseen = Nanos(if was_unseen { unsampled - period } else { 0 });
                thread.on_processor_since = Some(time);
                self.unexamined.remove(&id);
                report(Sighting::Running { snapshot, in_kernel, unseen });
            }
            Record::SwitchedIn => {
                thread.on_processor_since = Some(time);
                self.unexamined.remove(&id);
                report(Sighting::Woke);
            }
            Record::SwitchedOut { preempted } => {
                thread.on_processor_since = None;
                if !preempted {
                    self.unexamined.insert(id);
                    report(Sighting::Blocked);
                }
            }
            Record::Named(name) => report(Sighting::Named(name)),
            Record::Ended => {
                self.threads.remove(&id);
                self.unexamined.remove(&id);
                report(Sighting::Ended);
            }
            Record::Created | Record::Lost(_) => {}
        }
    }

    /// Reads the stacks of the blocked threads. They count only if no record shows that the thread woke first.
    fn examine_blocked(&mut self) -> Vec<(Timestamp, ThreadId, Sighting)> {
        let mut examine = |id| {
            let window = &mut self.threads.get_mut(&id)?.window;
            *window = window.take().or_else(|| Window::open(id).ok());
            match window.as_mut()?.look().ok()? {
                State::Blocked(snapshot) => Some((boot_time(), id, Sighting::BlockedAt(snapshot))),
                _ => None,
            }
        };
        self.unexamined.drain().filter_map(&mut examine).collect()
    }

    fn drain(&mut self) {
        for ring in &mut self.rings {
            ring.drain(|bytes| match records::decode(bytes) {
                Some((.., Record::Lost(count))) => self.lost += count,
                decoded => self.held_back.extend(decoded),
            });
        }
    }
}

impl Source for Perf {
    fn period(&self) -> Nanos {
        self.settings.period
    }

    fn look(&mut self, report: &mut dyn FnMut(ThreadId, Timestamp, Sighting)) {
        std::thread::sleep(LOOK_INTERVAL);
        let horizon = boot_time();
        self.drain();
        self.held_back.sort_by_key(|(time, ..)| *time);
        let later = self.held_back.split_off(self.held_back.partition_point(|(time, ..)| *time <= horizon));
        for (time, id, record) in std::mem::replace(&mut self.held_back, later) {
            self.apply(id, time, record, |sighting| report(id, time, sighting));
        }
        let examined = self.examine_blocked();
        self.drain();
        for (time, id, sighting) in examined {
            if !self.held_back.iter().any(|&(earlier, thread, _)| thread == id && earlier < time) {
                report(id, time, sighting);
            }
        }
    }

    fn gaps(&self) -> Vec<Gap> {
        let reason =
            "call-stack samples came faster than they could be read; lower the rate of --sample".into();
        (self.lost > 0).then_some(Gap::Lost { events: self.lost, reason }).into_iter().collect()
    }
}

/// The kernel lists them as `0-3,6`.
fn online_processors() -> io::Result<Vec<u32>> {
    let list = std::fs::read_to_string("/sys/devices/system/cpu/online")?;
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    Ok(list.trim().split(',').filter_map(range).flatten().collect())
}
