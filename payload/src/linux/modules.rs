//! Keeps up with the loader's list of modules, and remembers their trampolines.
//!
//! The list lives here rather than in the injector so that a forked child inherits it. The loader's lock
//! orders all changes; signal handlers only read.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

use itt_abi::PAGE_SIZE;
use itt_abi::control::request;
use itt_abi::probes::{Origin, TrampolineHeader};

use super::sys;
use crate::control::Conversation;
use crate::record;
use crate::x86_64::routine_table;

/// The most that one request can list.
const MAX_MODULES: usize = 4096;

const PT_DYNAMIC: u32 = 2;
const PT_PHDR: u32 = 6;
const DT_DEBUG: u64 = 21;
const RT_CONSISTENT: u32 = 0;

#[repr(C)]
struct ProgramHeader {
    kind: u32,
    _flags: u32,
    _offset: u64,
    address: u64,
    _rest: [u64; 4],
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

struct Module {
    loaded: AtomicBool,
    bias: AtomicU64,
    trampolines: AtomicU64,
    length: AtomicU64,
}

static NAMESPACE: AtomicPtr<Namespace> = AtomicPtr::new(core::ptr::null_mut());
// SAFETY: all zeroes is an unused entry.
static MODULES: [Module; MAX_MODULES] = unsafe { core::mem::zeroed() };
static MODULES_USED: AtomicUsize = AtomicUsize::new(0);

fn known() -> impl Iterator<Item = &'static Module> {
    MODULES.iter().take(MODULES_USED.load(Acquire)).filter(|module| module.loaded.load(Acquire))
}

fn find(bias: u64) -> Option<&'static Module> {
    known().find(|module| module.bias.load(Relaxed) == bias)
}

fn remember(bias: u64) {
    if let Some((index, module)) = MODULES.iter().enumerate().find(|(_, module)| !module.loaded.load(Relaxed))
    {
        module.bias.store(bias, Relaxed);
        module.loaded.store(true, Release);
        MODULES_USED.fetch_max(index + 1, Release);
    }
}

fn namespaces() -> impl Iterator<Item = *const Namespace> {
    let present = |namespace: *const Namespace| (!namespace.is_null()).then_some(namespace);
    core::iter::successors(present(NAMESPACE.load(Relaxed)), move |&namespace| {
        // SAFETY: the loader keeps these alive; `next` exists from version 2 on.
        unsafe { if (*namespace).version >= 2 { present((*namespace).next) } else { None } }
    })
}

fn loaded() -> impl Iterator<Item = &'static LinkMap> {
    // SAFETY: the loader's lock is held, or no other thread exists, so the lists stand still.
    namespaces().flat_map(|namespace| unsafe {
        core::iter::successors((*namespace).first.as_ref(), |map| map.next.as_ref())
    })
}

/// Has the injector hook the loader, which then reports every other module.
///
/// # Safety
/// `headers` is the address of the program's `count` program headers.
pub unsafe fn start(headers: u64, count: usize) {
    // SAFETY: the caller's promise; the loader has filled in the debug entry.
    let (bias, hook) = match unsafe { find_namespace(headers, count) } {
        Some(namespace) => {
            NAMESPACE.store(namespace, Relaxed);
            // SAFETY: the loader keeps it alive.
            unsafe { ((*namespace).loader_bias, (*namespace).hook) }
        }
        None => (0, 0),
    };
    if let Some(mut conversation) = Conversation::open() {
        remember(bias);
        conversation.push(&[routine_table(), bias, hook]);
        conversation.ask(request::START);
    }
}

unsafe fn find_namespace(address: u64, count: usize) -> Option<*mut Namespace> {
    // SAFETY: the caller's promise; a dynamic section ends in a zero tag.
    unsafe {
        let headers = core::slice::from_raw_parts(address as *const ProgramHeader, count);
        let segment = |kind| headers.iter().find(|header| header.kind == kind).map(|header| header.address);
        let bias = segment(PT_PHDR).map_or(0, |expected| address.wrapping_sub(expected));
        let dynamic = bias.wrapping_add(segment(PT_DYNAMIC)?) as *const [u64; 2];
        let mut entries = (0..).map(|i| *dynamic.add(i)).take_while(|[tag, _]| *tag != 0);
        entries.find(|&[tag, value]| tag == DT_DEBUG && value != 0).map(|[_, value]| value as *mut Namespace)
    }
}

/// Forgets the modules that have gone, and has the new ones hooked.
pub fn announce_changes() {
    static ANNOUNCED_BEFORE: AtomicBool = AtomicBool::new(false);
    // SAFETY: the loader keeps the namespaces alive.
    if namespaces().any(|namespace| unsafe { (*namespace).state } != RT_CONSISTENT) {
        return;
    }
    for module in known().filter(|module| loaded().all(|map| map.bias != module.bias.load(Relaxed))) {
        let (address, length) = (module.trampolines.load(Relaxed), module.length.swap(0, Relaxed));
        module.loaded.store(false, Release);
        // Trampolines that are not page-aligned lay in the module's own last page.
        if length != 0 && address.is_multiple_of(PAGE_SIZE as u64) {
            // SAFETY: only the module's code, now gone, jumped there.
            unsafe { sys::unmap(address, length) };
        }
    }
    if loaded().all(|map| find(map.bias).is_some()) || !record::is_recording() {
        return;
    }
    let Some(mut conversation) = Conversation::open() else { return };
    // At start-up the loader reports modules after relocating them; in `dlopen`, before.
    conversation.push(&[routine_table(), (!ANNOUNCED_BEFORE.swap(true, Relaxed)).into()]);
    for map in loaded() {
        let new = find(map.bias).is_none();
        if new {
            remember(map.bias);
        }
        conversation.push(&[map.bias, map.dynamic_section, new.into()]);
    }
    conversation.ask(request::MODULES);
}

pub fn adopt_trampolines(bias: u64, address: u64, length: u64) {
    if let Some(module) = find(bias) {
        module.trampolines.store(address, Relaxed);
        module.length.store(length, Release);
    }
}

/// One module's generated code.
#[derive(Clone, Copy)]
pub struct Trampolines {
    pub address: u64,
    pub code: u64,
    pub origins: &'static [Origin],
}

/// The trampolines that hold `pc`. They stay mapped while a thread runs in them.
pub fn trampolines_at(pc: u64) -> Option<Trampolines> {
    known().find_map(|module| {
        let (length, address) = (module.length.load(Acquire), module.trampolines.load(Relaxed));
        // SAFETY: the injector wrote a header there, and the origins where it says.
        (pc.wrapping_sub(address) < length).then(|| unsafe {
            let header = &*(address as *const TrampolineHeader);
            let first = (address + u64::from(header.origins)) as *const Origin;
            let origins = core::slice::from_raw_parts(first, header.origin_count as usize);
            Trampolines { address, code: header.code, origins }
        })
    })
}
