//! Tells unwinders about the payload when the loader does not know of it.
//!
//! They must find its unwind information to cross an anchor. They ask through one of two functions, whose
//! entries are sent here with the address of their own code as a third argument.

use core::ffi::{c_char, c_int};

use super::loader::{PT_LOAD, ProgramHeader};

const PT_GNU_EH_FRAME: u32 = 0x6474_e550;

#[repr(C)]
struct FileHeader {
    _identity: [u64; 4],
    headers: u64,
    _more: [u16; 8],
    header_count: u16,
}

unsafe extern "C" {
    safe static __ehdr_start: FileHeader;
}

fn base() -> u64 {
    &raw const __ehdr_start as u64
}

fn headers() -> &'static [ProgramHeader] {
    let first = (base() + __ehdr_start.headers) as *const ProgramHeader;
    // SAFETY: the headers are mapped with the rest of the payload.
    unsafe { core::slice::from_raw_parts(first, __ehdr_start.header_count.into()) }
}

fn end() -> u64 {
    let ends =
        headers().iter().filter(|header| header.kind == PT_LOAD).map(|header| header.address + header.size);
    base() + ends.max().unwrap_or(0)
}

pub fn is_in_payload(address: u64) -> bool {
    (base()..end()).contains(&address)
}

/// `struct dl_find_object`.
#[repr(C)]
pub struct Object {
    flags: u64,
    start: u64,
    end: u64,
    link_map: u64,
    unwind_index: u64,
}

/// `_dl_find_object`.
pub extern "C" fn find_object(
    address: u64,
    result: *mut Object,
    original: extern "C" fn(u64, *mut Object) -> c_int,
) -> c_int {
    let index = headers().iter().find(|header| header.kind == PT_GNU_EH_FRAME);
    let Some(index) = index.filter(|_| is_in_payload(address)) else { return original(address, result) };
    // SAFETY: the caller passes room for the result.
    unsafe {
        result.write(Object {
            flags: 0,
            start: base(),
            end: end(),
            link_map: 0,
            unwind_index: base() + index.address,
        })
    };
    0
}

/// The first fields of `struct dl_phdr_info`; callbacks are told how many there are.
#[repr(C)]
pub struct Info {
    bias: u64,
    name: *const c_char,
    headers: *const ProgramHeader,
    header_count: u16,
}

type Callback = extern "C" fn(&Info, usize, usize) -> c_int;

/// `dl_iterate_phdr`.
pub extern "C" fn iterate_modules(
    callback: Callback,
    data: usize,
    original: extern "C" fn(Callback, usize) -> c_int,
) -> c_int {
    match original(callback, data) {
        0 => {
            let (name, headers) = (c"itt-inject".as_ptr(), headers());
            let info =
                Info { bias: base(), name, headers: headers.as_ptr(), header_count: headers.len() as u16 };
            callback(&info, size_of::<Info>(), data)
        }
        stopped => stopped,
    }
}
