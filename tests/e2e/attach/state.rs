//! What can be seen of a process from outside, and must be the same after a detach.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::process::Pid;

const PAYLOAD: &str = "memfd:itt-inject-payload";

pub struct State {
    /// The lines of `/proc/PID/maps`.
    pub mappings: Vec<String>,
    /// By address and name; all that is executable but the payload.
    pub code: BTreeMap<(u64, String), Vec<u8>>,
    pub descriptors: Vec<PathBuf>,
    /// Which signals are caught and ignored.
    pub signals: Vec<String>,
}

impl State {
    pub fn of(pid: Pid) -> State {
        let folder = live_thread(pid);
        let lines = |name| {
            let text = fs::read_to_string(folder.join(name)).expect("read from /proc");
            text.lines().map(String::from).collect::<Vec<_>>()
        };
        let (mappings, mut signals) = (lines("maps"), lines("status"));
        signals.retain(|line| line.starts_with("SigCgt") || line.starts_with("SigIgn"));
        let memory = File::open(folder.join("mem")).expect("open the process's memory");
        let code = mappings.iter().filter_map(|line| read_code(&memory, line)).collect();
        let links = entries(&folder.join("fd")).into_iter().filter_map(|link| link.read_link().ok());
        State { code, descriptors: links.collect(), mappings, signals }
    }

    pub fn count(&self, name: &str) -> usize {
        self.mappings.iter().filter(|line| line.contains(name)).count()
    }

    pub fn has_payload(&self) -> bool {
        self.count(PAYLOAD) > 0
    }

    /// The payload itself may have been added.
    #[track_caller]
    pub fn assert_same_as(&self, before: &State) {
        self.assert_same_code_as(before);
        assert_eq!(Vec::from_iter(self.code.keys()), Vec::from_iter(before.code.keys()));
        assert_eq!((&self.descriptors, &self.signals), (&before.descriptors, &before.signals));
    }

    /// Compares the modules that both have.
    #[track_caller]
    pub fn assert_same_code_as(&self, before: &State) {
        for (place, bytes) in &self.code {
            assert!(before.code.get(place).is_none_or(|old| old == bytes), "{place:x?} has changed");
        }
        self.assert_is_detached();
    }

    /// Neither trampolines nor shared memory are left.
    #[track_caller]
    pub fn assert_is_detached(&self) {
        let trampolines = self.code.keys().filter(|(_, name)| name.is_empty()).count();
        assert_eq!((trampolines, self.count("itt-inject-events")), (0, 0), "{:#?}", self.mappings);
    }

    /// The code is what the files hold.
    #[track_caller]
    pub fn assert_code_is_from_files(&self) {
        for ((start, name), bytes) in self.code.iter().filter(|((_, name), _)| name.starts_with('/')) {
            let line = self.mappings.iter().find(|line| range_of(line).0 == *start).expect("its mapping");
            let offset = hexadecimal(line.split(' ').nth(2).expect("an offset")) as usize;
            let file = fs::read(name).expect("read a module");
            assert!(file[offset..].iter().zip(bytes).all(|(a, b)| a == b), "{name} has changed");
        }
    }
}

/// The first thread shows nothing once it has exited.
fn live_thread(pid: Pid) -> PathBuf {
    let threads = entries(format!("/proc/{pid}/task").as_ref());
    threads.into_iter().find(|thread| thread.join("exe").read_link().is_ok()).expect("a living process")
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).expect("list a folder of /proc").flatten().map(|entry| entry.path()).collect()
}

fn read_code(memory: &File, line: &str) -> Option<((u64, String), Vec<u8>)> {
    let fields: Vec<_> = line.split_whitespace().collect();
    if !fields[1].contains('x') || line.contains(PAYLOAD) {
        return None;
    }
    let (start, end) = range_of(line);
    let mut bytes = vec![0; (end - start) as usize];
    // A library may be unloaded meanwhile, and [vsyscall] cannot be read.
    memory.read_exact_at(&mut bytes, start).ok()?;
    Some(((start, fields[5..].join(" ")), bytes))
}

fn range_of(line: &str) -> (u64, u64) {
    let mut bounds = line.split([' ', '-']).map(hexadecimal);
    (bounds.next().expect("a start"), bounds.next().expect("an end"))
}

fn hexadecimal(digits: &str) -> u64 {
    u64::from_str_radix(digits, 16).expect("a hexadecimal number")
}
