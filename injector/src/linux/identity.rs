//! Who the traced processes are, when they are not like the injector.
//!
//! A payload states its own ids, which in a container are not ours. And root may attach to another user's
//! process, which could then name any process at all in a request.

use std::path::PathBuf;
use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::process::{Pid, Status};
use crate::sync::lock;

/// Added to the id of a process that has gone before it could be found. No process has such an id.
const UNKNOWN: u32 = 1 << 30;

#[derive(Default)]
pub struct Identities {
    /// The attached process's pid namespace, if it is not ours.
    namespace: Option<PathBuf>,
    /// Its user ids, if they are not ours.
    user: Option<String>,
    /// It is in another user namespace.
    elsewhere: bool,
    translated: Mutex<FxHashMap<u32, Pid>>,
}

impl Identities {
    pub fn of(pid: Pid) -> Self {
        let own = Pid(std::process::id());
        let link = |pid: Pid, entry| pid.proc_path(entry).read_link().ok();
        let differing = |entry| link(pid, entry).filter(|theirs| Some(theirs) != link(own, entry).as_ref());
        let user = user_of(pid).filter(|theirs| Some(theirs) != user_of(own).as_ref());
        Self {
            namespace: differing("ns/pid"),
            user,
            elsewhere: differing("ns/user").is_some(),
            translated: Mutex::default(),
        }
    }

    /// Whether new programs are unable to open the injector's files.
    pub fn are_foreign(&self) -> bool {
        self.namespace.is_some() || self.user.is_some() || self.elsewhere
    }

    pub fn may_serve(&self, pid: Pid) -> bool {
        self.user.is_none() || self.user == user_of(pid)
    }

    pub fn process(&self, stated: u32) -> Pid {
        self.translate(stated, Pid::all).unwrap_or(Pid(stated | UNKNOWN))
    }

    pub fn thread(&self, pid: Pid, stated: u32) -> u32 {
        self.translate(stated, || pid.threads().into_iter().map(Pid).collect()).map_or(stated, |tid| tid.0)
    }

    fn translate(&self, stated: u32, candidates: impl FnOnce() -> Vec<Pid>) -> Option<Pid> {
        let Some(namespace) = &self.namespace else { return Some(Pid(stated)) };
        let mut translated = lock(&self.translated);
        if let Some(&known) = translated.get(&stated) {
            return Some(known).filter(|known| known.0 != 0);
        }
        let is_inside = |pid: &Pid| pid.proc_path("ns/pid").read_link().is_ok_and(|link| link == *namespace);
        let found = candidates()
            .into_iter()
            .filter(is_inside)
            .find(|pid| innermost_id(&pid.status()) == Some(stated));
        // Remembered even when missing, so that one thread's events all get the same id.
        translated.insert(stated, found.unwrap_or(Pid(0)));
        found
    }
}

fn user_of(pid: Pid) -> Option<String> {
    pid.status().field("Uid").map(str::to_owned)
}

fn innermost_id(status: &Status) -> Option<u32> {
    status.field("NSpid")?.split_whitespace().next_back()?.parse().ok()
}
