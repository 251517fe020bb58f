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

/// This thread's writer, marked busy and with room for a record and `body_size` bytes.
pub fn acquire(body_size: usize) -> Option<&'static Writer> {
    if RESIDENT.dormant.load(Relaxed) != 0 {
        return None;
    }
    threads::claim_writer().inspect(|writer| writer.make_room(body_size))
}

pub fn event(kind: u32, stack: u64, body: Option<[u64; 2]>) {
    let Some(writer) = acquire(0) else { return };
    writer.append(now(), kind, stack, body.as_slice().as_flattened());
    writer.release();
}

/// Runs when no more of the program's code will run on this thread.
pub fn end_thread() {
    // The thread is about to exit, so the mask need not be put back.
    core::mem::forget(sys::BlockedSignals::new());
    threads::note_faults_allowed(false);
    if threads::has_writer() {
        event(kind::THREAD_NAME, 0, Some(sys::thread_name()));
        event(kind::THREAD_EXIT, 0, None);
        threads::release_writers();
    }
}
