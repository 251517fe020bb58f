//! Reads the list of modules that the loader keeps for debuggers.

use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

pub const PT_LOAD: u32 = 1;
const PT_DYNAMIC: u32 = 2;
const PT_PHDR: u32 = 6;
const DT_DEBUG: u64 = 21;
const RT_CONSISTENT: u32 = 0;

#[repr(C)]
pub struct ProgramHeader {
    pub kind: u32,
    _flags: u32,
    _offset: u64,
    pub address: u64,
    _physical_address: u64,
    _file_size: u64,
    pub size: u64,
    _alignment: u64,
}

/// `struct r_debug`. From version 2 on, there is one for each `dlmopen` namespace.
#[repr(C)]
struct Namespace {
    version: u32,
    first: *const LinkMap,
    hook: u64,
    state: u32,
    loader_bias: u64,
    next: *const Namespace,
}

#[repr(C)]
struct LinkMap {
    bias: u64,
    _name: u64,
    dynamic_section: u64,
    next: *const LinkMap,
}

#[derive(Clone, Copy)]
pub struct Loaded {
    pub bias: u64,
    /// Some address in the module.
    pub inside: u64,
}

static NAMESPACE: AtomicPtr<Namespace> = AtomicPtr::new(core::ptr::null_mut());

/// Finds the list. Returns the loader, by the function that it calls after each change.
///
/// # Safety
/// These are the program's own headers, in place.
pub unsafe fn find(headers: &[ProgramHeader]) -> Option<Loaded> {
    let segment = |kind| headers.iter().find(|header| header.kind == kind).map(|header| header.address);
    let bias = segment(PT_PHDR).map_or(0, |expected| (headers.as_ptr() as u64).wrapping_sub(expected));
    let dynamic = bias.wrapping_add(segment(PT_DYNAMIC)?) as *const [u64; 2];
    // SAFETY: a dynamic section ends in a zero tag, and the loader keeps what its debug entry points at.
    unsafe {
        let mut entries = (0..).map(|i| *dynamic.add(i)).take_while(|[tag, _]| *tag != 0);
        let namespace = entries.find(|&[tag, value]| tag == DT_DEBUG && value != 0)?[1] as *mut Namespace;
        NAMESPACE.store(namespace, Relaxed);
        Some(Loaded { bias: (*namespace).loader_bias, inside: (*namespace).hook })
    }
}

fn namespaces() -> impl Iterator<Item = *const Namespace> {
    let present = |namespace: *const Namespace| (!namespace.is_null()).then_some(namespace);
    core::iter::successors(present(NAMESPACE.load(Relaxed)), move |&namespace| {
        // SAFETY: the loader keeps these alive; `next` exists from version 2 on.
        unsafe { if (*namespace).version >= 2 { present((*namespace).next) } else { None } }
    })
}

pub fn is_changing() -> bool {
    // SAFETY: the loader keeps the namespaces alive.
    namespaces().any(|namespace| unsafe { (*namespace).state } != RT_CONSISTENT)
}

/// The loader's lock must be held, or no other thread be running.
pub fn modules() -> impl Iterator<Item = Loaded> {
    // SAFETY: the lists stand still, and the loader unlinks an entry before it frees it.
    let maps = namespaces().flat_map(|namespace| unsafe {
        core::iter::successors((*namespace).first.as_ref(), |map| map.next.as_ref())
    });
    maps.map(|map| Loaded { bias: map.bias, inside: map.dynamic_section })
}
