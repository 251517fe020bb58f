//! The injector's side of a conversation with a payload.

use std::io;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::Duration;

use itt_abi::control::{MAILBOX_WORDS, Mailbox, op, turn};

use super::identity::Identities;
use super::maps::Address;
use super::process::{Pid, Watch};
use super::session::{wait, wake};

const MAX_DATA: usize = (MAILBOX_WORDS - op::HEADER_WORDS) * 8;

/// Something for the payload to do in its process.
#[derive(Clone, Copy)]
pub enum Op<'a> {
    Map(Address, usize),
    MakeWritable(Address, usize),
    MakeExecutable(Address, usize),
    Write(Address, &'a [u8]),
    Adopt { trampolines: Address, length: usize, bias: u64 },
    Patch(Address, usize),
    Resolve(Address),
    ReadWords(Address, usize),
}

pub struct Conversation {
    mailbox: &'static Mailbox,
    pub pid: Pid,
    pub request: u32,
    pub words: Vec<u64>,
}

impl Conversation {
    /// Takes up the request in this mailbox, if there is one.
    pub fn accept(mailbox: &'static Mailbox, identities: &Identities) -> Option<Self> {
        mailbox.turn.compare_exchange(turn::REQUEST, turn::SERVING, AcqRel, Relaxed).ok()?;
        let pid = identities.process(mailbox.owner.load(Relaxed));
        let conversation = Self { mailbox, pid, request: mailbox.code.load(Relaxed), words: read(mailbox) };
        if identities.may_serve(pid) {
            return Some(conversation);
        }
        conversation.close("");
        None
    }

    /// Frees the mailbox if the process that holds it has died.
    pub fn reclaim(mailbox: &Mailbox, identities: &Identities) {
        let owner = mailbox.owner.load(Acquire);
        let served =
            matches!(mailbox.turn.load(Acquire), turn::REQUEST | turn::SERVING | turn::BATCH | turn::ANSWER);
        if owner != 0 && !served && Watch::new(identities.process(owner)).has_ended() {
            let _ = mailbox.owner.compare_exchange(owner, 0, Release, Relaxed);
        }
    }

    /// Stops at the first that fails. Returns the words that they produced.
    pub fn run<'a>(&mut self, ops: impl IntoIterator<Item = Op<'a>>) -> io::Result<Vec<u64>> {
        let (mut batch, mut results) = (Vec::new(), Vec::new());
        let mut add = |code, address: Address, length: usize, argument, data: &[u8]| {
            if batch.len() + op::HEADER_WORDS + data.len().div_ceil(8) > MAILBOX_WORDS {
                results.extend(self.exchange(&std::mem::take(&mut batch))?);
            }
            batch.extend([code, address.0, length as u64, argument].into_iter().chain(to_words(data)));
            io::Result::Ok(())
        };
        for op in ops {
            let (code, address, length, argument) = match op {
                Op::Map(address, length) => (op::MAP, address, length, 0),
                Op::MakeWritable(address, length) => (op::MAKE_WRITABLE, address, length, 0),
                Op::MakeExecutable(address, length) => (op::MAKE_EXECUTABLE, address, length, 0),
                Op::Adopt { trampolines, length, bias } => (op::ADOPT, trampolines, length, bias),
                Op::Patch(address, length) => (op::PATCH, address, length, 0),
                Op::Resolve(address) => (op::RESOLVE, address, 0, 0),
                Op::ReadWords(address, count) => (op::READ, address, count, 0),
                Op::Write(address, bytes) => {
                    for (piece, start) in bytes.chunks(MAX_DATA).zip((address.0..).step_by(MAX_DATA)) {
                        add(op::WRITE, Address(start), piece.len(), 0, piece)?;
                    }
                    continue;
                }
            };
            add(code, address, length, argument, &[])?;
        }
        if !batch.is_empty() {
            results.extend(self.exchange(&batch)?);
        }
        Ok(results)
    }

    fn exchange(&self, batch: &[u64]) -> io::Result<Vec<u64>> {
        self.post(0, batch.iter().copied(), turn::BATCH);
        while self.mailbox.turn.load(Acquire) == turn::BATCH {
            wait(&self.mailbox.turn, turn::BATCH, Duration::from_millis(50));
            if self.mailbox.turn.load(Acquire) == turn::BATCH && Watch::new(self.pid).has_ended() {
                break;
            }
        }
        match (self.mailbox.turn.load(Acquire), self.mailbox.code.load(Relaxed)) {
            (turn::ANSWER, 0) => Ok(read(self.mailbox)),
            (turn::ANSWER, error) => Err(io::Error::from_raw_os_error(error as i32)),
            _ => Err(io::ErrorKind::ConnectionAborted.into()),
        }
    }

    pub fn close(self, verdict: &str) {
        self.post(0, to_words(verdict.as_bytes()), turn::CLOSED);
    }

    fn post(&self, code: u32, words: impl Iterator<Item = u64>, turn: u32) {
        let length =
            self.mailbox.words.iter().zip(words).map(|(slot, word)| slot.store(word, Relaxed)).count();
        self.mailbox.code.store(code, Relaxed);
        self.mailbox.length.store(length as u32, Relaxed);
        self.mailbox.turn.store(turn, Release);
        wake(&self.mailbox.turn);
    }
}

fn read(mailbox: &Mailbox) -> Vec<u64> {
    mailbox.words.iter().take(mailbox.length.load(Relaxed) as usize).map(|word| word.load(Relaxed)).collect()
}

fn to_words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.chunks(8).map(|piece| piece.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
}
