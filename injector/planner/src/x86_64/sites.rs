//! Finds the places that the payload must see whatever the rules say.
//!
//! They are found by their bytes, so that it works in stripped programs with their own unwinder or libc.

use iced_x86::{Mnemonic, Register};
use itt_abi::probes::system_call::{EXIT, RT_SIGPROCMASK, WATCHED};
use itt_abi::probes::{Callout, Routine};
use itt_symbols::Offset;
use memchr::memmem;

use super::decode;
use crate::{Request, Survey};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// The instruction changes stacks; the code pushes the value that the callout wants.
    Landing(Callout, &'static [u8]),
    /// The instruction switches to another context's stack.
    Switch,
    Loader,
    /// The entry of a function that this routine stands in for.
    Lookup(Routine),
    /// A system call follows the instruction.
    BeforeSystemCall,
}

const PUSH_RCX: &[u8] = &[0x51];

const STACK_CHANGES: [(&[u8], Site); 8] = [
    // libgcc: mov rsp, rcx; pop rcx; jmp rcx. Before version 8: mov rsp, rcx; ret.
    (&[0x48, 0x89, 0xcc, 0x59, 0xff, 0xe1], Site::Landing(Callout::Unwind, PUSH_RCX)),
    (&[0x48, 0x89, 0xcc, 0xc3], Site::Landing(Callout::Unwind, PUSH_RCX)),
    // LLVM's libunwind: mov rsp, [rdi + 56]; pop rdi.
    (&[0x48, 0x8b, 0x67, 0x38, 0x5f], Site::Landing(Callout::Unwind, &[0xff, 0x77, 0x38])),
    // glibc: mov rsp, r8; mov rbp, r9.
    (&[0x4c, 0x89, 0xc4, 0x4c, 0x89, 0xcd], Site::Landing(Callout::LongJump, &[0x41, 0x50])),
    // musl: mov rsp, [rdi + 48]; jmp [rdi + 56].
    (&[0x48, 0x8b, 0x67, 0x30, 0xff, 0x67, 0x38], Site::Landing(Callout::LongJump, &[0xff, 0x77, 0x30])),
    // glibc's contexts: mov rsp, [rdx + 160], or the same with rsi or rdi.
    (&[0x48, 0x8b, 0xa2, 0xa0, 0, 0, 0, 0x48, 0x8b, 0x9a], Site::Switch),
    (&[0x48, 0x8b, 0xa6, 0xa0, 0, 0, 0, 0x48, 0x8b, 0x9e], Site::Switch),
    (&[0x48, 0x8b, 0xa7, 0xa0, 0, 0, 0, 0x48, 0x8b, 0x9f], Site::Switch),
];

const SYSCALL: [u8; 2] = [0x0f, 0x05];
const MUNMAP: u64 = 11;
/// How far before a system call its number is loaded.
const NUMBER_REACH: usize = 96;

pub fn is_landing(bytes: &[u8]) -> bool {
    STACK_CHANGES
        .iter()
        .any(|(pattern, site)| matches!(site, Site::Landing(..)) && bytes.starts_with(pattern))
}

pub fn find(survey: &mut Survey, request: &Request) -> Vec<(Offset, Site)> {
    let code = survey.code;
    let (Some(first), Some(last)) = (code.units().first(), code.units().last()) else { return Vec::new() };
    let text = code.bytes(first.start..last.limit);
    let mut sites = Vec::new();
    sites.extend(request.loader_hook.map(|at| (decode::after_branch_marker(code, at), Site::Loader)));
    sites.extend(
        request
            .lookups
            .iter()
            .map(|&(at, routine)| (decode::after_branch_marker(code, at), Site::Lookup(routine))),
    );
    for (pattern, site) in STACK_CHANGES.iter().filter(|_| request.landings) {
        let found = memmem::find_iter(text, pattern).map(|position| first.start + position);
        sites.extend(found.filter(|&at| survey.locate(at).is_some()).map(|at| (at, *site)));
    }
    if request.system_calls {
        let watched: Vec<_> =
            WATCHED.into_iter().chain(request.signal_masks.then_some(RT_SIGPROCMASK)).collect();
        let wrapper = request.system_call_wrapper.and_then(|at| code.unit_at(at));
        for position in memmem::find_iter(text, &SYSCALL) {
            let at = first.start + position;
            let before = &text[position.saturating_sub(NUMBER_REACH)..position];
            if before.array_windows().filter_map(number_loaded).any(|number| watched.contains(&number))
                || wrapper.is_some() && code.unit_at(at) == wrapper
            {
                sites
                    .extend(before_watched_call(survey, at, &watched).map(|at| (at, Site::BeforeSystemCall)));
            }
        }
    }
    sites
}

/// `mov r32, imm32`.
fn number_loaded(&[opcode, a, b, c, d]: &[u8; 5]) -> Option<u32> {
    (opcode & 0xf8 == 0xb8).then_some(u32::from_le_bytes([a, b, c, d]))
}

/// The instruction before this system call, unless the call is certainly of no interest.
fn before_watched_call(survey: &mut Survey, at: Offset, watched: &[u32]) -> Option<Offset> {
    let (listing, index) = survey.locate(at)?;
    let before: Vec<_> = decode::sweep(survey.code, &listing.unit).take(index).collect();
    let mut numbers =
        before.iter().rev().filter(|one| one.op0_register().full_register() == Register::RAX).map(|one| {
            match one.mnemonic() {
                Mnemonic::Xor => Some(0),
                _ => one.try_immediate(1).ok(),
            }
        });
    let wanted = match numbers.next()? {
        // musl ends a detached thread like this, with its stack already unmapped.
        Some(number) if number == u64::from(EXIT) => numbers.next() != Some(Some(MUNMAP)),
        Some(number) => watched.contains(&(number as u32)),
        None => true,
    };
    before.last().filter(|_| wanted).map(|one| Offset(one.ip()))
}
