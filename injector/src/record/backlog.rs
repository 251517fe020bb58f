//! Holds rounds until the recorder gets to them: in memory, and past a limit on disk.
//!
//! A program can make events faster than they can be encoded. This lets it run on through a burst.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};
use itt_trace::Gap;

use super::round::{Notice, Round};

const MEMORY_LIMIT: usize = 64 << 20;
/// A spool file is given back to the system as soon as all of it has been read.
const SPOOL_FILE_SIZE: u64 = 256 << 20;
const SPARE_BUFFERS: usize = 8;

struct Spooled {
    file: Arc<File>,
    position: u64,
    length: usize,
}

pub struct Producer {
    rounds: Sender<(Round, Option<Spooled>)>,
    spare: (Sender<Vec<u8>>, Receiver<Vec<u8>>),
    in_memory: Arc<AtomicUsize>,
    folder: PathBuf,
    spool: Option<(Arc<File>, u64)>,
}

pub struct Consumer {
    rounds: Receiver<(Round, Option<Spooled>)>,
    spare: (Sender<Vec<u8>>, Receiver<Vec<u8>>),
    in_memory: Arc<AtomicUsize>,
}

/// Spool files go in `folder`, without a name.
pub fn new(folder: PathBuf) -> (Producer, Consumer) {
    let ((sender, receiver), spare, in_memory) = (unbounded(), bounded(SPARE_BUFFERS), Arc::default());
    let consumer = Consumer { rounds: receiver, spare: spare.clone(), in_memory: Arc::clone(&in_memory) };
    (Producer { rounds: sender, spare, in_memory, folder, spool: None }, consumer)
}

impl Producer {
    /// An empty buffer, whose pages are likely to be mapped already.
    pub fn buffer(&self) -> Vec<u8> {
        self.spare.1.try_recv().unwrap_or_default()
    }

    /// Waits for the consumer only if the disk is of no use, and not for the last rounds.
    pub fn send(&mut self, mut round: Round, is_ending: impl Fn() -> bool) {
        let mut spooled = None;
        if self.in_memory.load(Relaxed) > MEMORY_LIMIT {
            spooled = self.spool(&round.packed).ok();
            while spooled.is_none()
                && self.in_memory.load(Relaxed) > MEMORY_LIMIT
                && Arc::strong_count(&self.in_memory) > 1
                && !is_ending()
            {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        if spooled.is_some() || round.packed.is_empty() {
            recycle(&self.spare.0, std::mem::take(&mut round.packed));
        }
        self.in_memory.fetch_add(round.packed.capacity(), Relaxed);
        let _ = self.rounds.send((round, spooled));
    }

    fn spool(&mut self, packed: &[u8]) -> io::Result<Spooled> {
        let (file, position) = match self.spool.take().filter(|&(_, size)| size < SPOOL_FILE_SIZE) {
            Some(open) => open,
            None => (Arc::new(tempfile::tempfile_in(&self.folder)?), 0),
        };
        file.write_all_at(packed, position)?;
        self.spool = Some((file.clone(), position + size_of_val(packed) as u64));
        Ok(Spooled { file, position, length: packed.len() })
    }
}

impl Consumer {
    pub fn receive(&self, timeout: Duration) -> Result<Round, RecvTimeoutError> {
        let (mut round, spooled) = self.rounds.recv_timeout(timeout)?;
        self.in_memory.fetch_sub(round.packed.capacity(), Relaxed);
        if let Some(Spooled { file, position, length }) = spooled {
            round.packed = self.spare.1.try_recv().unwrap_or_default();
            round.packed.resize(length, 0);
            if let Err(error) = file.read_exact_at(&mut round.packed, position) {
                let reason = format!("they could not be read back from the disk: {error}");
                round.notices.push(Notice::Gap(Gap::Lost { events: length as u64 / 20, reason }));
                round.runs.clear();
            }
        }
        Ok(round)
    }

    pub fn recycle(&self, buffer: Vec<u8>) {
        recycle(&self.spare.0, buffer);
    }
}

fn recycle(spare: &Sender<Vec<u8>>, mut buffer: Vec<u8>) {
    if buffer.capacity() > 0 {
        buffer.clear();
        let _ = spare.try_send(buffer);
    }
}
