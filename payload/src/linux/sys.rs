//! The system calls that the payload makes.

use core::ffi::CStr;
use core::sync::atomic::AtomicU32;

use itt_abi::probes::system_call::RT_SIGPROCMASK;

use crate::x86_64::system_call;

const READ: u32 = 0;
const OPEN: u32 = 2;
const CLOSE: u32 = 3;
const MMAP: u32 = 9;
const MPROTECT: u32 = 10;
const MUNMAP: u32 = 11;
const ACCESS: u32 = 21;
const MADVISE: u32 = 28;
const GETPID: u32 = 39;
const FLOCK: u32 = 73;
const GETPPID: u32 = 110;
const SIGALTSTACK: u32 = 131;
const PRCTL: u32 = 157;
const GETTID: u32 = 186;
const FUTEX: u32 = 202;
const CLOCK_GETTIME: u32 = 228;
const RT_TGSIGQUEUEINFO: u32 = 297;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub u32);

impl Errno {
    const NO_ENTRY: Self = Self(2);
    const FAULT: Self = Self(14);
    pub const EXISTS: Self = Self(17);
    pub const INVALID: Self = Self(22);
}

#[derive(Clone, Copy)]
pub enum Protection {
    Write = 0b011,
    Execute = 0b101,
}

/// # Safety
/// The arguments must be right for the call.
unsafe fn call<const N: usize>(number: u32, arguments: [u64; N]) -> Result<u64, Errno> {
    // SAFETY: the caller's promise.
    let result = unsafe { system_call(number, core::array::from_fn(|i| *arguments.get(i).unwrap_or(&0))) };
    if result > -4096i64 as u64 { Err(Errno(result.wrapping_neg() as u32)) } else { Ok(result) }
}

fn id(number: u32) -> u32 {
    // SAFETY: these calls take no arguments.
    unsafe { call(number, []) }.unwrap_or(0) as u32
}

pub fn getpid() -> u32 {
    id(GETPID)
}

pub fn getppid() -> u32 {
    id(GETPPID)
}

pub fn gettid() -> u32 {
    id(GETTID)
}

pub fn thread_name() -> [u64; 2] {
    const PR_GET_NAME: u64 = 16;
    let mut name = [0; 2];
    // SAFETY: the kernel writes at most 16 bytes.
    let _ = unsafe { call(PRCTL, [PR_GET_NAME, &raw mut name as u64]) };
    name
}

pub fn boot_time_nanoseconds() -> u64 {
    const CLOCK_BOOTTIME: u64 = 7;
    let mut time = [0u64; 2];
    // SAFETY: the kernel writes one timespec.
    let _ = unsafe { call(CLOCK_GETTIME, [CLOCK_BOOTTIME, &raw mut time as u64]) };
    time[0] * 1_000_000_000 + time[1]
}

/// The alternate signal stack, if this thread is running on it.
pub fn active_signal_stack() -> Option<core::ops::Range<u64>> {
    const SS_ONSTACK: u64 = 1;
    let mut stack = [0u64; 3];
    // SAFETY: the kernel writes one `stack_t`.
    unsafe { call(SIGALTSTACK, [0, &raw mut stack as u64]) }.ok()?;
    let [start, flags, size] = stack;
    (flags & SS_ONSTACK != 0).then_some(start..start + size)
}

pub fn futex_wait(word: &AtomicU32, expected: u32, milliseconds: u64) {
    let timeout = [0, milliseconds * 1_000_000];
    // SAFETY: both pointers are valid for the call.
    let _ = unsafe { call(FUTEX, [word.as_ptr() as u64, 0, expected.into(), &raw const timeout as u64]) };
}

pub fn futex_wake(word: &AtomicU32) {
    // SAFETY: the pointer is valid for the call.
    let _ = unsafe { call(FUTEX, [word.as_ptr() as u64, 1, i32::MAX as u64]) };
}

/// Whether a path, whose address the kernel checks, may name a file.
pub fn exists(path: u64) -> bool {
    // SAFETY: the kernel only reads.
    !matches!(unsafe { call(ACCESS, [path, 0]) }, Err(Errno::NO_ENTRY | Errno::FAULT))
}

pub struct File(u64);

impl File {
    pub fn open(path: &CStr) -> Result<Self, Errno> {
        Self::open_with(path, 0)
    }

    pub fn open_to_write(path: &CStr) -> Result<Self, Errno> {
        const O_RDWR: u64 = 2;
        Self::open_with(path, O_RDWR)
    }

    /// # Safety
    /// Nothing else may use the descriptor.
    pub unsafe fn from_descriptor(descriptor: u64) -> Self {
        Self(descriptor)
    }

    /// Maps the file under a shared lock. The lock lasts until the last process that inherited the mapping
    /// has gone, which is how the injector knows when to stop waiting.
    pub fn map_shared(self, length: usize) -> Result<*mut u8, Errno> {
        const LOCK_SH: u64 = 1;
        const MAP_SHARED: u64 = 1;
        const MADV_DONTDUMP: u64 = 16;
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        unsafe {
            call(FLOCK, [self.0, LOCK_SH])?;
            let address = call(MMAP, [0, length as u64, Protection::Write as u64, MAP_SHARED, self.0])?;
            call(MADVISE, [address, length as u64, MADV_DONTDUMP])?;
            Ok(address as *mut u8)
        }
    }

    fn open_with(path: &CStr, access: u64) -> Result<Self, Errno> {
        const O_CLOEXEC: u64 = 0o2000000;
        // SAFETY: the path ends in NUL.
        unsafe { call(OPEN, [path.as_ptr() as u64, access | O_CLOEXEC]) }.map(Self)
    }

    pub fn read<'a>(&self, buffer: &'a mut [u8]) -> Result<&'a [u8], Errno> {
        // SAFETY: the kernel writes within the buffer.
        let length = unsafe { call(READ, [self.0, buffer.as_mut_ptr() as u64, buffer.len() as u64]) }?;
        buffer.get(..length as usize).ok_or(Errno::INVALID)
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        let _ = unsafe { call(CLOSE, [self.0]) };
    }
}

fn map_private(address: *mut u8, length: usize, flags: u64) -> Result<*mut u8, Errno> {
    const MAP_PRIVATE_ANONYMOUS: u64 = 0x22;
    let flags = flags | MAP_PRIVATE_ANONYMOUS;
    // SAFETY: no caller passes a flag that replaces a mapping.
    unsafe { call(MMAP, [address as u64, length as u64, Protection::Write as u64, flags, u64::MAX]) }
        .map(|address| address as *mut u8)
}

pub fn map(length: usize) -> Result<*mut u8, Errno> {
    map_private(core::ptr::null_mut(), length, 0)
}

pub fn map_at(address: *mut u8, length: usize) -> Result<(), Errno> {
    const MAP_FIXED_NOREPLACE: u64 = 0x10_0000;
    if map_private(address, length, MAP_FIXED_NOREPLACE)? == address { Ok(()) } else { Err(Errno::EXISTS) }
}

/// # Safety
/// Nothing may use the memory afterwards.
pub unsafe fn unmap(address: u64, length: u64) {
    // SAFETY: the caller's promise.
    let _ = unsafe { call(MUNMAP, [address, length]) };
}

/// # Safety
/// Nothing may use the memory in a way that the new protection forbids.
pub unsafe fn protect(address: *mut u8, length: usize, protection: Protection) -> Result<(), Errno> {
    // SAFETY: the caller's promise.
    unsafe { call(MPROTECT, [address as u64, length as u64, protection as u64]) }.map(drop)
}

/// # Safety
/// All zeroes must be a valid `T`, which must fill whole pages of its own.
pub unsafe fn wipe_on_fork<T>(value: &'static T) -> Result<(), Errno> {
    const MADV_WIPEONFORK: u64 = 18;
    // SAFETY: the caller's promise.
    unsafe { call(MADVISE, [&raw const *value as u64, size_of::<T>() as u64, MADV_WIPEONFORK]) }.map(drop)
}

/// Blocks every signal on this thread until dropped.
pub struct BlockedSignals(u64);

impl BlockedSignals {
    pub fn new() -> Self {
        Self(change_mask(Masking::Set, u64::MAX))
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        change_mask(Masking::Set, self.0);
    }
}

pub enum Masking {
    Block,
    Unblock,
    Set,
}

/// Returns the mask as it was.
pub fn change_mask(how: Masking, signals: u64) -> u64 {
    let mut old = 0;
    // SAFETY: both masks have the size given.
    let _ = unsafe { call(RT_SIGPROCMASK, [how as u64, &raw const signals as u64, &raw mut old as u64, 8]) };
    old
}

/// Sends this thread a signal just as it came the first time.
pub fn raise_again(signal: u64, information: &[u32; 32]) {
    // SAFETY: the kernel reads one `siginfo_t`.
    let _ = unsafe {
        call(RT_TGSIGQUEUEINFO, [getpid().into(), gettid().into(), signal, information.as_ptr() as u64])
    };
}
