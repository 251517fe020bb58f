//! The outer layer of the file: the header, then deflated blocks. A cut loses only the last block.

use std::collections::VecDeque;
use std::io::Read;

use flate2::{Decompress, FlushDecompress, Status};

use super::deflate;
use super::fields::{PACKET, packet, private};
use super::pipeline::Pipeline;
use super::wire::{Buffer, Cursor, Encode};
use crate::output::Output;
use crate::reader::{MAX_BLOCK_BYTES, check_version};
use crate::{Damage, Error, FORMAT_VERSION};

const MAGIC: &[u8] = b"itt-inject trace";
/// Within Perfetto's limit of 512 KB for a packet, and within a core's own cache.
const BLOCK_BYTES: usize = 256 << 10;
const READ_AHEAD: usize = 8;

pub struct BlockWriter {
    /// The block being filled.
    pub packets: Buffer,
    pipeline: Pipeline<Vec<u8>>,
    pub output: Output,
}

impl BlockWriter {
    pub fn new(mut output: Output) -> BlockWriter {
        let mut packets = Buffer::default();
        packets.message(PACKET, |header| {
            header.bytes(private::MAGIC, MAGIC);
            header.id(private::VERSION, FORMAT_VERSION);
        });
        output.write(&packets.take(Vec::new()));
        BlockWriter { packets, pipeline: Pipeline::new(deflated_packet), output }
    }

    pub fn start_workers(&mut self, on_start: fn()) {
        self.pipeline.start_workers(on_start);
    }

    /// Called between events, so that no cut parts a slice's begin from its end.
    #[inline]
    pub fn end_event(&mut self) {
        if self.packets.len() >= BLOCK_BYTES {
            self.end_block();
        }
    }

    #[cold]
    fn end_block(&mut self) {
        let block = self.packets.take(self.pipeline.spare_input());
        if !block.is_empty() && !self.output.failed() {
            self.pipeline.push(block);
        }
        while self.pipeline.is_due() {
            self.pipeline.pop(|packet| self.output.write(packet));
        }
    }

    pub fn flush(&mut self) {
        self.end_block();
        while self.pipeline.pop(|packet| self.output.write(packet)).is_some() {}
    }
}

fn deflated_packet(block: &[u8]) -> Vec<u8> {
    let (mut contents, mut packet) = (Buffer::default(), Buffer::default());
    contents.bytes(packet::DEFLATED, deflate::compress(block));
    packet.bytes(PACKET, contents.take(Vec::new()));
    packet.take(Vec::new())
}

/// Checks the header, then gives each whole block to `decode`.
pub fn read(input: impl Read, mut decode: impl FnMut(&[u8]) -> Result<(), Damage>) -> Result<(), Error> {
    let mut packets = PacketReader { input, offset: 0 };
    let header = match packets.next(Vec::new()) {
        Ok(None) | Err(Error::Damaged { .. }) => return Err(Error::Foreign),
        header => header?.unwrap_or_default(),
    };
    let mut header = Cursor::new(&header);
    match (header.bytes(private::MAGIC), header.id(private::VERSION)) {
        (Some(MAGIC), Some(version)) => check_version(version)?,
        _ => return Err(Error::Foreign),
    }

    let mut pipeline = Pipeline::new(inflated_block);
    pipeline.start_workers(|| {});
    let mut offsets = VecDeque::new();
    let mut more = true;
    loop {
        // Reading ahead keeps the workers busy while this thread decodes.
        while more && (offsets.len() < READ_AHEAD || !pipeline.is_due()) {
            let offset = packets.offset;
            match packets.next(pipeline.spare_input())? {
                Some(packet) => {
                    pipeline.push(packet);
                    offsets.push_back(offset);
                }
                None => more = false,
            }
        }
        let decoded = pipeline.pop(|block| decode(block.as_ref().map_err(|&damage| damage)?));
        match decoded.zip(offsets.pop_front()) {
            Some((result, offset)) => result.map_err(|damage| damage.at(offset))?,
            None => return Ok(()),
        }
    }
}

struct PacketReader<R> {
    input: R,
    offset: u64,
}

impl<R: Read> PacketReader<R> {
    /// The contents of the next packet, unless the file ends first.
    fn next(&mut self, mut bytes: Vec<u8>) -> Result<Option<Vec<u8>>, Error> {
        const MAX_PREFIX: usize = 11;
        bytes.clear();
        while bytes.len() < MAX_PREFIX && !matches!(bytes[..], [_, .., ..0x80]) {
            if self.input.by_ref().take(1).read_to_end(&mut bytes)? == 0 {
                return Ok(None);
            }
        }
        let size = Cursor::new(&bytes).length(PACKET).ok_or(Damage::Malformed.at(self.offset))?;
        if size > MAX_BLOCK_BYTES as u64 {
            return Err(Damage::Oversized.at(self.offset));
        }
        self.offset += bytes.len() as u64 + size;
        bytes.clear();
        let complete = self.input.by_ref().take(size).read_to_end(&mut bytes)? as u64 == size;
        Ok(complete.then_some(bytes))
    }
}

fn inflated_block(packet: &[u8]) -> Result<Vec<u8>, Damage> {
    let deflated = Cursor::new(packet).bytes(packet::DEFLATED).ok_or(Damage::Malformed)?;
    let mut inflater = Decompress::new(true);
    let mut block = Vec::with_capacity(BLOCK_BYTES + 4096);
    loop {
        let rest = &deflated[inflater.total_in() as usize..];
        match inflater.decompress_vec(rest, &mut block, FlushDecompress::Finish) {
            Ok(Status::StreamEnd) => return Ok(block),
            Ok(_) if block.len() >= MAX_BLOCK_BYTES => return Err(Damage::Oversized),
            Ok(_) if block.len() == block.capacity() => block.reserve(block.len()),
            _ => return Err(Damage::Compression),
        }
    }
}
