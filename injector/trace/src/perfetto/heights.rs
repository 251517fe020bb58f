//! Perfetto gives slices wrong durations, without a warning, once a track is 512 deep. Tasks arrive before
//! their depth is known, so they are spread over tracks by their height: the levels of calls under them.

use crate::Timestamp;

const HEIGHTS_PER_TIER: u32 = 500;

/// Follows the tasks of one thread.
#[derive(Default)]
pub struct Heights {
    /// The last task, which is all that a loop of calls needs.
    last: Finished,
    /// The earlier ones that are higher than all after them, oldest first.
    higher: Vec<Finished>,
}

#[derive(Clone, Copy, Default)]
struct Finished {
    /// Its end, or that of an earlier arrival if that is later.
    arrived: Timestamp,
    height: u32,
}

impl Heights {
    /// Which of the thread's tracks the next task belongs on, where 0 is the thread's own.
    #[inline(always)]
    pub fn tier(&mut self, start: Timestamp, end: Timestamp) -> u32 {
        let mut height = 0;
        if self.last.arrived > start {
            height = self.last.height + 1;
            while let Some(earlier) = self.higher.pop_if(|earlier| earlier.arrived > start) {
                height = earlier.height + 1;
            }
            while self.higher.pop_if(|earlier| earlier.height <= height).is_some() {}
        } else if self.last.height > 0 {
            self.higher.push(self.last);
        }
        self.last = Finished { arrived: self.last.arrived.max(end), height };
        height / HEIGHTS_PER_TIER
    }
}
