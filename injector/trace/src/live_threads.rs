//! State that is kept for a thread only while it lives.

use rustc_hash::FxHashMap;

use crate::ThreadKey;

/// A map from threads to `T`, quickest for the thread that was last asked for, since events come in runs.
#[derive(Debug)]
pub struct LiveThreads<T> {
    current: Option<(ThreadKey, T)>,
    others: FxHashMap<ThreadKey, T>,
}

impl<T> Default for LiveThreads<T> {
    fn default() -> Self {
        Self { current: None, others: FxHashMap::default() }
    }
}

impl<T> LiveThreads<T> {
    #[inline]
    pub fn get_mut(&mut self, thread: ThreadKey) -> Option<&mut T> {
        if !matches!(self.current, Some((current, _)) if current == thread) {
            self.switch_to(thread);
        }
        self.current.as_mut().map(|(_, state)| state)
    }

    #[cold]
    fn switch_to(&mut self, thread: ThreadKey) {
        self.others.extend(self.current.take());
        self.current = self.others.remove_entry(&thread);
    }

    /// Gives the thread the state that `create` returns, unless it has one.
    pub fn introduce(&mut self, thread: ThreadKey, create: impl FnOnce() -> T) {
        if self.get_mut(thread).is_none() {
            self.current = Some((thread, create()));
        }
    }

    pub fn remove(&mut self, thread: ThreadKey) {
        self.switch_to(thread);
        self.current = None;
    }
}
