//! The connection to the injector: its settings, and the memory shared with it.

use core::ffi::CStr;
use core::hint::black_box;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use itt_abi::Shared;
use itt_abi::events::Chunk;
use itt_abi::resident::{Config, Resident};

use crate::linux::sys::{self, File};
use crate::x86_64::anchor_tables;

/// In the data section, where the injector fills it in.
pub static RESIDENT: Resident = Resident {
    config: Config {
        marker: Config::MARKER,
        payload_path: [0; 48],
        shared_path: [0; 48],
        chunks: 0,
        injector_tid: 0,
        follow_children: 0,
        system_clock: 0,
    },
    dormant: AtomicU32::new(0),
    modules_used: AtomicU32::new(0),
    modules: AtomicU64::new(0),
    anchors: [const { AtomicU64::new(0) }; 2],
    shared: AtomicU64::new(0),
};

/// The length of the shared memory, which outlasts the settings that gave it.
static MAPPED: AtomicU64 = AtomicU64::new(0);

pub fn config() -> &'static Config {
    // Hides the initial value from the optimiser.
    core::hint::black_box(&RESIDENT.config)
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
    pub fn connect(file: Option<File>) -> Option<Self> {
        let file = file
            .or_else(|| File::open_to_write(CStr::from_bytes_until_nul(&config().shared_path).ok()?).ok())?;
        let length = Shared::size_with(config().chunks as usize);
        MAPPED.store(length as u64, Relaxed);
        RESIDENT.shared.store(file.map_shared(length).ok()? as u64, Relaxed);
        RESIDENT
            .anchors
            .iter()
            .zip(anchor_tables())
            .for_each(|(field, address)| field.store(address, Relaxed));
        RESIDENT.dormant.store(0, Relaxed);
        Self::live()
    }

    /// # Safety
    /// Nothing may still be using the shared memory.
    pub unsafe fn disconnect() {
        RESIDENT.dormant.store(1, Relaxed);
        let address = RESIDENT.shared.swap(0, Relaxed);
        if address != 0 {
            // SAFETY: the caller's promise.
            unsafe { sys::unmap(address, MAPPED.load(Relaxed)) };
        }
    }

    /// The session, unless the injector has gone.
    pub fn live() -> Option<Self> {
        // SAFETY: the mapping stays until `disconnect`, and any bytes are a valid `Shared`.
        let shared = unsafe { (RESIDENT.shared.load(Relaxed) as *const Shared).as_ref()? };
        Some(Self { shared }).filter(|session| session.is_live())
    }

    pub fn is_live(self) -> bool {
        let live = self.shared.injector.load(Relaxed) == config().injector_tid;
        if !live {
            RESIDENT.dormant.store(1, Relaxed);
        }
        live
    }

    pub fn chunks(self) -> &'static [Chunk] {
        let first = (RESIDENT.shared.load(Relaxed) as *const Shared).wrapping_add(1).cast();
        // SAFETY: `connect` mapped this many chunks after the header, and any bytes are valid in them.
        unsafe { core::slice::from_raw_parts(first, config().chunks as usize) }
    }

    /// Its address is never held as the first chunk's plus a distance, which `divert` would send astray.
    pub fn chunk(self, index: usize) -> Option<&'static Chunk> {
        let distance = black_box(size_of::<Shared>() + index * size_of::<Chunk>());
        let chunk = black_box((RESIDENT.shared.load(Relaxed) as *const Chunk).wrapping_byte_add(distance));
        // SAFETY: as in `chunks`.
        (index < config().chunks as usize).then(|| unsafe { &*chunk })
    }

    /// A number, never 0, that no other caller in the recording gets.
    pub fn serial(self) -> u32 {
        self.shared.serial.fetch_add(1, Relaxed).wrapping_add(1).max(1)
    }
}
