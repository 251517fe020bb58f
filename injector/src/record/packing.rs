//! Shrinks records as they leave the shared memory.
//!
//! A burst has to be held until the recorder gets to it, and fresh memory costs more time than this does.
//! Bursts come from loops, in which a record repeats an earlier one but for its time, follows the same
//! record as it did then, and comes round at the same pace. Such a pair of words takes one byte, one that
//! only repeats an earlier pair takes five, and any other nineteen. The fingerprint changes with the
//! loop's counter, so it is sent apart, in two bytes, whenever it differs from the last pair's.

use itt_abi::events::kind;

const INDEX_BITS: u32 = 10;
const INCREASE_BITS: u32 = 32 - INDEX_BITS;
/// First bytes. Any other is the change of pace.
const REPEAT: u8 = 0x6f;
/// Its low four bits are the top of a fingerprint.
const FINGERPRINT: u8 = 0x70;
const IN_FULL: u8 = 0x80;
const FINGERPRINT_SHIFT: u32 = 32 + kind::BITS;

/// Starting a history is not worth it for fewer pairs than this.
const FEW: usize = 32;

type Pair = [u64; 2];

#[derive(Clone, Copy, Default)]
struct Seen {
    pair: Pair,
    /// By how much its first word last grew.
    increase: u32,
    /// The index of the pair that came after it.
    next: u32,
}

/// Both sides keep it alike, from the start of each run.
struct History {
    seen: Box<[Seen; 1 << INDEX_BITS]>,
    last: u32,
    fingerprint: u64,
}

impl History {
    fn new() -> Self {
        Self { seen: Box::new([Seen::default(); _]), last: 0, fingerprint: 0 }
    }

    #[inline]
    fn at(&mut self, index: u32) -> &mut Seen {
        &mut self.seen[index as usize % (1 << INDEX_BITS)]
    }

    #[inline]
    fn expected(&mut self) -> u32 {
        self.at(self.last).next
    }

    #[inline]
    fn note(&mut self, index: u32, pair: Pair, increase: u32) {
        self.at(self.last).next = index;
        self.last = index;
        let seen = self.at(index);
        (seen.pair, seen.increase) = (pair, increase);
    }
}

/// Packs one writer's run of records, in pieces that can be unpacked one at a time.
pub struct Packer<'a> {
    packed: &'a mut Vec<u8>,
    history: Option<History>,
}

impl<'a> Packer<'a> {
    pub fn new(packed: &'a mut Vec<u8>) -> Self {
        Self { packed, history: None }
    }

    /// A piece is whole records, from one chunk.
    pub fn add(&mut self, pairs: impl ExactSizeIterator<Item = Pair>) {
        if pairs.len() == 0 {
            return;
        }
        self.packed.extend((pairs.len() as u16).to_le_bytes());
        if pairs.len() < FEW {
            return self.packed.extend(pairs.flat_map(bytemuck::cast::<_, [u8; 16]>));
        }
        // As locals, their fields can stay in registers.
        let (mut history, mut packed) =
            (self.history.take().unwrap_or_else(History::new), std::mem::take(self.packed));
        for [first, second] in pairs {
            let (pair, fingerprint) =
                ([first, second % (1 << FINGERPRINT_SHIFT)], second >> FINGERPRINT_SHIFT);
            if std::mem::replace(&mut history.fingerprint, fingerprint) != fingerprint {
                packed.extend([FINGERPRINT | (fingerprint >> 8) as u8, fingerprint as u8]);
            }
            let index = ((pair[1] ^ pair[0] >> 48 << 16).wrapping_mul(0x9e37_79b9_7f4a_7c15)
                >> (64 - INDEX_BITS)) as u32;
            let earlier = *history.at(index);
            let mut increase = pair[0].wrapping_sub(earlier.pair[0]);
            let change = increase.wrapping_sub(earlier.increase.into()) as i64;
            if earlier.pair[1] != pair[1] || increase >> INCREASE_BITS != 0 {
                increase = 0;
                packed.extend([IN_FULL, index as u8, (index >> 8) as u8]);
                packed.extend(bytemuck::cast::<_, [u8; 16]>(pair));
            } else if index == history.expected() && change.unsigned_abs() < REPEAT.into() {
                packed.push(change as u8);
            } else {
                let [a, b, c, d] = (index << INCREASE_BITS | increase as u32).to_le_bytes();
                packed.extend([REPEAT, a, b, c, d]);
            }
            history.note(index, pair, increase as u32);
        }
        (self.history, *self.packed) = (Some(history), packed);
    }
}

pub struct Unpacker<'a> {
    packed: &'a [u8],
    history: Option<History>,
}

impl<'a> Unpacker<'a> {
    pub fn new(packed: &'a [u8]) -> Self {
        Self { packed, history: None }
    }

    /// Appends the next piece, if there is one.
    pub fn append_to(&mut self, words: &mut Vec<u64>) -> Option<()> {
        let (&count, rest) = self.packed.split_first_chunk()?;
        let (count, start) = (usize::from(u16::from_le_bytes(count)), words.len());
        words.resize(start + 2 * count, 0);
        let places = words[start..].as_chunks_mut().0;
        self.packed = &[];
        self.packed = if count < FEW {
            let (bytes, rest) = rest.split_at_checked(size_of_val(places))?;
            bytemuck::cast_slice_mut(places).copy_from_slice(bytes);
            rest
        } else {
            unpack(rest, self.history.get_or_insert_with(History::new), places)?
        };
        Some(())
    }
}

/// Returns what is left.
fn unpack<'a>(mut packed: &'a [u8], history: &mut History, places: &mut [Pair]) -> Option<&'a [u8]> {
    for place in places {
        if let [high @ FINGERPRINT..IN_FULL, low, ref rest @ ..] = *packed {
            (history.fingerprint, packed) = (u16::from_be_bytes([high ^ FINGERPRINT, low]).into(), rest);
        }
        let (index, increase);
        match *packed {
            [IN_FULL, low, high, ref rest @ ..] => {
                let (&full, rest) = rest.split_first_chunk::<16>()?;
                (*place, packed) = (bytemuck::cast(full), rest);
                history.note(u16::from_le_bytes([low, high]).into(), *place, 0);
                place[1] |= history.fingerprint << FINGERPRINT_SHIFT;
                continue;
            }
            [REPEAT, a, b, c, d, ref rest @ ..] => {
                let token = u32::from_le_bytes([a, b, c, d]);
                (index, increase, packed) = (token >> INCREASE_BITS, token % (1 << INCREASE_BITS), rest);
            }
            [change, ref rest @ ..] => {
                index = history.expected();
                (increase, packed) =
                    (history.at(index).increase.wrapping_add_signed((change as i8).into()), rest);
            }
            [] => return None,
        }
        let [first, second] = history.at(index).pair;
        *place = [first.wrapping_add(increase.into()), second];
        history.note(index, *place, increase);
        place[1] |= history.fingerprint << FINGERPRINT_SHIFT;
    }
    Some(packed)
}
