//! Tells whether a process's seccomp filters could kill it for the system calls that it would make for us.

use libc::sock_filter as Instruction;

use super::Error;
use super::stopped::{self, Stopped};
use crate::linux::process::Pid;

const PTRACE_SECCOMP_GET_FILTER: u32 = 0x420c;
const AUDIT_ARCH_X86_64: u32 = 0xc000_003e;
const FILTER_MODE: u32 = 2;

/// What the stub and the payload use.
const USED: [i64; 21] = {
    use libc::*;
    [
        SYS_memfd_create,
        SYS_mmap,
        SYS_mprotect,
        SYS_munmap,
        SYS_madvise,
        SYS_close,
        SYS_flock,
        SYS_futex,
        SYS_getpid,
        SYS_getppid,
        SYS_gettid,
        SYS_prctl,
        SYS_rt_sigaction,
        SYS_rt_sigprocmask,
        SYS_sigaltstack,
        SYS_clock_gettime,
        SYS_open,
        SYS_access,
        SYS_restart_syscall,
        SYS_rt_sigreturn,
        SYS_rt_tgsigqueueinfo,
    ]
};

pub fn check(process: &Stopped) -> Result<(), Error> {
    let filters_of = |pid: Pid| {
        let status = pid.status();
        (status.number("Seccomp").unwrap_or(0), status.number("Seccomp_filters"))
    };
    let own = filters_of(Pid(std::process::id()));
    let is_safe = |tid: Pid| match filters_of(tid) {
        (0, _) => true,
        // Only an administrator can read filters. As many as the injector has are those of the container
        // that both are in.
        theirs @ (FILTER_MODE, _) => match read_filters(tid) {
            Some(filters) => {
                !filters.iter().any(|filter| USED.iter().any(|&number| may_kill(filter, number as u32)))
            }
            None => theirs == own,
        },
        _ => false,
    };
    if process.threads.iter().all(|thread| is_safe(thread.tid)) { Ok(()) } else { Err(Error::Seccomp) }
}

fn read_filters(tid: Pid) -> Option<Vec<Vec<Instruction>>> {
    let read = |index| {
        let mut filter = vec![Instruction { code: 0, jt: 0, jf: 0, k: 0 }; libc::BPF_MAXINSNS as usize];
        // SAFETY: no filter is longer than the buffer.
        let length =
            unsafe { stopped::request(PTRACE_SECCOMP_GET_FILTER, tid, index, filter.as_mut_ptr() as usize) }
                .ok()?;
        filter.truncate(length);
        Some(filter)
    };
    Some((0..).map_while(read).collect::<Vec<_>>()).filter(|filters| !filters.is_empty())
}

/// Follows both ways at every test of something other than the call's number.
fn may_kill(filter: &[Instruction], number: u32) -> bool {
    use libc::{
        BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET,
    };
    let mut seen = rustc_hash::FxHashSet::default();
    let mut pending = vec![(0, None)];
    while let Some(state @ (position, value)) = pending.pop() {
        let Some(&Instruction { code, jt, jf, k }) = filter.get(position).filter(|_| seen.insert(state))
        else {
            continue;
        };
        let (code, next) = (u32::from(code), position + 1);
        match (code & 7, code & !7) {
            (BPF_RET, source) => {
                let action = k & libc::SECCOMP_RET_ACTION_FULL;
                if source != 0
                    || [libc::SECCOMP_RET_KILL_PROCESS, libc::SECCOMP_RET_KILL_THREAD, libc::SECCOMP_RET_TRAP]
                        .contains(&action)
                {
                    return true;
                }
            }
            (BPF_JMP, BPF_JA) => pending.push((next + k as usize, value)),
            (BPF_JMP, test) => {
                let outcome = value.and_then(|value: u32| match test {
                    BPF_JEQ => Some(value == k),
                    BPF_JGT => Some(value > k),
                    BPF_JGE => Some(value >= k),
                    BPF_JSET => Some(value & k != 0),
                    _ => None,
                });
                let ways = [(true, jt), (false, jf)]
                    .into_iter()
                    .filter(|&(way, _)| outcome.is_none_or(|outcome| outcome == way));
                pending.extend(ways.map(|(_, distance)| (next + usize::from(distance), value)));
            }
            (BPF_LD, BPF_ABS) => pending.push((
                next,
                [(0, number), (4, AUDIT_ARCH_X86_64)].iter().find(|field| field.0 == k).map(|field| field.1),
            )),
            (BPF_ALU, BPF_AND) => pending.push((next, value.map(|value| value & k))),
            _ => pending.push((next, None)),
        }
    }
    false
}
