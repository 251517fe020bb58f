//! Answers the payloads' requests.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use itt_abi::control::request;
use itt_trace::Gap;
use rustc_hash::FxHashMap;

use crate::hooks::{Installer, Loaded};
use crate::linux::conversation::Conversation;
use crate::linux::maps::Address;
use crate::linux::process::{Pid, Watch};
use crate::linux::program;
use crate::linux::session::{self, Session};
use crate::record::round::Notice;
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
    session: Arc<Session>,
    pub installer: Installer,
    starting: Mutex<FxHashMap<Pid, Starting>>,
}

impl Server {
    /// `first` is the process that the injector has launched.
    pub fn start(session: Arc<Session>, installer: Installer, first: Pid, program: &Path) -> Arc<Self> {
        let server = Arc::new(Self { session, installer, starting: Mutex::default() });
        server.expect(first, program, None);
        let listening = server.clone();
        thread::spawn(move || listening.listen());
        server
    }

    /// Whether every traced process has gone, and no other is on its way.
    pub fn is_done(&self) -> bool {
        self.session.is_deserted(|| {
            self.settle(|starting| starting.watch.has_ended());
            lock(&self.starting).values().all(|starting| starting.obstacle.is_some())
        })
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

    fn expect(&self, pid: Pid, program: &Path, obstacle: Option<String>) {
        let starting = Starting { program: program.display().to_string(), watch: Watch::new(pid), obstacle };
        if let Some(earlier) = lock(&self.starting).insert(pid, starting) {
            self.report_unstarted(pid, earlier);
        }
    }

    fn listen(self: Arc<Self>) {
        let shared = self.session.shared;
        loop {
            let rung = shared.doorbell.load(Acquire);
            // A process can be stopped in mid-conversation, so each has a thread of its own.
            for conversation in shared.mailboxes.iter().filter_map(Conversation::accept) {
                let server = self.clone();
                thread::spawn(move || server.serve(conversation));
            }
            session::wait(&shared.doorbell, rung, HOUSEKEEPING_INTERVAL);
            if shared.doorbell.load(Acquire) == rung {
                shared.mailboxes.iter().for_each(Conversation::reclaim);
                self.settle(|starting| starting.watch.has_ended());
            }
        }
    }

    fn serve(&self, mut conversation: Conversation) {
        let (pid, words) = (conversation.pid, std::mem::take(&mut conversation.words));
        let notify = |notice| self.installer.catalog.notify(notice);
        match (conversation.request, &words[..]) {
            (request::START, &[table, bias, hook]) => {
                let started =
                    lock(&self.starting).remove(&pid).map(|starting| PathBuf::from(starting.program));
                let name = started
                    .as_deref()
                    .and_then(Path::file_name)
                    .map(|name| name.to_string_lossy().into_owned());
                notify(Notice::ProcessName { pid, name: name.clone().unwrap_or_default() });
                if hook == 0 {
                    self.untraced(
                        pid,
                        name.unwrap_or_default(),
                        "its loader keeps no list of modules for debuggers".into(),
                    );
                } else {
                    let hook = Address(hook);
                    let loader = Loaded {
                        bias,
                        inside: hook,
                        is_new: true,
                        is_relocated: false,
                        loader_hook: Some(hook),
                    };
                    self.install(&mut conversation, table, &[loader]);
                }
            }
            (request::MODULES, &[table, relocated, ref modules @ ..]) => {
                let module = |&[bias, inside, new]: &[u64; 3]| Loaded {
                    bias,
                    inside: Address(inside),
                    is_new: new != 0,
                    is_relocated: relocated != 0,
                    loader_hook: None,
                };
                self.install(
                    &mut conversation,
                    table,
                    &modules.as_chunks().0.iter().map(module).collect::<Vec<_>>(),
                );
            }
            (request::EXEC, &[folder, reachable, ref path @ ..]) => {
                let path = bytemuck::cast_slice(path).split(|&byte| byte == 0).next().unwrap_or_default();
                if let Some(first) =
                    self.before_exec(pid, folder as i32, Path::new(OsStr::from_bytes(path)), reachable != 0)
                {
                    return conversation.close(1, &first);
                }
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
        conversation.close(0, "");
    }

    fn install(&self, conversation: &mut Conversation, table: u64, modules: &[Loaded]) {
        let pid = conversation.pid;
        if let Err(error) = self.installer.install(conversation, Address(table), modules)
            && !Watch::new(pid).has_ended()
        {
            let reason = format!("the modules that it has just loaded cannot be examined: {error}");
            self.untraced(pid, pid.thread_name(pid.0).unwrap_or_default(), reason);
        }
    }

    /// If the program is to be traced: the library that must be preloaded first, which may be empty.
    fn before_exec(&self, pid: Pid, folder: i32, path: &Path, reachable: bool) -> Option<String> {
        let locate =
            |folder: i32, path: &Path| match (path.strip_prefix("/proc/self"), path.strip_prefix("/")) {
                (Ok(rest), _) => pid.proc_path("").join(rest),
                (_, Ok(rest)) => pid.proc_path("root").join(rest),
                _ if folder < 0 => pid.proc_path("cwd").join(path),
                _ => pid.proc_path(&format!("fd/{folder}")).components().chain(path.components()).collect(),
            };
        let inspected = match reachable {
            true => program::inspect(&locate(folder, path), |path| locate(-1, path))
                .map_err(|error| error.to_string()),
            false => {
                Err("it runs as another user, or without this /proc, and so cannot open the payload".into())
            }
        };
        self.expect(pid, path, inspected.as_ref().err().cloned());
        inspected.ok().map(|program| program.preload_first.unwrap_or_default())
    }
}
