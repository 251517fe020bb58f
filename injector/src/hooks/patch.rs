//! Writes one module's trampolines and patches into a process.

use std::io;
use std::ops::Range;

use itt_abi::PAGE_SIZE;
use itt_abi::probes::Routine;
use itt_planner::Trampolines;
use itt_symbols::{Module, Offset};

use crate::linux::conversation::{Conversation, Op};
use crate::linux::maps::{Address, Maps};

/// Another thread may take a place between the reading of the maps and its use.
const ATTEMPTS: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum PatchError {
    #[error("there is no free memory within 2 GiB of its module")]
    NoRoom,
    #[error(
        "its module's code in memory differs from the file; a debugger or another tool may have changed it"
    )]
    Changed,
    #[error("the system does not let the program make new code ({0})")]
    Forbidden(#[from] io::Error),
}

impl PatchError {
    pub fn is_process_gone(&self) -> bool {
        matches!(self, Self::Forbidden(error) if error.kind() == io::ErrorKind::ConnectionAborted)
    }
}

pub struct Target<'a> {
    pub conversation: &'a mut Conversation,
    pub maps: &'a mut Maps,
    pub module: &'a Module,
    pub bias: u64,
    /// The debugger holds the process, and will write the patches once it has moved threads out of them.
    pub stopped: bool,
}

impl Target<'_> {
    pub fn patch(
        &mut self,
        trampolines: &Trampolines,
        routines: &[u64; Routine::COUNT],
    ) -> Result<(), PatchError> {
        if trampolines.is_empty() {
            return Ok(());
        }
        let (address, block, spare) = self.place(trampolines, routines)?;
        let code: Vec<_> = self.module.code_segments().map(|segment| self.pages(segment)).collect();
        let writable = || code.iter().map(|&(start, length)| Op::MakeWritable(start, length));
        let executable = || code.iter().map(|&(start, length)| Op::MakeExecutable(start, length));
        let write = Op::Write(address, &block);
        let mut ops: Vec<_> = if spare {
            writable().chain([write]).chain(executable()).collect()
        } else {
            // Before the module is touched: a system that forbids this would not let its code run again.
            vec![write, Op::MakeExecutable(address, block.len())]
        };
        if !self.stopped {
            // The rest is one batch, so that the injector's death cannot leave the work half done.
            self.conversation.run(std::mem::take(&mut ops))?;
        }
        ops.push(Op::Adopt { trampolines: address, length: block.len(), bias: self.bias });
        if !self.stopped {
            ops.extend(writable().chain([Op::Patch(address, block.len())]).chain(executable()));
        }
        match self.conversation.run(ops) {
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => Err(PatchError::Changed),
            outcome => Ok(outcome.map(drop)?),
        }
    }

    /// Maps memory near the module, or else settles for the rest of its last page of code.
    fn place(
        &mut self,
        trampolines: &Trampolines,
        routines: &[u64; Routine::COUNT],
    ) -> Result<(Address, Vec<u8>, bool), PatchError> {
        let length = trampolines.len().next_multiple_of(PAGE_SIZE);
        let extent = self.module.extent();
        let module = self.address(extent.start)..self.address(extent.end);
        let is_program = self.module.interpreter().is_some() && self.module.soname().is_none();
        for address in self.maps.room_near(&module, length as u64, is_program).into_iter().take(ATTEMPTS) {
            let Some(linked) = trampolines.link(self.bias, address.0, routines) else { continue };
            match self.conversation.run([Op::Map(address, length)]) {
                Ok(_) => {
                    self.maps.add(address..Address(address.0 + length as u64));
                    return Ok((address, linked, false));
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => return Err(error.into()),
                Err(_) => *self.maps = Maps::read(self.conversation.pid)?,
            }
        }
        let spare = self.module.spare_code();
        let start = Offset(spare.start.0.next_multiple_of(8));
        let fits = trampolines.len() <= spare.end - start && !self.stopped;
        let linked = trampolines.link(self.bias, self.address(start).0, routines).filter(|_| fits);
        Ok((self.address(start), linked.ok_or(PatchError::NoRoom)?, true))
    }

    fn address(&self, at: Offset) -> Address {
        Address(self.bias.wrapping_add(at.0))
    }

    fn pages(&self, range: Range<Offset>) -> (Address, usize) {
        let start = Offset(range.start.0 & !(PAGE_SIZE as u64 - 1));
        (self.address(start), range.end - start)
    }
}
