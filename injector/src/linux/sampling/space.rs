//! Finds the modules, the payload and the trampolines of a live process.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use itt_abi::PAGE_SIZE;
use itt_symbols::Module;

use super::memory;
use crate::hooks::Types;
use crate::linux::debugger::{Memory, Resident};
use crate::linux::maps::{Mapping, Maps};
use crate::linux::process::Pid;
use crate::stacks::{Anchors, Code, Content, Library, Space};

const VDSO: &str = "[vdso]";

pub fn read_space(pid: Pid, library: &Library) -> Option<Space> {
    let maps = Maps::read(pid).ok()?;
    let resident = Resident::find(&maps).ok().flatten();
    let mut space = Space::default();
    let mut head: Option<&Mapping> = None;
    for mapping in maps.iter() {
        // A module's first mapping holds the start of its file.
        head = Some(mapping)
            .filter(|_| mapping.file_offset == 0 && !mapping.path.as_os_str().is_empty())
            .or(head);
        let range = mapping.range.start.0..mapping.range.end.0;
        if !mapping.executable {
            continue;
        }
        let module = head.filter(|head| head.path == mapping.path).and_then(|head| {
            let code = open(pid, &maps, head, library)?;
            Some((
                code,
                head.range.start.0.wrapping_sub(code.module.extent().start.0 & !(PAGE_SIZE as u64 - 1)),
            ))
        });
        let content = match (&resident, module) {
            (Some(resident), _) if resident.code().contains(&mapping.range.start) => {
                let code = library
                    .get([u64::MAX; 4], String::new(), || Module::parse(crate::linux::payload::FILE).ok())?;
                Content::Payload { code, bias: resident.base().0 }
            }
            (_, Some((code, bias))) => Content::Module { code, bias },
            (_, None) => Content::Generated,
        };
        space.regions.push((range, content));
    }
    if let Some((resident, memory)) = resident.zip(Memory::open(pid).ok()) {
        let blocks = resident.trampolines(&memory).unwrap_or_default();
        space.trampolines = blocks.into_iter().map(|(address, bytes)| (address.0, bytes)).collect();
        space.anchors = resident
            .anchor_tables(&memory)
            .ok()
            .map(|[code, entries]| Anchors { code: code.0, entries: entries.0 });
    }
    Some(space).filter(|space| !space.regions.is_empty())
}

fn open(pid: Pid, maps: &Maps, mapping: &Mapping, library: &Library) -> Option<&'static Code> {
    if mapping.path == Path::new(VDSO) {
        let (start, end) = (mapping.range.start.0, mapping.range.end.0);
        let bytes = Some(memory::read(pid.live_thread(), start, (end - start) as usize))
            .filter(|bytes| !bytes.is_empty())?;
        return library.get([0; 4], VDSO.into(), || Module::parse(bytes).ok());
    }
    let file = maps.open(mapping).ok()?;
    let metadata = file.metadata().ok()?;
    let key = [metadata.dev(), metadata.ino(), metadata.mtime() as u64, metadata.mtime_nsec() as u64];
    library.get(key, mapping.file_name(), || {
        let mut module = Module::open(&file).ok()?;
        Types::new(file, &mapping.path, &module).add_symbols(&mut module, false);
        Some(module)
    })
}
