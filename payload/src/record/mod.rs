//! Writes events: the slow half of the probes, and the events that come from Rust.

pub mod threads;
pub mod writer;

use core::sync::atomic::Ordering::Relaxed;

use itt_abi::events::kind;

pub use threads::{Sharing, has_other_threads, is_recording, reset, scratch, share_identity, start};
use writer::Writer;

use crate::linux::sys;
use crate::session::{RESIDENT, config};
use crate::x86_64;

pub fn now() -> u64 {
    if config().system_clock == 0 { x86_64::cycle_count() } else { sys::boot_time_nanoseconds() }
}

/// This thread's writer, marked busy and with room for a record.
pub fn acquire() -> Option<&'static Writer> {
    if RESIDENT.dormant.load(Relaxed) != 0 {
        return None;
    }
    threads::claim_writer().inspect(|writer| writer.make_room())
}

pub fn event(kind: u32, stack: u64, body: Option<[u64; 2]>) {
    let Some(writer) = acquire() else { return };
    writer.append(kind, stack, body);
    writer.busy.store(false, Relaxed);
}

/// Runs when no more of the program's code will run on this thread.
pub fn end_thread() {
    // The thread is about to exit, so the mask need not be put back.
    core::mem::forget(sys::BlockedSignals::new());
    if threads::has_writer() {
        event(kind::THREAD_NAME, 0, Some(sys::thread_name()));
        event(kind::THREAD_EXIT, 0, None);
        threads::release_writers();
    }
}
