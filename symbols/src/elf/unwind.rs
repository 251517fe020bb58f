//! Reads `.eh_frame`: the bounds of functions, where their return address is, and their landing pads.

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, CommonInformationEntry, DwEhPe, EhFrame, EhFrameHdr, EhFrameOffset,
    EndianSlice, LittleEndian, Reader, RegisterRule, UnwindContext, UnwindSection, UnwindTableRow, X86_64,
};
use goblin::elf::program_header::PT_GNU_EH_FRAME;

use super::Module;
use crate::{FrameRow, Offset, ReturnSlot, UnwindInfo};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// One entry of the section.
#[derive(Clone)]
pub(super) struct Entry {
    pub code: Range<Offset>,
    pub position: EhFrameOffset,
}

pub(super) struct Unwind<'a> {
    module: &'a Module,
    pub section: EhFrame<Bytes<'a>>,
    pub bases: BaseAddresses,
}

impl<'a> Unwind<'a> {
    pub fn new(module: &'a Module) -> Option<Self> {
        let (address, bytes) = match module.section(".eh_frame") {
            Some(section) => (section.sh_addr, module.section_bytes(section)),
            None => {
                let index = module.segments.iter().find(|segment| segment.p_type == PT_GNU_EH_FRAME)?.p_vaddr;
                let bases = BaseAddresses::default().set_eh_frame_hdr(index);
                let header = EhFrameHdr::new(module.bytes_from(Offset(index)), LittleEndian).parse(&bases, 8);
                let address = header.ok()?.eh_frame_ptr().direct().ok()?;
                (address, module.bytes_from(Offset(address)))
            }
        };
        let bases = BaseAddresses::default().set_eh_frame(address);
        Some(Self { module, section: EhFrame::new(bytes, LittleEndian), bases })
    }

    /// In order of address, up to the first that is damaged.
    pub fn entries(&self) -> Vec<Entry> {
        let mut found = Vec::new();
        let mut common: Option<CommonInformationEntry<Bytes>> = None;
        let mut entries = self.section.entries(&self.bases);
        while let Ok(Some(entry)) = entries.next() {
            let CieOrFde::Fde(partial) = entry else { continue };
            let parsed = partial.parse(|section, bases, position| match &common {
                Some(common) if common.offset() == position.0 => Ok(common.clone()),
                _ => section.cie_from_offset(bases, position).inspect(|parsed| common = Some(parsed.clone())),
            });
            if let Ok(entry) = parsed {
                let code = Offset(entry.initial_address())..Offset(entry.end_address());
                found.push(Entry { code, position: EhFrameOffset(entry.offset()) });
            }
        }
        found.sort_unstable_by_key(|entry| entry.code.start);
        found
    }

    pub fn describe(&self, entry: &Entry, info: &mut UnwindInfo) -> gimli::Result<()> {
        let parsed = self.section.fde_from_offset(&self.bases, entry.position, EhFrame::cie_from_offset)?;
        let mut context = UnwindContext::new();
        let mut table = parsed.rows(&self.section, &self.bases, &mut context)?;
        while let Some(row) = table.next_row()? {
            info.rows.push(FrameRow { start: Offset(row.start_address()), slot: return_slot(row) });
        }
        info.rows.push(FrameRow { start: entry.code.end, slot: ReturnSlot::Unknown });
        match parsed.lsda().map(|pointer| pointer.direct()).transpose()? {
            None | Some(0) => Ok(()),
            Some(table) => self.landing_pads(Offset(table), entry.code.start, &mut info.landing_pads),
        }
    }

    /// Reads the call-site table of the language-specific data, which C++, Rust and C share.
    fn landing_pads(&self, table: Offset, function: Offset, pads: &mut Vec<Offset>) -> gimli::Result<()> {
        let whole = Bytes::new(self.module.bytes_from(table), LittleEndian);
        let mut rest = whole;
        let base = match DwEhPe(rest.read_u8()?) {
            gimli::DW_EH_PE_omit => function,
            encoding if encoding.application() == gimli::DW_EH_PE_pcrel => {
                (table + rest.offset_from(whole)).shifted(number(&mut rest, encoding)?)
            }
            encoding => Offset(number(&mut rest, encoding)? as u64),
        };
        if DwEhPe(rest.read_u8()?) != gimli::DW_EH_PE_omit {
            rest.read_uleb128()?;
        }
        let encoding = DwEhPe(rest.read_u8()?);
        let length = rest.read_uleb128()?;
        let mut sites = rest.split(length as usize)?;
        while !sites.is_empty() {
            let (_start, _length) = (number(&mut sites, encoding)?, number(&mut sites, encoding)?);
            let pad = number(&mut sites, encoding)?;
            sites.read_uleb128()?;
            pads.extend((pad != 0).then(|| base.shifted(pad)));
        }
        Ok(())
    }
}

fn number(bytes: &mut Bytes, encoding: DwEhPe) -> gimli::Result<i64> {
    Ok(match encoding.format() {
        gimli::DW_EH_PE_uleb128 => bytes.read_uleb128()? as i64,
        gimli::DW_EH_PE_sleb128 => bytes.read_sleb128()?,
        gimli::DW_EH_PE_udata2 => bytes.read_u16()?.into(),
        gimli::DW_EH_PE_sdata2 => bytes.read_i16()?.into(),
        gimli::DW_EH_PE_udata4 => bytes.read_u32()?.into(),
        gimli::DW_EH_PE_sdata4 => bytes.read_i32()?.into(),
        _ => bytes.read_i64()?,
    })
}

fn return_slot(row: &UnwindTableRow<usize>) -> ReturnSlot {
    let (&CfaRule::RegisterAndOffset { register, offset }, Some(RegisterRule::Offset(-8))) =
        (row.cfa(), row.register(X86_64::RA))
    else {
        return ReturnSlot::Elsewhere;
    };
    match (register, i32::try_from(offset.saturating_sub(8))) {
        (X86_64::RSP, Ok(distance)) => ReturnSlot::AboveStackPointer(distance),
        (X86_64::RBP, Ok(distance)) => ReturnSlot::AboveFramePointer(distance),
        _ => ReturnSlot::Elsewhere,
    }
}
