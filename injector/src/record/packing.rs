//! Shrinks records to a quarter of their size as they leave the shared memory.
//!
//! A burst has to be held until the recorder gets to it, and fresh memory costs more time than this does.
//! A record mostly repeats an earlier one but for its time, so a pair of words is sent as the number of a
//! pair seen before and the increase in its first word. Any other pair follows in full.

const INDEX_BITS: u32 = 10;
const INCREASE_BITS: u32 = 32 - INDEX_BITS;
/// In place of an increase.
const IN_FULL: u32 = (1 << INCREASE_BITS) - 1;

type Pair = [u64; 2];

/// The pairs seen last. Both sides keep it alike, from the start of each round.
struct Seen([Pair; 1 << INDEX_BITS]);

impl Seen {
    fn new() -> Box<Self> {
        Box::new(Self([[0; 2]; _]))
    }
}

pub struct Packer {
    packed: Vec<u32>,
    seen: Option<Box<Seen>>,
    words: usize,
}

impl Packer {
    /// `buffer` is empty.
    pub fn new(buffer: Vec<u32>) -> Self {
        Self { packed: buffer, seen: None, words: 0 }
    }

    /// How many have been added.
    pub fn words(&self) -> usize {
        self.words
    }

    pub fn add(&mut self, pairs: impl ExactSizeIterator<Item = Pair>) {
        if pairs.len() == 0 {
            return;
        }
        self.words += 2 * pairs.len();
        let seen = &mut self.seen.get_or_insert_with(Seen::new).0;
        // A local vector's length can stay in a register.
        let mut packed = std::mem::take(&mut self.packed);
        for pair in pairs {
            let index = ((pair[1] ^ pair[0] >> 48 << 16).wrapping_mul(0x9e37_79b9_7f4a_7c15)
                >> (64 - INDEX_BITS)) as u32;
            let earlier = std::mem::replace(&mut seen[index as usize], pair);
            let increase = pair[0].wrapping_sub(earlier[0]);
            if earlier[1] == pair[1] && increase < IN_FULL.into() {
                packed.push(index << INCREASE_BITS | increase as u32);
            } else {
                let [a, b, c, d]: [u32; 4] = bytemuck::cast(pair);
                packed.extend([index << INCREASE_BITS | IN_FULL, a, b, c, d]);
            }
        }
        self.packed = packed;
    }

    pub fn finish(self) -> Vec<u32> {
        self.packed
    }
}

/// Fills `words`, which is as long as what was packed.
pub fn unpack(mut packed: &[u32], words: &mut [u64]) {
    if words.is_empty() {
        return;
    }
    let mut seen = Seen::new();
    for place in words.as_chunks_mut().0 {
        let Some((&token, rest)) = packed.split_first() else { return };
        let pair = &mut seen.0[(token >> INCREASE_BITS) as usize];
        packed = rest;
        *place = match token & IN_FULL {
            IN_FULL => {
                let Some((&full, rest)) = packed.split_first_chunk::<4>() else { return };
                packed = rest;
                bytemuck::cast(full)
            }
            increase => [pair[0].wrapping_add(increase.into()), pair[1]],
        };
        *pair = *place;
    }
}
