//! The ways in which sections are compressed.

use std::io::Read;

use crate::error::{Error, Result};

const ELFCOMPRESS_ZLIB: u32 = 1;
const ELFCOMPRESS_ZSTD: u32 = 2;
/// Debug information shrinks about fivefold. A section that grows far more is built to exhaust memory.
const MAX_RATIO: u64 = 1024;
/// Small sections may pass that ratio.
const ALWAYS_ALLOWED: u64 = 16 << 20;

/// A section with `SHF_COMPRESSED`, which starts with an `Elf64_Chdr`.
pub fn standard(data: &[u8]) -> Result<Vec<u8>> {
    let (Some(method), Some(size), Some(mut stream)) = (array_at(data, 0), array_at(data, 8), data.get(24..))
    else {
        return Err(damaged("its header is cut short"));
    };
    let mut output = Vec::new();
    match u32::from_le_bytes(method) {
        ELFCOMPRESS_ZLIB => expand(flate2::bufread::ZlibDecoder::new(stream), data, &mut output)?,
        // Linkers compress in parallel, one frame for each part.
        ELFCOMPRESS_ZSTD => {
            while !stream.is_empty() {
                expand(
                    ruzstd::decoding::StreamingDecoder::new(&mut stream).map_err(damaged)?,
                    data,
                    &mut output,
                )?;
            }
        }
        _ => return Err(damaged("its method is unknown")),
    }
    with_size(output, u64::from_le_bytes(size))
}

/// A `.zdebug` section: `ZLIB`, a big-endian size, and the stream.
pub fn gnu(data: &[u8]) -> Result<Vec<u8>> {
    let (true, Some(size)) = (data.starts_with(b"ZLIB"), array_at(data, 4)) else {
        return Err(damaged("its header is wrong"));
    };
    let mut output = Vec::new();
    expand(flate2::bufread::ZlibDecoder::new(&data[12..]), data, &mut output)?;
    with_size(output, u64::from_be_bytes(size))
}

pub fn xz(data: &[u8]) -> Result<Vec<u8>> {
    let mut output = Vec::new();
    expand(lzma_rust2::XzReader::new(data, false), data, &mut output)?;
    Ok(output)
}

fn expand(decoder: impl Read, compressed: &[u8], output: &mut Vec<u8>) -> Result<()> {
    let limit = (compressed.len() as u64).saturating_mul(MAX_RATIO).max(ALWAYS_ALLOWED);
    let mut limited = decoder.take(limit.saturating_sub(output.len() as u64));
    limited.read_to_end(output).map_err(damaged)?;
    if limited.limit() == 0 { Err(damaged("it expands beyond any plausible size")) } else { Ok(()) }
}

fn with_size(output: Vec<u8>, stated: u64) -> Result<Vec<u8>> {
    if output.len() as u64 == stated { Ok(output) } else { Err(damaged("its size is not the stated one")) }
}

fn array_at<const N: usize>(data: &[u8], offset: usize) -> Option<[u8; N]> {
    data.get(offset..)?.first_chunk().copied()
}

fn damaged(cause: impl ToString) -> Error {
    Error::Compression(cause.to_string())
}
