//! Compresses a block of packets into a zlib stream.
//!
//! A general compressor spends most of its time searching for repeats. In a block of events they are known:
//! a packet is the last one of its shape with a few bytes changed. Comparing just those two is about three
//! times as fast as zlib's fastest level on varied calls, and as small.

mod bits;
mod huffman;
mod repeats;

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;

use self::bits::{BitWriter, Bits, Code};
use self::repeats::{MAX_COPY, MIN_COPY, Tokens};

/// The Huffman codes are fitted to this much of the start of a block.
const SAMPLE_BYTES: usize = 8 << 10;
const ZLIB_HEADER: u64 = 0x0178;
const END_OF_BLOCK: usize = 256;
const LITERAL_AND_LENGTH_SYMBOLS: usize = 286;
const DISTANCE_SYMBOLS: usize = 30;

pub fn compress(packets: &[u8]) -> Vec<u8> {
    fitted_codes(packets)
        .map_or_else(|| compress_anything(packets), |counts| compress_events(packets, &counts))
}

/// Declines a block that is small, or mostly other than similar events, such as captured text.
fn fitted_codes(packets: &[u8]) -> Option<Counts> {
    let mut counts = Counts { literals_and_lengths: [0; _], distances: [0; _] };
    repeats::find(packets.get(..SAMPLE_BYTES)?, &mut counts);
    let literals: u32 = counts.literals_and_lengths[..END_OF_BLOCK].iter().sum();
    (literals as usize <= SAMPLE_BYTES / 2).then_some(counts)
}

fn compress_anything(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("a vector takes any bytes")
}

/// One deflate block with dynamic codes (RFC 1951) in a zlib wrapper (RFC 1950).
fn compress_events(packets: &[u8], counts: &Counts) -> Vec<u8> {
    let symbols = huffman::codes(&counts.literals_and_lengths);
    let distances = huffman::codes(&counts.distances);
    let mut out = BitWriter::new(packets.len() / 2);
    out.put(Bits::new(ZLIB_HEADER, 16));
    write_block_header(&mut out, symbols.iter().chain(&distances));

    let mut coder = Coder {
        out,
        literals: std::array::from_fn(|byte| if byte < END_OF_BLOCK { symbols[byte] } else { Bits::NONE })
            .map(Code::from),
        lengths: std::array::from_fn(|length| {
            let (symbol, extra) = length_symbol(length.max(MIN_COPY));
            symbols[symbol].then(extra)
        }),
        distances,
    };
    repeats::find(packets, &mut coder);
    coder.out.put(symbols[END_OF_BLOCK]);
    let mut stream = coder.out.finish();
    stream.extend(simd_adler32::adler32(&packets).to_be_bytes());
    stream
}

/// Gives each code's length in four plain bits, which costs a block 0.2% over coding them properly.
fn write_block_header<'a>(out: &mut BitWriter, codes: impl Iterator<Item = &'a Bits>) {
    const LAST_BLOCK_WITH_DYNAMIC_CODES: u64 = 0b101;
    const REPEAT_SYMBOLS: usize = 3;
    const LENGTH_SYMBOLS: usize = 16;
    out.put(Bits::new(LAST_BLOCK_WITH_DYNAMIC_CODES, 3));
    out.put(Bits::new(LITERAL_AND_LENGTH_SYMBOLS as u64 - 257, 5));
    out.put(Bits::new(DISTANCE_SYMBOLS as u64 - 1, 5));
    out.put(Bits::new((REPEAT_SYMBOLS + LENGTH_SYMBOLS) as u64 - 4, 4));
    (0..REPEAT_SYMBOLS).for_each(|_| out.put(Bits::new(0, 3)));
    (0..LENGTH_SYMBOLS).for_each(|_| out.put(Bits::new(4, 3)));
    codes.for_each(|code| out.put(Bits::reversed(code.count, 4)));
}

/// The symbol for the length of a copy, and its extra bits.
fn length_symbol(length: usize) -> (usize, Bits) {
    let (symbol, extra) = ranged_symbol(length - 3, 2);
    (END_OF_BLOCK + 1 + symbol, extra)
}

#[inline(always)]
fn distance_symbol(distance: usize) -> (usize, Bits) {
    ranged_symbol(distance - 1, 1)
}

/// Deflate has `1 << precision` symbols for each power of two.
#[inline(always)]
fn ranged_symbol(value: usize, precision: u32) -> (usize, Bits) {
    let extra = (value | 1 << precision).ilog2() - precision;
    (((extra as usize) << precision) + (value >> extra), Bits::new(value as u64 & ((1 << extra) - 1), extra))
}

struct Counts {
    literals_and_lengths: [u32; LITERAL_AND_LENGTH_SYMBOLS],
    distances: [u32; DISTANCE_SYMBOLS],
}

impl Tokens for Counts {
    fn literals(&mut self, bytes: [u8; 4], count: usize) {
        bytes.iter().take(count).for_each(|&byte| self.literals_and_lengths[usize::from(byte)] += 1);
    }

    fn copy(&mut self, length: usize, distance: usize) {
        self.literals_and_lengths[length_symbol(length).0] += 1;
        self.distances[distance_symbol(distance).0] += 1;
    }
}

struct Coder {
    out: BitWriter,
    /// The upper half is empty codes, so that a byte can be left out without a branch.
    literals: [Code; 512],
    lengths: [Bits; MAX_COPY + 1],
    distances: [Bits; DISTANCE_SYMBOLS],
}

impl Tokens for Coder {
    #[inline(always)]
    fn literals(&mut self, bytes: [u8; 4], count: usize) {
        // Bit 8 of each 16 is set from the `count`th on.
        let unused = 0x0100_0100_0100_0100u64.unbounded_shl(16 * count as u32);
        let code = |index: usize| {
            let entry = usize::from(bytes[index]) | (unused >> (16 * index)) as usize & 0x100;
            Bits::from(self.literals[entry])
        };
        self.out.put(code(0).then(code(1)).then(code(2).then(code(3))));
    }

    #[inline(always)]
    fn copy(&mut self, length: usize, distance: usize) {
        let (symbol, extra) = distance_symbol(distance);
        self.out.put(self.lengths[length].then(self.distances[symbol].then(extra)));
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn inflate(stream: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        flate2::read::ZlibDecoder::new(stream).read_to_end(&mut bytes).unwrap();
        bytes
    }

    /// Packets of a few shapes, each with one byte changed from the last of its shape.
    fn packets() -> impl Strategy<Value = Vec<u8>> {
        let changes = vec(any::<(prop::sample::Index, prop::sample::Index, u8)>(), 0..3000);
        (vec(vec(any::<u8>(), 1..128), 1..400), changes).prop_map(|(mut shapes, changes)| {
            let mut block = Vec::new();
            for (shape, position, byte) in changes {
                let shape = shape.get_mut(&mut shapes);
                *position.get_mut(shape) = byte;
                block.extend([0x0a, shape.len() as u8].iter().chain(&*shape));
            }
            block
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn zlib_restores_any_block_under_any_codes(
            block in prop_oneof![packets(), vec(any::<u8>(), 0..5000), vec(9..12u8, 0..5000)],
            skew in vec(0..24u32, LITERAL_AND_LENGTH_SYMBOLS),
        ) {
            let count = |symbol: usize| (1 << skew[symbol]) / 2;
            let counts = Counts { literals_and_lengths: std::array::from_fn(count), distances: std::array::from_fn(count) };
            prop_assert!(inflate(&compress_events(&block, &counts)) == block);
            prop_assert!(inflate(&compress(&block)) == block);
        }
    }
}
