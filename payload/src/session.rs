//! The connection to the injector: its settings, and the memory shared with it.

use core::ffi::CStr;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use itt_abi::events::Chunk;
use itt_abi::{Config, Shared};

use crate::linux::sys;

/// In the data section, where the injector overwrites it before the file is loaded.
static mut CONFIG: Config = Config {
    marker: Config::MARKER,
    payload_path: [0; 48],
    shared_path: [0; 48],
    chunks: 0,
    injector_tid: 0,
    follow_children: 0,
    system_clock: 0,
};

static SHARED: AtomicPtr<Shared> = AtomicPtr::new(core::ptr::null_mut());

pub fn config() -> &'static Config {
    // SAFETY: nothing writes it once the file is loaded. `black_box` hides the initial value from the
    // optimiser.
    unsafe { &*core::hint::black_box(&raw const CONFIG) }
}

pub fn payload_path() -> &'static CStr {
    CStr::from_bytes_until_nul(&config().payload_path).unwrap_or_default()
}

#[derive(Clone, Copy)]
pub struct Session {
    pub shared: &'static Shared,
}

impl Session {
    /// Maps the shared memory. No descriptor stays open, so the program cannot close or reuse one.
    pub fn connect() -> Option<Self> {
        let path = CStr::from_bytes_until_nul(&config().shared_path).ok()?;
        let memory = sys::map_shared_file(path, Shared::size_with(config().chunks as usize)).ok()?;
        SHARED.store(memory.cast(), Relaxed);
        Self::live()
    }

    /// The session, unless the injector has gone.
    pub fn live() -> Option<Self> {
        // SAFETY: the mapping is never removed, and any bytes are a valid `Shared`.
        let shared = unsafe { SHARED.load(Relaxed).as_ref()? };
        Some(Self { shared }).filter(|session| session.is_live())
    }

    pub fn is_live(self) -> bool {
        self.shared.injector.load(Relaxed) == config().injector_tid
    }

    pub fn chunks(self) -> &'static [Chunk] {
        // SAFETY: `connect` mapped this many chunks after the header, and any bytes are valid in them.
        unsafe { core::slice::from_raw_parts(SHARED.load(Relaxed).add(1).cast(), config().chunks as usize) }
    }

    /// A number, never 0, that no other caller in the recording gets.
    pub fn serial(self) -> u32 {
        self.shared.serial.fetch_add(1, Relaxed).wrapping_add(1).max(1)
    }
}
