//! The first thing that runs in a program.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{environment, modules, sys};
use crate::record;
use crate::session::Session;

const AT_NULL: u64 = 0;
const AT_PHDR: u64 = 3;
const AT_PHNUM: u64 = 5;

/// Runs as an IFUNC resolver, while glibc's loader relocates the payload. That is before every
/// constructor, even one of a library linked with `-z initfirst`.
pub extern "C" fn while_relocating() {
    start();
}

/// Runs as a constructor. musl has no IFUNCs, and does not call the loader's hook at start-up.
pub extern "C" fn as_constructor() {
    start();
    modules::announce_changes();
}

fn start() -> Option<()> {
    static STARTED: AtomicBool = AtomicBool::new(false);
    if STARTED.swap(true, Relaxed) {
        return None;
    }
    let stack = initial_stack()?;
    // SAFETY: the kernel put the argument count there, then the arguments, the environment and the
    // auxiliary vector, each with its terminator. No other thread exists yet.
    let (headers, count) = unsafe {
        let auxiliary = environment::remove_preload(stack.add(*stack as usize + 2).cast()).cast::<[u64; 2]>();
        let entries = (0..).map(|i| *auxiliary.add(i)).take_while(|[key, _]| *key != AT_NULL);
        let value = |wanted| entries.clone().find(|[key, _]| *key == wanted).map(|[_, value]| value);
        (value(AT_PHDR)?, value(AT_PHNUM)?)
    };
    record::start(Session::connect()?)?;
    // SAFETY: these are the program's own headers.
    unsafe { modules::start(headers, count as usize) };
    Some(())
}

/// No loader passes this to a resolver, and the symbols that hold it may not be filled in yet.
fn initial_stack() -> Option<*mut u64> {
    const FIELDS_AFTER_NAME: usize = 26;
    let mut buffer = [0; 1024];
    let status = sys::File::open(c"/proc/self/stat").ok()?.read(&mut buffer).ok()?;
    let after_name = status.rsplit(|&byte| byte == b')').next()?;
    let field = after_name.split(|&byte| byte == b' ').nth(FIELDS_AFTER_NAME)?;
    let address: u64 = core::str::from_utf8(field).ok()?.parse().ok()?;
    (address != 0).then_some(address as *mut u64)
}
