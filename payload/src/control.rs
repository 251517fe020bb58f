//! The payload's side of a conversation with the injector.

use core::ffi::CStr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use itt_abi::control::{Mailbox, op, turn};
use itt_abi::trampolines::{Block, Patch};

use crate::linux::modules;
use crate::linux::sys::{self, Errno, Protection};
use crate::session::Session;

/// Holds a mailbox. Signals are blocked meanwhile, so that no handler runs amid half-written patches or
/// jumps away with the mailbox.
pub struct Conversation {
    session: Session,
    mailbox: &'static Mailbox,
    length: usize,
    /// Memory for trampolines that no module has adopted yet.
    unadopted: Option<(u64, u64)>,
    _signals: sys::BlockedSignals,
}

impl Conversation {
    pub fn open() -> Option<Self> {
        let session = Session::live()?;
        let _signals = sys::BlockedSignals::new();
        let pid = sys::getpid();
        while session.is_live() {
            for mailbox in &session.shared.mailboxes {
                if mailbox.owner.compare_exchange(0, pid, Acquire, Relaxed).is_ok() {
                    return Some(Self { session, mailbox, length: 0, unadopted: None, _signals });
                }
            }
            let owner = &session.shared.mailboxes[0].owner;
            sys::futex_wait(owner, owner.load(Relaxed), 1);
        }
        None
    }

    pub fn push(&mut self, words: &[u64]) {
        for (slot, &word) in self.mailbox.words.iter().skip(self.length).zip(words) {
            slot.store(word, Relaxed);
            self.length += 1;
        }
    }

    pub fn push_text(&mut self, text: &CStr) {
        for piece in text.to_bytes_with_nul().chunks(8) {
            self.push(&[piece.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))]);
        }
    }

    /// Posts the request and runs the injector's batches. Returns nothing if it has gone.
    pub fn ask(&mut self, request: u32) -> Option<()> {
        self.post(request, turn::REQUEST);
        self.session.shared.doorbell.fetch_add(1, Release);
        sys::futex_wake(&self.session.shared.doorbell);
        while self.session.is_live() {
            match self.mailbox.turn.load(Acquire) {
                turn::BATCH => {
                    let outcome = self.run_batch();
                    self.post(outcome.err().map_or(0, |Errno(number)| number), turn::ANSWER);
                    sys::futex_wake(&self.mailbox.turn);
                }
                turn::CLOSED => return Some(()),
                waiting @ (turn::REQUEST | turn::SERVING | turn::ANSWER) => {
                    sys::futex_wait(&self.mailbox.turn, waiting, 50);
                }
                _ => break,
            }
        }
        None
    }

    /// Copies the text with which the injector closed the conversation.
    pub fn verdict_text<'a>(&self, buffer: &'a mut [u8]) -> &'a [u8] {
        let words = self.mailbox.words.iter().take(self.mailbox.length.load(Relaxed) as usize);
        let bytes = words.flat_map(|word| word.load(Relaxed).to_le_bytes()).take_while(|&byte| byte != 0);
        let length = buffer.iter_mut().zip(bytes).map(|(slot, byte)| *slot = byte).count();
        &buffer[..length]
    }

    fn post(&mut self, code: u32, turn: u32) {
        self.mailbox.code.store(code, Relaxed);
        self.mailbox.length.store(self.length as u32, Relaxed);
        self.mailbox.turn.store(turn, Release);
    }

    /// The injector has given up on a module, or been killed.
    fn unmap_unadopted(&mut self) {
        if let Some((address, length)) = self.unadopted.take() {
            // SAFETY: no patch leads there before the adoption.
            unsafe { sys::unmap(address, length) };
        }
    }

    /// Results overwrite the start of the batch, which has been read by then.
    fn run_batch(&mut self) -> Result<(), Errno> {
        let mailbox = self.mailbox;
        let mut rest = mailbox.words.get(..mailbox.length.load(Relaxed) as usize).ok_or(Errno::INVALID)?;
        self.length = 0;
        while let Some((header, data)) = rest.split_first_chunk::<{ op::HEADER_WORDS }>() {
            let [code, address, length, argument] = header.each_ref().map(|word| word.load(Relaxed));
            let length = length as usize;
            let data_words = if code == op::WRITE { length.div_ceil(8) } else { 0 };
            rest = data.get(data_words..).ok_or(Errno::INVALID)?;
            // SAFETY: `data` holds `length` bytes where the op has any. The injector vouches for the
            // addresses, which lie in modules that no thread runs yet.
            unsafe { self.run(code, address as *mut u8, length, argument, data.as_ptr().cast())? };
        }
        Ok(())
    }

    unsafe fn run(
        &mut self,
        code: u64,
        address: *mut u8,
        length: usize,
        argument: u64,
        data: *const u8,
    ) -> Result<(), Errno> {
        use core::slice::from_raw_parts;
        // SAFETY: the caller's promise.
        unsafe {
            let block = || Block { address: address as u64, bytes: from_raw_parts(address, length) };
            let is_unpatched = |patch: Patch| {
                from_raw_parts(patch.address as *const u8, patch.original.len()) == patch.original
            };
            match code {
                op::MAP => {
                    self.unmap_unadopted();
                    sys::map_at(address, length)?;
                    self.unadopted = Some((address as u64, length as u64));
                }
                op::MAKE_WRITABLE => sys::protect(address, length, Protection::Write)?,
                op::MAKE_EXECUTABLE => sys::protect(address, length, Protection::Execute)?,
                op::WRITE => address.copy_from_nonoverlapping(data, length),
                op::ADOPT if block().patches().all(is_unpatched) => {
                    self.unadopted.take_if(|(start, _)| *start == address as u64);
                    modules::adopt_trampolines(argument, block())
                }
                op::PATCH => block().patches().for_each(|patch| {
                    (patch.address as *mut u8)
                        .copy_from_nonoverlapping(patch.bytes.as_ptr(), patch.bytes.len());
                }),
                op::RESOLVE => {
                    self.push(&[core::mem::transmute::<*mut u8, extern "C" fn() -> u64>(address)()]);
                }
                op::READ => self.push(from_raw_parts(address.cast(), length)),
                _ => return Err(Errno::INVALID),
            }
        }
        Ok(())
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        self.unmap_unadopted();
        self.mailbox.turn.store(turn::IDLE, Relaxed);
        self.mailbox.owner.store(0, Release);
    }
}

/// Sends a request that has no words and no verdict.
pub fn notify(request: u32) {
    if let Some(mut conversation) = Conversation::open() {
        conversation.ask(request);
    }
}
