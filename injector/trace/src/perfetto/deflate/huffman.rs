//! Canonical Huffman codes of limited length.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::bits::Bits;

/// Four codes then fit one store of the bit writer.
const MAX_BITS: u32 = 14;

/// A code for every symbol, even one with a count of 0: the counts come from a sample.
pub fn codes<const N: usize>(counts: &[u32; N]) -> [Bits; N] {
    // A floor under the weights flattens the tree, at little cost since it only favours rare symbols.
    let mut floor = 1;
    let lengths = loop {
        let lengths = code_lengths(counts.map(|count| (2 * u64::from(count)).max(floor)));
        if lengths.iter().all(|&length| length <= MAX_BITS) {
            break lengths;
        }
        floor *= 2;
    };

    let mut codes = [Bits::NONE; N];
    let mut next_code = 0;
    for length in 1..=MAX_BITS {
        next_code *= 2;
        for (code, _) in codes.iter_mut().zip(lengths).filter(|&(_, other)| other == length) {
            *code = Bits::reversed(next_code, length);
            next_code += 1;
        }
    }
    codes
}

fn code_lengths<const N: usize>(weights: [u64; N]) -> [u32; N] {
    let mut lightest: BinaryHeap<_> = weights.into_iter().zip(0..).map(Reverse).collect();
    let mut children = Vec::with_capacity(N);
    while let (Some(Reverse(left)), Some(Reverse(right))) = (lightest.pop(), lightest.pop()) {
        lightest.push(Reverse((left.0 + right.0, N + children.len())));
        children.push([left.1, right.1]);
    }
    let mut depths = vec![0; N + children.len()];
    for (index, pair) in children.into_iter().enumerate().rev() {
        for child in pair {
            depths[child] = depths[N + index] + 1;
        }
    }
    std::array::from_fn(|symbol| depths[symbol])
}
