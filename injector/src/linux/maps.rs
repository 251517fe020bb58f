//! What a process has mapped, and where it has room.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use itt_abi::PAGE_SIZE;

use super::process::{self, Pid};

/// An address in a traced process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

impl Address {
    pub fn plus(self, length: usize) -> Self {
        Self(self.0.wrapping_add(length as u64))
    }
}

/// Above the lowest that any system allows, and below the kernel's half.
const USABLE: Range<u64> = 0x1_0000..0x7fff_0000_0000;
/// The room that the heap and the main stack are left to grow into.
const GROWTH_ROOM: u64 = 1 << 30;

#[derive(Clone, Debug, Default)]
pub struct Mapping {
    pub range: Range<Address>,
    pub writable: bool,
    pub executable: bool,
    pub file_offset: u64,
    pub inode: u64,
    /// A path, a name such as `[stack]`, or empty.
    pub path: PathBuf,
}

impl Mapping {
    pub fn file_name(&self) -> String {
        process::file_name(&self.path)
    }

    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = |skip| str::from_utf8(fields.nth(skip)?).ok();
        let (start, end) = text(0)?.split_once('-')?;
        let address = |digits| u64::from_str_radix(digits, 16).ok().map(Address);
        let [writable, executable] =
            text(0).map(|access| ['w', 'x'].map(|letter| access.contains(letter)))?;
        let file_offset = address(text(0)?)?.0;
        let inode = text(1)?.parse().ok()?;
        let path = OsStr::from_bytes(fields.next().unwrap_or_default().trim_ascii_start()).into();
        Some(Self { range: address(start)?..address(end)?, writable, executable, file_offset, inode, path })
    }
}

pub struct Maps {
    pid: Pid,
    mappings: Vec<Mapping>,
}

impl Maps {
    pub fn read(pid: Pid) -> io::Result<Self> {
        let pid = pid.live_thread();
        let text = std::fs::read(pid.proc_path("maps"))?;
        Ok(Self { pid, mappings: text.split(|&byte| byte == b'\n').filter_map(Mapping::parse).collect() })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Mapping> {
        self.mappings.iter()
    }

    pub fn at(&self, address: Address) -> Option<&Mapping> {
        let index = self.mappings.partition_point(|mapping| mapping.range.end <= address);
        self.mappings.get(index).filter(|mapping| mapping.range.contains(&address))
    }

    /// Opens the very file that is mapped, even if it has been replaced or lies in another root.
    pub fn open(&self, mapping: &Mapping) -> io::Result<File> {
        let (pid, range) = (self.pid, &mapping.range);
        // Only root may use this entry, and no other is needed then.
        File::open(pid.proc_path(&format!("map_files/{:x}-{:x}", range.start.0, range.end.0))).or_else(|_| {
            let in_root = pid.proc_path("root").join(mapping.path.strip_prefix("/").unwrap_or(Path::new("")));
            let descriptors = std::fs::read_dir(pid.proc_path("fd")).into_iter().flatten().flatten();
            let mut paths = [mapping.path.clone(), in_root, pid.proc_path("exe")]
                .into_iter()
                .chain(descriptors.map(|entry| entry.path()));
            let is_mapped = |path: &PathBuf| {
                path.metadata().is_ok_and(|file| file.is_file() && file.ino() == mapping.inode)
            };
            File::open(paths.find(is_mapped).ok_or_else(|| io::Error::other("it was deleted or replaced"))?)
        })
    }

    /// Free places for `length` bytes, nearest to the module first. `heap_follows` keeps the room above
    /// the program, where `brk` grows.
    pub fn room_near(&self, module: &Range<Address>, length: u64, heap_follows: bool) -> Vec<Address> {
        let mut places = Vec::new();
        let mut start = USABLE.start;
        let last = Mapping { range: Address(USABLE.end)..Address(USABLE.end), ..Mapping::default() };
        for mapping in self.mappings.iter().chain([&last]) {
            let reserved = if mapping.path == Path::new("[stack]") { GROWTH_ROOM } else { 0 };
            let end = mapping.range.start.0.saturating_sub(reserved).min(USABLE.end);
            if heap_follows && start >= module.end.0 {
                start = start.max(module.end.0.next_multiple_of(PAGE_SIZE as u64) + 3 * GROWTH_ROOM / 2);
            }
            if end.saturating_sub(start) >= length {
                places.push(Address(if end <= module.start.0 { end - length } else { start }));
            }
            start = start.max(mapping.range.end.0);
        }
        places.sort_by_key(|place| place.0.abs_diff(module.start.0));
        places
    }

    pub fn add(&mut self, range: Range<Address>) {
        let index = self.mappings.partition_point(|mapping| mapping.range.start < range.start);
        self.mappings.insert(index, Mapping { range, ..Mapping::default() });
    }
}
