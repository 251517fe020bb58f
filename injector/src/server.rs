//! Answers the payloads' requests.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use itt_abi::control::{circumstance, request};
use itt_trace::Gap;
use rustc_hash::FxHashMap;

use crate::console;
use crate::hooks::{Announcement, Installer, Loaded};
use crate::linux::conversation::Conversation;
use crate::linux::maps::Address;
use crate::linux::process::{Pid, Watch};
use crate::linux::session::{self, Session};
use crate::linux::{debugger, program};
use crate::record::round::Notice;
use crate::stacks::Spaces;
use crate::sync::lock;

const HOUSEKEEPING_INTERVAL: Duration = Duration::from_millis(100);

/// An `exec` whose outcome is not known yet.
struct Starting {
    program: String,
    watch: Watch,
    /// Why the payload was left out, if it was.
    obstacle: Option<String>,
}

pub struct Server {
    pub session: Arc<Session>,
    pub installer: Installer,
    starting: Mutex<FxHashMap<Pid, Starting>>,
    following: AtomicBool,
    /// Kept up to date if stacks will be unwound.
    spaces: Option<Arc<Spaces>>,
}

impl Server {
    pub fn start(session: Arc<Session>, installer: Installer, spaces: Option<Arc<Spaces>>) -> Arc<Self> {
        let server = Arc::new(Self {
            session,
            installer,
            starting: Mutex::default(),
            following: AtomicBool::new(true),
            spaces,
        });
        let listening = server.clone();
        thread::spawn(move || listening.listen());
        server
    }

    /// Whether every traced process has gone, and no other is on its way.
    pub fn is_done(&self) -> bool {
        self.session.is_deserted(|| !self.is_expecting())
    }

    /// Programs that start from now on run without the payload.
    pub fn stop_following(&self) {
        self.following.store(false, Release);
    }

    /// Whether some process is about to load the payload.
    pub fn is_expecting(&self) -> bool {
        self.settle(|starting| starting.watch.has_ended());
        lock(&self.starting).values().any(|starting| starting.obstacle.is_none())
    }

    /// Whether the process has begun an `exec` whose outcome is not known yet.
    pub fn is_starting(&self, pid: Pid) -> bool {
        lock(&self.starting).contains_key(&pid)
    }

    /// Names the programs that never reported in.
    pub fn finish(&self) {
        self.settle(|_| true);
    }

    fn settle(&self, is_over: impl Fn(&Starting) -> bool) {
        for (pid, starting) in lock(&self.starting).extract_if(|_, starting| is_over(starting)) {
            self.report_unstarted(pid, starting);
        }
    }

    fn report_unstarted(&self, pid: Pid, starting: Starting) {
        let reason =
            starting.obstacle.unwrap_or_else(|| "it ended, or went on, without loading the payload".into());
        self.untraced(pid, starting.program, reason);
    }

    fn untraced(&self, pid: Pid, program: String, reason: String) {
        self.installer.catalog.notify(Notice::Gap(Gap::Untraced { pid: pid.0, program, reason }));
    }

    pub fn expect(&self, pid: Pid, program: &Path) {
        let starting =
            Starting { program: program.display().to_string(), watch: Watch::new(pid), obstacle: None };
        if let Some(earlier) = lock(&self.starting).insert(pid, starting) {
            self.report_unstarted(pid, earlier);
        }
    }

    fn listen(self: Arc<Self>) {
        let (shared, identities) = (self.session.shared, &self.session.identities);
        loop {
            let rung = shared.doorbell.load(Acquire);
            // A process can be stopped in mid-conversation, so each has a thread of its own.
            for conversation in
                shared.mailboxes.iter().filter_map(|mailbox| Conversation::accept(mailbox, identities))
            {
                let server = self.clone();
                thread::spawn(move || server.serve(conversation));
            }
            session::wait(&shared.doorbell, rung, HOUSEKEEPING_INTERVAL);
            if shared.doorbell.load(Acquire) == rung {
                shared.mailboxes.iter().for_each(|mailbox| Conversation::reclaim(mailbox, identities));
                self.settle(|starting| starting.watch.has_ended());
            }
        }
    }

    fn serve(&self, mut conversation: Conversation) {
        let (pid, words) = (conversation.pid, std::mem::take(&mut conversation.words));
        let notify = |notice| self.installer.catalog.notify(notice);
        match (conversation.request, &words[..]) {
            (request::START | request::MODULES, &[routines, circumstances, hook, ref modules @ ..]) => {
                let module = |&[bias, inside, new]: &[u64; 3]| Loaded {
                    bias,
                    inside: Address(inside),
                    is_new: new != 0,
                };
                let announcement = Announcement {
                    routines: Address(routines),
                    modules: modules.as_chunks().0.iter().map(module).collect(),
                    loader_hook: (hook != 0).then_some(Address(hook)),
                    relocated: circumstances & circumstance::RELOCATED != 0,
                    stopped: circumstances & circumstance::STOPPED != 0,
                };
                if conversation.request == request::START {
                    self.started(pid, &announcement);
                }
                self.install(&mut conversation, &announcement);
                self.spaces.iter().for_each(|spaces| drop(spaces.read(pid)));
            }
            (request::EXEC, &[tid, folder, reachable, ref path @ ..]) if self.following.load(Acquire) => {
                let path = bytemuck::cast_slice(path).split(|&byte| byte == 0).next().unwrap_or_default();
                let path = Path::new(OsStr::from_bytes(path));
                return self.exec(conversation, Pid(tid as u32), folder as i32, path, reachable != 0);
            }
            (request::EXEC_FAILED, _) => drop(lock(&self.starting).remove(&pid)),
            (request::EXIT, _) => {
                for tid in pid.threads() {
                    pid.thread_name(tid)
                        .into_iter()
                        .for_each(|name| notify(Notice::ThreadName { pid, tid, name }));
                }
            }
            (request::FOREIGN, _) => {
                self.untraced(pid, "a child".into(), "it is in another pid namespace".into())
            }
            _ => {}
        }
        conversation.close("");
    }

    fn started(&self, pid: Pid, announcement: &Announcement) {
        let program = lock(&self.starting).remove(&pid).map(|starting| starting.program).unwrap_or_default();
        let name = Path::new(&program).file_name().unwrap_or_default().to_string_lossy().into_owned();
        self.installer.catalog.notify(Notice::ProcessName { pid, name });
        if announcement.modules.is_empty() {
            self.untraced(pid, program, "its loader keeps no list of modules for debuggers".into());
        }
    }

    fn install(&self, conversation: &mut Conversation, announcement: &Announcement) {
        let pid = conversation.pid;
        let installed = self.installer.install(conversation, announcement);
        if let Err(mistakes) = self.installer.catalog.take_mistakes() {
            console::error(&mistakes.into());
        }
        if let Err(error) = installed
            && !Watch::new(pid).has_ended()
        {
            let reason = format!("the modules that it has just loaded cannot be examined: {error}");
            self.untraced(pid, pid.thread_name(pid.0).unwrap_or_default(), reason);
        }
    }

    fn exec(&self, conversation: Conversation, thread: Pid, folder: i32, path: &Path, reachable: bool) {
        let pid = conversation.pid;
        let locate =
            |folder: i32, path: &Path| match (path.strip_prefix("/proc/self"), path.strip_prefix("/")) {
                (Ok(rest), _) => pid.proc_path("").join(rest),
                (_, Ok(rest)) => pid.proc_path("root").join(rest),
                _ if folder < 0 => pid.proc_path("cwd").join(path),
                _ => pid.proc_path(&format!("fd/{folder}")).components().chain(path.components()).collect(),
            };
        // Privileges that it has kept through a change of user end with the `exec`.
        let is_same_user = thread.status().field("Uid") == Pid(std::process::id()).status().field("Uid");
        let way_in = match reachable && is_same_user && !self.session.identities.are_foreign() {
            true => program::inspect(&locate(folder, path), |path| locate(-1, path))
                .map_err(|error| error.to_string()),
            false => {
                Err("it runs as another user, or without this /proc, and so cannot open the payload".into())
            }
        };
        self.expect(pid, path);
        let mut conversation = Some(conversation);
        let mut close = |verdict: &str| conversation.take().into_iter().for_each(|open| open.close(verdict));
        let outcome = way_in.and_then(|way_in| {
            match self.session.preloads(&way_in).map_err(|error| error.to_string())? {
                Some(libraries) => {
                    close(&libraries);
                    Ok(())
                }
                None => debugger::follow_exec(&self.session, pid, thread, || close(""))
                    .map_err(|error| error.to_string()),
            }
        });
        if let (Err(obstacle), Some(starting)) = (outcome, lock(&self.starting).get_mut(&pid)) {
            starting.obstacle = Some(obstacle);
        }
        close("");
    }
}
