//! Compiles a hook's script into its entry and exit probes.

use std::mem::offset_of;

use itt_abi::probes::Routine;
use itt_abi::scripts::{Blob, COUNTER_STRIDE, Saved, Service, Values};

use super::emit::{CALL_INDIRECT, Emitter, JMP};
use super::expression::{JNZ, JZ, Scope};
use super::frame::{Frame, LEA, LOAD, RAX, RCX, RSI, STORE, Slot};
use super::link::Target;
use crate::Hook;
use crate::plan::{Condition, EntryProbe};
use crate::script::{Item, Script, body_length, mask_words};

const OR: u8 = 0x0b;

/// The record that a script is putting together.
struct Draft<'a> {
    frame: &'a Frame,
    items: &'a [Item],
}

impl Draft<'_> {
    fn word(&self, index: usize) -> Slot {
        self.frame.values.plus(size_of::<Values>() + 8 * index)
    }

    fn item(&self, index: usize) -> Slot {
        self.word(mask_words(self.items.len()) + index)
    }

    fn blobs_before(&self, index: usize) -> usize {
        self.items[..index].iter().filter(|item| matches!(item, Item::Blob { .. })).count()
    }

    fn scope(&self, failure: Target) -> Scope<'_> {
        Scope { frame: self.frame, free: self.frame.temporaries, failure }
    }
}

impl Emitter<'_> {
    /// Goes on at `past` if the call is rejected, and otherwise after this code.
    pub fn entry_script(&mut self, hook: &Hook, script: &Script, probe: &EntryProbe, past: Target) {
        let frame = Frame::new(&script.entry, &script.saved, !script.saved.is_empty());
        let draft = Draft { frame: &frame, items: &script.entry };
        let filters = script.entry.iter().take_while(|item| matches!(item, Item::Filter { .. })).count();
        self.open_frame(&frame);
        self.open_guard(&frame);
        (0..filters).for_each(|index| self.item(&draft, index));
        if script.gated {
            let accepted = self.out.local();
            (0..filters)
                .for_each(|index| self.with_slot(if index == 0 { LOAD } else { OR }, RAX, draft.item(index)));
            self.jump_if(JNZ, accepted);
            self.close_guard(&frame);
            self.close_frame(&frame);
            self.out.relative(&[JMP], past, 0);
            self.out.label(accepted);
            self.resume_frame(&frame);
        }
        self.save(hook, script, &draft);
        if script.gated && !hook.entry_only && !probe.anchor {
            self.routine(CALL_INDIRECT, Routine::Expect);
        }
        if probe.mark {
            self.routine(CALL_INDIRECT, Routine::Mark);
        }
        self.store_32(frame.values, hook.kind);
        self.record_values(&draft, filters);
        self.close_guard(&frame);
        self.close_frame(&frame);
    }

    /// `closes` makes the record stand for the call's return too.
    pub fn exit_script(&mut self, hook: &Hook, condition: Option<Condition>, closes: bool) {
        let Some(script) = &hook.script else { return };
        let frame = Frame::new(&script.exit, &[], !script.saved.is_empty());
        let done = self.out.local();
        self.open_frame(&frame);
        if let Some(question) = question(hook, condition) {
            self.routine(CALL_INDIRECT, question);
            self.jump_if(JZ, done);
        }
        self.open_guard(&frame);
        if !script.saved.is_empty() {
            self.exchange_saved(hook, &frame, Service::Restore);
            self.with_slot(STORE, RAX, frame.saved.plus(size_of::<Saved>()));
        }
        self.store_32(frame.values, hook.kind + 1);
        if closes {
            self.routine(CALL_INDIRECT, Routine::IsLastReturn);
            // add [kind], eax
            self.encode(&[0x41, 0x01], RAX, frame.values);
        }
        self.record_values(&Draft { frame: &frame, items: &script.exit }, 0);
        self.close_guard(&frame);
        self.out.label(done);
        self.close_frame(&frame);
    }

    pub fn jump_unless_wanted(&mut self, hook: &Hook, condition: Option<Condition>, target: Target) {
        let Some(question) = question(hook, condition) else { return };
        let (frame, wanted) = (Frame::empty(), self.out.local());
        self.open_frame(&frame);
        self.routine(CALL_INDIRECT, question);
        self.jump_if(JNZ, wanted);
        self.close_frame(&frame);
        self.out.relative(&[JMP], target, 0);
        self.out.label(wanted);
        self.resume_frame(&frame);
        self.close_frame(&frame);
    }

    pub fn service(&mut self, service: Service) {
        self.constant(RSI, service as u64);
        self.routine(CALL_INDIRECT, Routine::Service);
    }

    fn open_guard(&mut self, frame: &Frame) {
        let Some(token) = frame.guard_token else { return };
        self.routine(CALL_INDIRECT, Routine::OpenGuard);
        self.with_slot(STORE, RAX, token);
    }

    fn close_guard(&mut self, frame: &Frame) {
        let Some(token) = frame.guard_token else { return };
        let done = self.out.local();
        self.with_slot(LOAD, RAX, token);
        self.jump_if(JZ, done);
        self.service(Service::CloseGuard);
        self.out.label(done);
    }

    fn save(&mut self, hook: &Hook, script: &Script, draft: &Draft) {
        let done = self.out.local();
        for (index, value) in script.saved.iter().enumerate() {
            self.evaluate(value, draft.scope(done));
            self.with_slot(STORE, RAX, draft.frame.saved.plus(offset_of!(Saved, values) + 8 * index));
        }
        if !script.saved.is_empty() {
            self.exchange_saved(hook, draft.frame, Service::Save);
        }
        self.out.label(done);
    }

    fn exchange_saved(&mut self, hook: &Hook, frame: &Frame, service: Service) {
        self.constant(RAX, hook.kind.into());
        self.with_slot(STORE, RAX, frame.saved.plus(offset_of!(Saved, kind)));
        self.with_slot(LEA, RAX, frame.saved);
        self.service(service);
    }

    /// Evaluates the items from `first` on, and writes the record, whose kind is in place.
    fn record_values(&mut self, draft: &Draft, first: usize) {
        let (count, blobs) = (draft.items.len(), draft.blobs_before(draft.items.len()));
        let padding = mask_words(count) + count..body_length(count);
        (0..mask_words(count)).chain(padding).for_each(|index| self.store_zero(draft.word(index)));
        (first..count).for_each(|index| self.item(draft, index));
        self.store_32(
            draft.frame.values.plus(offset_of!(Values, words)),
            (body_length(count) | blobs << 16) as u32,
        );
        self.with_slot(LEA, RAX, draft.frame.values);
        if blobs == 0 {
            self.routine(CALL_INDIRECT, Routine::RecordValues)
        } else {
            self.service(Service::Record)
        }
    }

    fn item(&mut self, draft: &Draft, index: usize) {
        let (failure, done, slot) = (self.out.local(), self.out.local(), draft.item(index));
        let scope = draft.scope(failure);
        match &draft.items[index] {
            Item::Filter { when, every } => {
                self.store_zero(slot);
                if let Some(when) = when {
                    self.evaluate(when, scope);
                    self.jump_if(JZ, failure);
                }
                if let &Some((counter, every)) = every {
                    self.count(counter, every, failure);
                }
                self.constant(RAX, 1);
                self.with_slot(STORE, RAX, slot);
                return self.out.label(failure);
            }
            Item::Word(value) => {
                self.evaluate(value, scope);
                self.with_slot(STORE, RAX, slot);
            }
            &Item::Blob { ref address, ref count, unit, max, extent } => {
                let blob = draft
                    .word(body_length(draft.items.len()))
                    .plus(draft.blobs_before(index) * size_of::<Blob>());
                self.describe_blob(blob, max, (mask_words(draft.items.len()) + index) as u16, unit, extent);
                self.store_zero(blob.plus(offset_of!(Blob, count)));
                self.locate_blob(blob, address, count, scope);
            }
        }
        self.out.relative(&[JMP], done, 0);
        self.out.label(failure);
        // or byte [mask], bit
        self.encode(&[0x41, 0x80], 1, draft.word(0).plus(index / 8));
        self.out.bytes(&[1 << (index % 8)]);
        self.out.label(done);
    }

    /// Goes on only for the first of each `every` calls, counted over all threads.
    fn count(&mut self, counter: usize, every: u32, skip: Target) {
        // mov rdx, [counters]
        self.out.relative(&[0x48, LOAD, 0x15], Target::Routine(Routine::Counters), 0);
        self.constant(RAX, 1);
        // lock xadd [rdx + distance], rax
        self.out.bytes(&[0xf0, 0x48, 0x0f, 0xc1, 0x82]);
        self.out.bytes(&((counter * COUNTER_STRIDE) as u32).to_le_bytes());
        self.constant(RCX, every.into());
        self.divide(false, skip);
        // test rdx, rdx
        self.out.bytes(&[0x48, 0x85, 0xd2]);
        self.out.relative(&JNZ, skip, 0);
    }
}

/// The routine that says whether this exit ends a call that is being recorded, unless it always does.
fn question(hook: &Hook, condition: Option<Condition>) -> Option<Routine> {
    match condition? {
        _ if hook.is_gated() => Some(Routine::IsExpected),
        Condition::IfMarked => Some(Routine::IsMarked),
        Condition::Always => None,
    }
}
