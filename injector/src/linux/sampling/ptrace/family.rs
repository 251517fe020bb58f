//! Finds the threads of a process and of its descendants, by looking through /proc.

use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use crate::linux::process::Pid;
use crate::sampling::ThreadId;

const MAX_INTERVAL: Duration = Duration::from_millis(200);
/// The search takes no more than this part of the time.
const DUTY_DIVISOR: u32 = 100;

pub struct Family {
    processes: FxHashSet<Pid>,
    /// The children that were there before the recording, or nothing if no child is followed.
    strangers: Option<FxHashSet<Pid>>,
    newest_id: Option<String>,
    earliest: Instant,
    latest: Instant,
}

impl Family {
    pub fn new(pid: Pid, follow_children: bool) -> Self {
        let strangers =
            follow_children.then(|| pid.threads().into_iter().flat_map(|tid| children(pid, tid)).collect());
        let now = Instant::now();
        Self {
            processes: [pid].into_iter().collect(),
            strangers,
            newest_id: None,
            earliest: now,
            latest: now,
        }
    }

    /// All their threads, unless it is too soon to look again.
    pub fn search(&mut self) -> Vec<ThreadId> {
        let began = Instant::now();
        if began < self.earliest {
            return Vec::new();
        }
        let newest_id = std::fs::read_to_string("/proc/loadavg")
            .ok()
            .and_then(|line| Some(line.rsplit(' ').next()?.into()));
        if std::mem::replace(&mut self.newest_id, newest_id) == self.newest_id && began < self.latest {
            return Vec::new();
        }
        let (mut found, mut waiting) = (Vec::new(), Vec::from_iter(self.processes.drain()));
        while let Some(pid) = waiting.pop() {
            let threads = pid.threads();
            if threads.is_empty() || !self.processes.insert(pid) {
                continue;
            }
            for tid in threads {
                found.push(ThreadId { pid, tid });
                if let Some(strangers) = &self.strangers {
                    waiting.extend(children(pid, tid).into_iter().filter(|child| !strangers.contains(child)));
                }
            }
        }
        (self.earliest, self.latest) =
            (began + (began.elapsed() * DUTY_DIVISOR).min(MAX_INTERVAL), began + MAX_INTERVAL);
        found
    }
}

fn children(pid: Pid, tid: u32) -> Vec<Pid> {
    let list = std::fs::read_to_string(pid.proc_path(&format!("task/{tid}/children"))).unwrap_or_default();
    list.split_whitespace().filter_map(|child| child.parse().ok().map(Pid)).collect()
}
