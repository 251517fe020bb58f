//! The payload in another process. It stays there after a detach, since calls may yet return through it,
//! and the next attach takes it up again.

use std::io;
use std::mem::offset_of;
use std::ops::Range;

use itt_abi::resident::{self as abi, Config, MAX_MODULES};
use itt_abi::{PAGE_SIZE, Shared};

use super::Error;
use super::divert::Diverted;
use super::memory::Memory;
use crate::linux::maps::{Address, Maps};
use crate::linux::payload::{Layout, Payload, config_bytes};
use crate::linux::process::Pid;

/// Far more than any module needs; the length comes from the process, which may have damaged it.
const MAX_TRAMPOLINES: u64 = 1 << 30;

pub struct Resident {
    base: Address,
    layout: Layout,
}

impl Resident {
    pub fn find(maps: &Maps) -> io::Result<Option<Self>> {
        let payload = Payload::get()?;
        let (name, layout) = (format!("memfd:{}", payload.name()), payload.layout());
        // Its code is made executable last, so a copy that a killed injector left half made is passed over.
        let code = maps.iter().find(|mapping| mapping.executable && mapping.file_name() == name);
        Ok(code.map(|code| Self { base: Address(code.range.start.0 - layout.code.start as u64), layout }))
    }

    pub fn map(thread: &mut Diverted) -> Result<Self, Error> {
        let payload = Payload::get()?;
        let layout = payload.layout();
        let writable = (libc::PROT_READ | libc::PROT_WRITE) as u64;
        let anonymous = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS) as u64;
        let (descriptor, file) = thread.create_memory_file(&payload.name())?;
        let mut map = || {
            let base = thread
                .system_call(libc::SYS_mmap, [0, layout.length as u64, writable, anonymous, u64::MAX, 0])?;
            let length = payload.write_image(&file, Address(base))?.next_multiple_of(PAGE_SIZE) as u64;
            let fixed = (libc::MAP_PRIVATE | libc::MAP_FIXED) as u64;
            thread.system_call(libc::SYS_mmap, [base, length, writable, fixed, descriptor, 0])?;
            let (code, executable) = (&layout.code, (libc::PROT_READ | libc::PROT_EXEC) as u64);
            thread.system_call(
                libc::SYS_mprotect,
                [base + code.start as u64, code.len() as u64, executable, 0, 0, 0],
            )?;
            Ok::<_, Error>(Address(base))
        };
        let base = map();
        thread.close(descriptor)?;
        Ok(Self { base: base?, layout })
    }

    pub fn base(&self) -> Address {
        self.base
    }

    pub fn entry(&self) -> Address {
        self.base.plus(self.layout.entry)
    }

    pub fn address(&self) -> Address {
        self.base.plus(self.layout.resident)
    }

    pub fn code(&self) -> Range<Address> {
        self.base.plus(self.layout.code.start)..self.base.plus(self.layout.code.end)
    }

    pub fn configure(&self, memory: &Memory, config: Config) -> io::Result<()> {
        memory.write(self.address().plus(offset_of!(abi::Resident, config)), &config_bytes(config))
    }

    /// From now on no event is recorded and no call is anchored. The process need not be stopped.
    pub fn silence(&self, memory: &Memory) -> io::Result<()> {
        memory.write(self.address().plus(offset_of!(abi::Resident, dormant)), &1u32.to_ne_bytes())
    }

    pub fn wake(&self, memory: &Memory) -> io::Result<()> {
        memory.write(self.address().plus(offset_of!(abi::Resident, dormant)), &0u32.to_ne_bytes())
    }

    /// The shared memory, unless the payload has given up all that it took.
    pub fn shared(&self, memory: &Memory) -> io::Result<Option<Address>> {
        let address = memory.word(self.address().plus(offset_of!(abi::Resident, shared)))?;
        Ok((address != 0).then_some(Address(address)))
    }

    /// The injector that is recording the process, if one is.
    pub fn injector(&self, memory: &Memory) -> io::Result<Option<u32>> {
        let expected =
            memory.word(self.address().plus(offset_of!(abi::Resident, config.injector_tid)))? as u32;
        let Some(shared) = self.shared(memory)? else { return Ok(None) };
        let present = memory.word(shared.plus(offset_of!(Shared, injector)));
        Ok(present.is_ok_and(|word| word as u32 == expected).then_some(expected))
    }

    /// The address and the bytes of each module's trampolines.
    pub fn trampolines(&self, memory: &Memory) -> io::Result<Vec<(Address, Vec<u8>)>> {
        let count =
            memory.word(self.address().plus(offset_of!(abi::Resident, modules_used)))? as u32 as usize;
        let table = Address(memory.word(self.address().plus(offset_of!(abi::Resident, modules)))?);
        let modules = memory.words(table, count.min(MAX_MODULES) * size_of::<abi::Module>() / 8)?;
        let in_use = modules
            .as_chunks()
            .0
            .iter()
            .filter(|&&[loaded, _, _, length]| loaded != 0 && (1..MAX_TRAMPOLINES).contains(&length));
        // Trampolines in the last page of a module that is being unloaded have gone with it.
        let read = |&[_, _, address, length]: &[u64; 4]| {
            Some((Address(address), memory.read(Address(address), length as usize).ok()?))
        };
        Ok(in_use.filter_map(read).collect())
    }

    /// The address of the anchors, and that of the return addresses that they stand for.
    pub fn anchor_tables(&self, memory: &Memory) -> io::Result<[Address; 2]> {
        let tables = memory.words(self.address().plus(offset_of!(abi::Resident, anchors)), 2)?;
        Ok([Address(tables[0]), Address(tables[1])])
    }
}

/// The descriptors that a killed injector had the process open.
pub fn leftover_descriptors(pid: Pid) -> Vec<u64> {
    let entries = std::fs::read_dir(pid.live_thread().proc_path("fd")).into_iter().flatten().flatten();
    let numbers = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    numbers.filter(|&descriptor| is_leftover(pid, descriptor)).collect()
}

pub fn close_leftovers(thread: &mut Diverted, descriptors: &[u64]) -> Result<(), Error> {
    let tid = thread.tid();
    descriptors
        .iter()
        .filter(|&&descriptor| is_leftover(tid, descriptor))
        .try_for_each(|&descriptor| thread.close(descriptor))
}

fn is_leftover(pid: Pid, descriptor: u64) -> bool {
    let target = pid.proc_path(&format!("fd/{descriptor}")).read_link().unwrap_or_default();
    // An injector's own are in use.
    target.to_string_lossy().starts_with("/memfd:itt-inject-")
        && pid.thread_name(pid.0).as_deref() != Some("itt-inject")
}
