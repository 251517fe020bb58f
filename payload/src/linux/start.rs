//! The ways into a program: preloaded, or mapped by the injector and then called.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use itt_abi::control::{circumstance, request};
use itt_abi::resident::command::{NONE, RETIRE, START};

use super::loader::{self, Loaded, ProgramHeader};
use super::sys::File;
use super::{environment, modules, signals};
use crate::session::Session;
use crate::{record, scripts};

const AT_NULL: u64 = 0;
const AT_PHDR: u64 = 3;
const AT_PHNUM: u64 = 5;

/// Runs as an IFUNC resolver, while glibc's loader relocates the payload. That is before every
/// constructor, even one of a library linked with `-z initfirst`.
pub extern "C" fn while_relocating() {
    start_preloaded();
}

/// Runs as a constructor. musl has no IFUNCs, and does not call the loader's hook at start-up.
pub extern "C" fn as_constructor() {
    start_preloaded();
    modules::on_loader_change();
}

/// Has the injector hook the loader, which then reports every other module.
fn start_preloaded() -> Option<()> {
    static STARTED: AtomicBool = AtomicBool::new(false);
    if STARTED.swap(true, Relaxed) {
        return None;
    }
    let stack = initial_stack()?;
    // SAFETY: the kernel put the argument count there, then the arguments, the environment and the
    // auxiliary vector, each with its terminator. No other thread exists yet.
    let loader = unsafe {
        let auxiliary = environment::remove_preload(stack.add(*stack as usize + 2).cast()).cast::<[u64; 2]>();
        let entries = (0..).map(|i| *auxiliary.add(i)).take_while(|[key, _]| *key != AT_NULL);
        let value = |wanted| entries.clone().find(|[key, _]| *key == wanted).map(|[_, value]| value);
        loader::find(core::slice::from_raw_parts(
            value(AT_PHDR)? as *const ProgramHeader,
            value(AT_PHNUM)? as usize,
        ))
    };
    record::start(Session::connect(None)?)?;
    modules::expect_start_up();
    modules::announce(request::START, 0, loader.map_or(0, |loader| loader.inside), loader.into_iter())
}

/// No loader passes this to a resolver, and the symbols that hold it may not be filled in yet.
fn initial_stack() -> Option<*mut u64> {
    const FIELDS_AFTER_NAME: usize = 26;
    let mut buffer = [0; 1024];
    let status = File::open(c"/proc/self/stat").ok()?.read(&mut buffer).ok()?;
    let after_name = status.rsplit(|&byte| byte == b')').next()?;
    let field = after_name.split(|&byte| byte == b' ').nth(FIELDS_AFTER_NAME)?;
    let address: u64 = core::str::from_utf8(field).ok()?.parse().ok()?;
    (address != 0).then_some(address as *mut u64)
}

/// # Safety
/// The arguments are as the command requires, and no other thread is running.
pub unsafe fn command(arguments: [u64; 6]) -> u64 {
    match arguments {
        [START, headers, count, descriptor, static_bias, handled] => {
            // SAFETY: the caller's promise.
            let (headers, file) = unsafe {
                let file = (descriptor != NONE).then(|| File::from_descriptor(descriptor));
                (core::slice::from_raw_parts(headers as *const ProgramHeader, count as usize), file)
            };
            start_mapped(headers, file, static_bias, handled).is_some().into()
        }
        [RETIRE, handled, ..] => {
            signals::release_handlers(handled);
            record::reset();
            scripts::reset();
            // SAFETY: the caller's promise.
            unsafe {
                modules::forget_all();
                Session::disconnect();
            }
            1
        }
        _ => 0,
    }
}

fn start_mapped(headers: &[ProgramHeader], file: Option<File>, static_bias: u64, handled: u64) -> Option<()> {
    record::start(Session::connect(file)?)?;
    signals::take_over_handlers(handled);
    if static_bias != NONE {
        let program = Loaded { bias: static_bias, inside: headers.as_ptr() as u64 };
        return modules::announce(request::START, circumstance::STOPPED, 0, [program].into_iter());
    }
    // SAFETY: the injector has passed the program's own headers.
    let hook = unsafe { loader::find(headers) }?.inside;
    modules::announce(request::START, circumstance::STOPPED, hook, loader::modules())
}
