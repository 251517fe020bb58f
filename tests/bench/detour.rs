//! The plain-detour baseline: `retour` wraps the function in two clock reads and records nothing.

#![expect(unsafe_code, reason = "a detour patches code in this process")]

use std::arch::x86_64::_rdtsc;
use std::ffi::{c_int, c_long, c_void};
use std::hint::black_box;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{mem, ptr};

use libloading::Library;
use retour::RawDetour;

type Function = unsafe extern "C" fn(*const c_void, c_long) -> c_long;
type Measure = unsafe extern "C" fn(Function, c_int, c_long, c_int) -> f64;

static TRAMPOLINE: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());

unsafe extern "C" fn timed(shape: *const c_void, scale: c_long) -> c_long {
    // SAFETY: the trampoline is stored before the detour is enabled, and has the original's signature.
    unsafe {
        let original = mem::transmute::<*mut (), Function>(TRAMPOLINE.load(Ordering::Relaxed));
        let entered = _rdtsc();
        let result = original(shape, scale);
        black_box(_rdtsc().wrapping_sub(entered));
        result
    }
}

/// Nanoseconds for one call of a function of `library`, which is `calls.c`.
pub fn measure(library: &str, function: &str, threads: usize, calls: usize) -> f64 {
    // SAFETY: the types are those in `calls.c`, no thread runs the function while it is being patched,
    // and the detour is dropped before the library.
    unsafe {
        let library = Library::new(library).expect("load the library");
        let target = *library.get::<Function>(function.as_bytes()).expect("the function");
        let measure = *library.get::<Measure>(b"measure").expect("`measure`");
        let detour = RawDetour::new(target as *const (), timed as *const ()).expect("make a detour");
        TRAMPOLINE.store(ptr::from_ref(detour.trampoline()).cast_mut(), Ordering::Relaxed);
        detour.enable().expect("enable the detour");
        measure(target, threads as c_int, calls as c_long, 0)
    }
}
