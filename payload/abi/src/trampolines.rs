//! The block of memory that holds a module's generated code.
//!
//! It describes itself, so that a later injector can undo the patches of one that was killed.

use core::mem::offset_of;

use crate::probes::Routine;

/// The code follows, and then the tables.
#[repr(C)]
pub struct Header {
    pub routines: [u64; Routine::COUNT],
    /// The address of the module's code.
    pub code: u64,
    /// The offset and length of the table of [`Origin`]s, in order of `offset`.
    pub origins: [u32; 2],
    /// The same for the [`Patch`]es. Each is its address and its restart address, from `code`, and its
    /// length, as 32-bit numbers; then the original bytes and the new ones.
    pub patches: [u32; 2],
    /// The same for the guarded loads, in order. Each is its offset and that of the code to go on with.
    pub recoveries: [u32; 2],
}

/// Says which place in the module the code from `offset` on stands for, so that a signal that arrives
/// there can be shown to the program, and to unwinders, in the program's own terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// From the header.
    pub offset: u32,
    /// From the module's code.
    pub original: u32,
    /// Bytes that the trampoline has pushed at this point.
    pub pushed: u16,
    pub flags: u16,
}

impl Origin {
    /// A moved instruction of the program starts here.
    pub const MOVED: u16 = 1;
    /// The original place was overwritten, so whoever wants to continue there must continue here.
    pub const REPLACES: u16 = 2;

    pub fn to_bytes(self) -> [u8; 12] {
        let fields = [self.offset, self.original, u32::from(self.pushed) | u32::from(self.flags) << 16];
        core::array::from_fn(|index| fields[index / 4].to_le_bytes()[index % 4])
    }

    fn from_bytes(bytes: &[u8; 12]) -> Self {
        let [offset, original, rest] = numbers(bytes).unwrap_or_default();
        Self { offset, original, pushed: rest as u16, flags: (rest >> 16) as u16 }
    }
}

/// In order of address. A later one may lie inside an earlier one.
#[derive(Clone, Copy, Debug)]
pub struct Patch<'a> {
    pub address: u64,
    /// Where a thread that stands in the new bytes can start over.
    pub restart: u64,
    pub original: &'a [u8],
    pub bytes: &'a [u8],
}

/// Reads a block, which may be damaged.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub address: u64,
    pub bytes: &'a [u8],
}

impl<'a> Block<'a> {
    pub fn code(self) -> u64 {
        let [low, high] = self.header(offset_of!(Header, code));
        u64::from(high) << 32 | u64::from(low)
    }

    /// What the code at `pc` stands for.
    pub fn origin_at(self, pc: u64) -> Option<Origin> {
        let origins = self.table(offset_of!(Header, origins)).as_chunks().0;
        let offset = pc.wrapping_sub(self.address);
        let following =
            origins.partition_point(|origin| u64::from(Origin::from_bytes(origin).offset) <= offset);
        origins.get(following.checked_sub(1)?).map(Origin::from_bytes)
    }

    /// Where the instruction that was at `pc` has gone, if a patch has overwritten it.
    pub fn replacement(self, pc: u64) -> Option<u64> {
        let wanted = u32::try_from(pc.wrapping_sub(self.code())).ok()?;
        let mut origins =
            self.table(offset_of!(Header, origins)).as_chunks().0.iter().map(Origin::from_bytes);
        let origin =
            origins.find(|origin| origin.original == wanted && origin.flags & Origin::REPLACES != 0)?;
        Some(self.address + u64::from(origin.offset))
    }

    /// Where to go on if the instruction at `pc` faults, if it is a guarded load.
    pub fn recovery_from(self, pc: u64) -> Option<u64> {
        let loads = self.table(offset_of!(Header, recoveries)).as_chunks::<8>().0;
        let fields = |load: &[u8; 8]| {
            numbers::<2>(load).unwrap_or_default().map(|offset| self.address + u64::from(offset))
        };
        Some(fields(loads.get(loads.binary_search_by_key(&pc, |load| fields(load)[0]).ok()?)?)[1])
    }

    pub fn patches(self) -> impl Iterator<Item = Patch<'a>> + Clone {
        let (code, mut rest) = (self.code(), self.table(offset_of!(Header, patches)));
        core::iter::from_fn(move || {
            let [address, restart, length] = numbers(rest)?;
            let (original, after) = rest.get(12..)?.split_at_checked(length as usize)?;
            let (bytes, after) = after.split_at_checked(length as usize)?;
            rest = after;
            Some(Patch {
                address: code.wrapping_add(address.into()),
                restart: code.wrapping_add(restart.into()),
                original,
                bytes,
            })
        })
    }

    fn header(self, field: usize) -> [u32; 2] {
        self.bytes.get(field..).and_then(numbers).unwrap_or_default()
    }

    fn table(self, field: usize) -> &'a [u8] {
        let [start, length] = self.header(field);
        self.bytes.get(start as usize..start as usize + length as usize).unwrap_or_default()
    }
}

fn numbers<const N: usize>(bytes: &[u8]) -> Option<[u32; N]> {
    Some(bytes.as_chunks().0.first_chunk()?.map(u32::from_le_bytes))
}
