//! Another process's memory, code included.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::linux::maps::Address;
use crate::linux::process::Pid;

pub struct Memory(File);

impl Memory {
    pub fn open(pid: Pid) -> io::Result<Self> {
        File::options().read(true).write(true).open(pid.live_thread().proc_path("mem")).map(Self)
    }

    pub fn read(&self, at: Address, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.0.read_exact_at(&mut bytes, at.0).map(|()| bytes)
    }

    pub fn words(&self, at: Address, count: usize) -> io::Result<Vec<u64>> {
        Ok(bytemuck::pod_collect_to_vec(&self.read(at, 8 * count)?))
    }

    pub fn word(&self, at: Address) -> io::Result<u64> {
        Ok(self.words(at, 1)?[0])
    }

    pub fn write(&self, at: Address, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, at.0)
    }
}
