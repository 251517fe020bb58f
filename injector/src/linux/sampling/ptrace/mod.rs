//! Samples by the right to debug. At each tick the running threads are stopped for a moment; blocked ones
//! are only looked at.

mod family;
mod hold;
mod transfer;

use std::sync::TryLockError;
use std::time::{Duration, Instant};

use itt_trace::{Gap, Nanos, Timestamp};
use rustc_hash::FxHashMap;

use super::Subject;
use super::blocked::{State, Window};
use crate::linux::clock::boot_time;
use crate::linux::debugger::FOLLOWING_EXEC;
use crate::linux::process::Pid;
use crate::sampling::{Sighting, Source, ThreadId};
use family::Family;
use hold::{Hold, Progress};

/// A thread that has a processor stops within this time, which is too short to sleep through.
const SPIN: Duration = Duration::from_micros(60);
const NAP: Duration = Duration::from_micros(50);
/// So that a low rate does not delay the end of the recording.
const MAX_SLEEP: Duration = Duration::from_millis(20);
const NAME_INTERVAL: Nanos = Nanos(100_000_000);
/// At the end, for threads to stop so that they can be let go.
const PATIENCE: Duration = Duration::from_secs(1);

type Report<'a> = dyn FnMut(ThreadId, Timestamp, Sighting) + 'a;

pub struct Ptrace {
    subject: Subject,
    period: Nanos,
    family: Family,
    threads: FxHashMap<ThreadId, Thread>,
    holds: Vec<Hold>,
    last_tick: Timestamp,
    next_tick: Instant,
    /// Samples that could not be taken, since the thread could not be debugged.
    denied: u64,
}

struct Thread {
    window: Option<Window>,
    name: String,
    named_at: Timestamp,
    first_seen: Timestamp,
    /// It was let go into a stop of its process, of which its parent has not been told.
    is_stopping: bool,
}

impl Ptrace {
    pub fn new(subject: Subject, period: Nanos) -> Self {
        let (family, (threads, holds)) =
            (Family::new(subject.pid, subject.follow_children), Default::default());
        let next_tick = Instant::now() + Duration::from_nanos(period.0);
        Self { subject, period, family, threads, holds, last_tick: boot_time(), next_tick, denied: 0 }
    }

    /// What is seen at a tick stands for the time since the one before.
    fn tick(&mut self, may_stop: bool, report: &mut Report) {
        let now = boot_time();
        let since = std::mem::replace(&mut self.last_tick, now);
        for id in self.family.search() {
            let (name, named_at) = Default::default();
            self.threads.entry(id).or_insert(Thread {
                window: None,
                name,
                named_at,
                first_seen: now,
                is_stopping: false,
            });
        }
        let mut running = Vec::new();
        self.threads.retain(|&id, thread| {
            if self.holds.iter().any(|hold| hold.id == id && !hold.is_transferring()) {
                return true;
            }
            thread.window = thread.window.take().or_else(|| Window::open(id).ok());
            let state = thread.window.as_mut().and_then(|window| window.look().ok());
            if matches!(state, Some(State::Running | State::Blocked(_))) {
                thread.rename(id, since, report);
            }
            match state {
                Some(State::StillBlocked) => {}
                Some(State::Running) => {
                    report(id, since, Sighting::Woke);
                    running.push(id);
                }
                Some(State::Blocked(snapshot)) => {
                    report(id, since, Sighting::Blocked);
                    report(id, now, Sighting::BlockedAt(snapshot));
                    if std::mem::take(&mut thread.is_stopping) {
                        let _ = rustix::process::kill_process(
                            rustix::process::getpid(),
                            rustix::process::Signal::CHILD,
                        );
                    }
                }
                None if !Pid(id.tid).status().is_dead() => {
                    thread.window = None;
                    self.denied += 1;
                }
                Some(State::Dead) | None => {
                    // Not earlier, or it could come before the thread's own last events.
                    report(id, boot_time(), Sighting::Ended);
                    return false;
                }
            }
            true
        });
        running.retain(|&id| {
            may_stop && !(self.subject.is_starting)(id.pid) && self.holds.iter().all(|hold| hold.id != id)
        });
        for id in running {
            match Hold::begin(id) {
                Ok(hold) => self.holds.push(hold),
                Err(_) => self.denied += u64::from(!Pid(id.tid).status().is_dead()),
            }
        }
    }

    /// Samples the held threads as they stop, until none is left or the deadline comes.
    fn serve_holds(&mut self, deadline: Instant, give_up: bool, report: &mut Report) {
        let (mut active_at, mut samples) = (Instant::now(), Vec::new());
        while !self.holds.is_empty() {
            let is_late = Instant::now() >= deadline;
            self.holds.retain_mut(|hold| {
                let id = hold.id;
                let sample = |snapshot, in_kernel| {
                    samples.push((
                        id,
                        boot_time(),
                        Sighting::Running { snapshot, in_kernel, unseen: Nanos(0) },
                    ));
                };
                match hold.advance(give_up, sample) {
                    Progress::Waiting => !(is_late && hold.is_over()),
                    Progress::Transferring => {
                        active_at = Instant::now();
                        true
                    }
                    Progress::Released { by_job_control } => {
                        self.threads.entry(id).and_modify(|thread| thread.is_stopping = by_job_control);
                        false
                    }
                }
            });
            if is_late {
                break;
            } else if active_at.elapsed() > SPIN && !self.holds.is_empty() {
                std::thread::sleep(NAP);
            }
        }
        // Unwinding them waits until no thread does.
        samples.into_iter().for_each(|(id, time, sighting)| report(id, time, sighting));
    }
}

impl Thread {
    /// Threads mostly get their names just after they start.
    fn rename(&mut self, id: ThreadId, now: Timestamp, report: &mut Report) {
        if now.since(self.named_at) >= self.named_at.since(self.first_seen).min(NAME_INTERVAL) {
            self.named_at = now;
            if let Some(name) = id.pid.thread_name(id.tid).filter(|name| *name != self.name) {
                self.name.clone_from(&name);
                report(id, now, Sighting::Named(name));
            }
        }
    }
}

impl Source for Ptrace {
    fn period(&self) -> Nanos {
        self.period
    }

    fn look(&mut self, report: &mut Report) {
        if self.holds.is_empty() {
            std::thread::sleep(self.next_tick.saturating_duration_since(Instant::now()).min(MAX_SLEEP));
        }
        let undisturbed = FOLLOWING_EXEC.try_lock();
        let now = Instant::now();
        if now >= self.next_tick {
            let period = Duration::from_nanos(self.period.0);
            self.next_tick = (self.next_tick + period).max(now + period / 2);
            self.tick(!matches!(undisturbed, Err(TryLockError::WouldBlock)), report);
        }
        // Whoever waits for the lock gets it before a thread that is slow to stop is waited for.
        self.serve_holds(Instant::now() + SPIN, false, report);
        drop(undisturbed);
        self.serve_holds(self.next_tick.min(now + MAX_SLEEP), false, report);
    }

    fn gaps(&self) -> Vec<Gap> {
        let reason =
            "the system forbids perf events, and some threads could not be debugged to sample them".into();
        (self.denied > 0).then_some(Gap::Lost { events: self.denied, reason }).into_iter().collect()
    }
}

impl Drop for Ptrace {
    /// A thread that has not stopped by then is let go by the kernel, as the sampler's thread ends.
    fn drop(&mut self) {
        let deadline = Instant::now() + PATIENCE;
        while !self.holds.is_empty() && Instant::now() < deadline {
            self.holds.iter().filter(|hold| hold.is_transferring()).for_each(Hold::interrupt);
            self.serve_holds(Instant::now() + 10 * NAP, true, &mut |_, _, _| {});
        }
    }
}
