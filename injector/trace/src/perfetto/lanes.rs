//! A Perfetto track is a stack, so slices that overlap without nesting need a track each.

use std::collections::BTreeSet;

use crate::Timestamp;

/// Tracks of one name and parent, which the Perfetto UI merges into one row.
#[derive(Default)]
pub struct Lanes {
    /// The end of each lane's last slice, and the lane's track.
    free_from: BTreeSet<(Timestamp, u64)>,
}

impl Lanes {
    /// The one track of a row whose slices nest.
    pub fn only(&mut self, new_track: impl FnOnce() -> u64) -> u64 {
        let lane = self.free_from.first().copied().unwrap_or_else(|| (Timestamp(0), new_track()));
        self.free_from.insert(lane);
        lane.1
    }

    /// The track for a slice. It takes the lane that came free last, so slices that touch stay together.
    pub fn place(&mut self, start: Timestamp, end: Timestamp, new_track: impl FnOnce() -> u64) -> u64 {
        let free = self.free_from.range(..=(start, u64::MAX)).next_back().copied();
        let track =
            free.and_then(|lane| self.free_from.take(&lane)).map_or_else(new_track, |(_, track)| track);
        self.free_from.insert((end.max(start), track));
        track
    }
}
