//! The routines that trampolines call, and their way into Rust.

use core::arch::global_asm;
use core::mem::offset_of;
use core::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use itt_abi::events::{Chunk, Record, kind};
use itt_abi::probes::{Callout, Routine, SKIP_SYSTEM_CALL};
use itt_abi::resident::{ANCHOR_BITS, Resident};
use itt_abi::scripts::{Service, Values};

use crate::linux::{modules, start, sys, system_calls, unwinders};
use crate::record::threads::{IDENTITY_OFFSET, PROCESS, Process};
use crate::record::writer::Writer;
use crate::record::{self, now};
use crate::scripts::anchors::{self, ANCHORED};
use crate::scripts::{self, Place};
use crate::session::RESIDENT;

/// Set, by their low 16 bits, for the return addresses of hooked calls that may end in another function.
/// A false match costs one record that the injector ignores.
static MARKED: [AtomicU8; 1 << 16] = [const { AtomicU8::new(0) }; 1 << 16];

/// By bits of the stack pointer: that of the call whose return is wanted.
static EXPECTED: [AtomicU64; 1 << 16] = [const { AtomicU64::new(0) }; 1 << 16];

global_asm!(
    include_str!("macros.s"),
    include_str!("routines.s"),
    include_str!("scripts.s"),
    expected = sym EXPECTED,
    counts = sym scripts::COUNTS,
    serve = sym serve,
    choose_anchor = sym choose_anchor,
    find_script = sym find_script,
    FIRST_SCRIPTED = const anchors::FIRST_SCRIPTED,
    FAULTS_ALLOWED = const offset_of!(Process, faults_allowed),
    OPEN_GUARD = const Service::OpenGuard as u32,
    VALUE_KIND = const offset_of!(Values, kind),
    VALUE_WORDS = const offset_of!(Values, words),
    VALUES_SIZE = const size_of::<Values>(),
    identity_offset = sym IDENTITY_OFFSET,
    process = sym PROCESS,
    anchored = sym ANCHORED,
    marked = sym MARKED,
    acquire = sym acquire,
    callout = sym callout,
    while_relocating = sym start::while_relocating,
    as_constructor = sym start::as_constructor,
    command = sym command,
    find_object = sym unwinders::find_object,
    iterate_modules = sym unwinders::iterate_modules,
    resident = sym RESIDENT,
    DORMANT = const offset_of!(Resident, dormant),
    ANCHOR_BITS = const ANCHOR_BITS,
    CURRENT = const offset_of!(Process, current),
    WRITERS = const offset_of!(Process, writers),
    KEY = const offset_of!(Writer, key),
    BUSY = const offset_of!(Writer, busy),
    CURSOR = const offset_of!(Writer, cursor),
    LIMIT = const offset_of!(Writer, limit),
    CHUNK = const offset_of!(Writer, chunk),
    USED = const offset_of!(Chunk, header.used),
    WORDS = const offset_of!(Chunk, words),
    RECORD_SIZE = const size_of::<Record>(),
    STACK_BYTE = const Record::STACK_BYTE,
    KIND_BYTE = const Record::KIND_BYTE,
    KIND_BITS = const kind::BITS,
    RETURN = const kind::RETURN,
    RETURN_UNSEEN = const kind::RETURN_UNSEEN,
);

/// The address of the routines' addresses, in the order of [`Routine`].
pub fn routine_table() -> u64 {
    unsafe extern "C" {
        safe static itt_routines: [u64; Routine::COUNT];
    }
    &raw const itt_routines as u64
}

pub fn anchor_tables() -> [u64; 2] {
    unsafe extern "C" {
        safe static itt_anchors: u8;
    }
    [&raw const itt_anchors as u64, ANCHORED.as_ptr() as u64]
}

/// What `into_rust` saves, and restores afterwards.
#[repr(C)]
struct Registers {
    rax: u64,
    rcx: u64,
    rdx: u64,
    rsi: u64,
    rdi: u64,
    r8: u64,
    r9: u64,
    r10: u64,
    r11: u64,
    _flags: u64,
    _rbp: u64,
}

impl Registers {
    fn arguments(&self) -> [u64; 6] {
        [self.rdi, self.rsi, self.rdx, self.r10, self.r8, self.r9]
    }
}

/// The slow path of a probe, which has the size of the record's body in rsi.
/// Leaves the writer (or 0) in rcx and the time in edx:eax.
extern "C" fn acquire(registers: &mut Registers) {
    registers.rcx = record::acquire(registers.rsi as usize).map_or(0, |writer| &raw const *writer as u64);
    registers.rax = now();
    registers.rdx = registers.rax >> 32;
}

/// The payload's entry point, with arguments where a system call has them.
extern "C" fn command(registers: &mut Registers) {
    // SAFETY: only the injector sends a thread here.
    registers.rax = unsafe { start::command(registers.arguments()) };
}

extern "C" fn serve(registers: &mut Registers, fingerprint: u32) {
    // SAFETY: a script passes a service, with the argument that it requires.
    registers.rax = unsafe {
        let service = core::mem::transmute::<u32, Service>(registers.rsi as u32);
        scripts::serve(service, registers.rax, Place { stack: registers.r11, fingerprint })
    };
}

#[repr(C)]
struct AnchorFrame {
    _registers: Registers,
    _routine: u64,
    script: u64,
    _target: u64,
    return_address: u64,
}

unsafe extern "C" {
    safe static itt_past_anchor: u8;
    safe static itt_return: u8;
}

extern "C" fn choose_anchor(frame: &mut AnchorFrame, fingerprint: u32) {
    let wanted =
        RESIDENT.dormant.load(Relaxed) == 0 && !anchors::is_awaited(frame.return_address, frame.script);
    let anchor = wanted.then(|| anchors::find(frame.return_address, frame.script));
    if anchor == Some(None) {
        record::event(kind::RETURN_UNSEEN | fingerprint, &raw const frame.return_address as u64, None);
    }
    frame.script = anchor.flatten().unwrap_or(&raw const itt_past_anchor as u64);
}

/// Here `script` is where the anchor's own call returns.
extern "C" fn find_script(frame: &mut AnchorFrame) {
    let script = anchors::script_of(frame.script).filter(|_| RESIDENT.dormant.load(Relaxed) == 0);
    frame.script = script.unwrap_or(&raw const itt_return as u64);
}

#[repr(C)]
struct CalloutFrame {
    registers: Registers,
    return_address: u64,
    reason: Callout,
    value: u64,
}

extern "C" fn callout(frame: &mut CalloutFrame, fingerprint: u32) {
    let stack = &raw const *frame as u64;
    let land = |kind, target: u64| {
        // A jump within one stack goes a short way up, and needs no system call.
        let near = target.wrapping_sub(stack) < 4096;
        let signal_stack = if near { None } else { sys::active_signal_stack() };
        let left = signal_stack.filter(|range| !range.contains(&target)).map_or(0, |range| range.end);
        record::event(kind | fingerprint, stack, Some([target, left]));
    };
    match frame.reason {
        Callout::Loader => modules::on_loader_change(),
        Callout::Unwind => land(kind::UNWIND, frame.value + 8),
        Callout::LongJump => land(kind::LONG_JUMP, frame.value),
        Callout::SystemCall => {
            let (number, arguments) = (frame.registers.rax as u32, frame.registers.arguments());
            // SAFETY: the trampoline's next instruction is this system call.
            if let Some(result) = unsafe { system_calls::intercept(number, arguments) } {
                frame.registers.rax = result;
                frame.return_address += SKIP_SYSTEM_CALL;
            }
        }
    }
}
