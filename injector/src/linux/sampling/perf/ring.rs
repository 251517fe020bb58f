//! The buffer into which the kernel writes the records of one processor.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use itt_abi::PAGE_SIZE;
use perf_event_open_sys::bindings::perf_event_mmap_page;
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

pub struct Ring {
    pub event: OwnedFd,
    page: *mut perf_event_mmap_page,
    size: usize,
}

// SAFETY: the mapping belongs to this value alone, and not to a thread.
unsafe impl Send for Ring {}

impl Ring {
    /// `size` is a power of two.
    pub fn map(event: OwnedFd, size: usize) -> io::Result<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the mapping is new.
        let page =
            unsafe { mmap(std::ptr::null_mut(), PAGE_SIZE + size, access, MapFlags::SHARED, &event, 0)? };
        Ok(Self { event, page: page.cast(), size })
    }

    /// Gives `take` each new record, header included.
    pub fn drain(&mut self, mut take: impl FnMut(&[u8])) {
        // SAFETY: both words are aligned and stay mapped, and the kernel treats them as atomic.
        let (head, tail) = unsafe {
            (
                AtomicU64::from_ptr(&raw mut (*self.page).data_head),
                AtomicU64::from_ptr(&raw mut (*self.page).data_tail),
            )
        };
        let (end, mut position) = (head.load(Acquire), tail.load(Acquire));
        while position < end {
            let start = position as usize % self.size;
            // Records are aligned to eight bytes, so a header never wraps around.
            let header = self.bytes(start, 8);
            let length = usize::from(u16::from_ne_bytes([header[6], header[7]])).clamp(8, self.size);
            let before_wrap = length.min(self.size - start);
            if before_wrap == length {
                take(self.bytes(start, length));
            } else {
                take(&[self.bytes(start, before_wrap), self.bytes(0, length - before_wrap)].concat());
            }
            position += length as u64;
        }
        tail.store(end, Release);
    }

    fn bytes(&self, start: usize, length: usize) -> &[u8] {
        assert!(start + length <= self.size);
        // SAFETY: they lie in the mapping, between the tail and the head, where the kernel does not write.
        unsafe { std::slice::from_raw_parts(self.page.cast::<u8>().add(PAGE_SIZE + start), length) }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the mapping any more.
        let _ = unsafe { munmap(self.page.cast(), PAGE_SIZE + self.size) };
    }
}
