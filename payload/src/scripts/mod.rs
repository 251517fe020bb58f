//! The services behind the code that is generated for captures and conditions.

pub mod anchors;
mod blobs;
mod saved;

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use itt_abi::scripts::{Blob, COUNTER_STRIDE, COUNTERS, Saved, Service, Values};

use crate::linux::guard;
use crate::record;

#[repr(align(64))]
pub struct Counters([AtomicU64; COUNTERS * COUNTER_STRIDE / 8]);

/// The calls that each rule with `every` has seen.
pub static COUNTS: Counters = Counters([const { AtomicU64::new(0) }; _]);

/// Identifies a call.
#[derive(Clone, Copy)]
pub struct Place {
    pub stack: u64,
    /// Above the bits of a record's kind.
    pub fingerprint: u32,
}

/// # Safety
/// The argument is as the service requires.
pub unsafe fn serve(service: Service, argument: u64, place: Place) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        match service {
            Service::OpenGuard => return guard::open(),
            Service::CloseGuard => guard::close(argument),
            Service::Record => {
                let values = argument as *mut Values;
                let words =
                    core::slice::from_raw_parts_mut(values.add(1).cast::<u64>(), (*values).words.into());
                let blobs = core::slice::from_raw_parts(
                    words.as_ptr_range().end.cast::<Blob>(),
                    (*values).blobs.into(),
                );
                blobs::record((*values).kind, place, words, blobs);
            }
            Service::Compare => return blobs::compare(&*(argument as *const [Blob; 2])),
            Service::Tid => {
                return record::acquire(0).map_or(0, |writer| writer.release().tid.load(Relaxed).into());
            }
            Service::Save => saved::save(place, &*(argument as *const Saved)),
            Service::Restore => {
                return saved::restore(place, &mut *(argument as *mut Saved)).is_some().into();
            }
        }
    }
    0
}

pub fn reset() {
    COUNTS.0.iter().filter(|count| count.load(Relaxed) != 0).for_each(|count| count.store(0, Relaxed));
}
