//! Strings of bits, which deflate packs from the least significant bit of each byte.

#[derive(Clone, Copy)]
pub struct Bits {
    value: u64,
    pub count: u32,
}

impl Bits {
    pub const NONE: Bits = Bits::new(0, 0);

    #[inline(always)]
    pub const fn new(value: u64, count: u32) -> Bits {
        Bits { value, count }
    }

    /// A Huffman code, which goes most significant bit first.
    pub fn reversed(code: u32, count: u32) -> Bits {
        Bits::new((code.reverse_bits() >> (32 - count)).into(), count)
    }

    #[inline(always)]
    pub fn then(self, next: Bits) -> Bits {
        Bits::new(self.value | next.value << self.count, self.count + next.count)
    }
}

/// Up to 16 bits, in a quarter of the room.
#[derive(Clone, Copy)]
pub struct Code {
    value: u16,
    count: u8,
}

impl From<Bits> for Code {
    fn from(bits: Bits) -> Code {
        Code { value: bits.value as u16, count: bits.count as u8 }
    }
}

impl From<Code> for Bits {
    #[inline(always)]
    fn from(code: Code) -> Bits {
        Bits::new(code.value.into(), code.count.into())
    }
}

pub struct BitWriter {
    bytes: Vec<u8>,
    whole_bytes: usize,
    /// Fewer than eight. They are already stored after the whole bytes.
    partial: Bits,
}

impl BitWriter {
    pub fn new(expected_bytes: usize) -> BitWriter {
        BitWriter { bytes: vec![0; expected_bytes], whole_bytes: 0, partial: Bits::NONE }
    }

    /// Takes up to 56 bits.
    #[inline(always)]
    pub fn put(&mut self, bits: Bits) {
        let Bits { value, count } = self.partial.then(bits);
        let at = self.whole_bytes;
        match self.bytes.get_mut(at..at + 8) {
            Some(room) => room.copy_from_slice(&value.to_le_bytes()),
            None => self.bytes = extended(std::mem::take(&mut self.bytes), at, value),
        }
        self.whole_bytes = at + count as usize / 8;
        self.partial = Bits::new(value >> (count & !7), count & 7);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.bytes.truncate(self.whole_bytes + usize::from(self.partial.count > 0));
        self.bytes
    }
}

/// Takes the vector by value, so that the writer's other fields can stay in registers.
#[cold]
fn extended(mut bytes: Vec<u8>, at: usize, word: u64) -> Vec<u8> {
    bytes.truncate(at);
    bytes.extend(word.to_le_bytes());
    bytes.resize(2 * bytes.len(), 0);
    bytes
}
