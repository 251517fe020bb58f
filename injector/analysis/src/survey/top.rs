//! The few largest of many.

/// Keeps the `N` items with the largest sizes, and of equals the first.
pub struct Top<T, const N: usize> {
    /// Largest first.
    items: Vec<(u64, T)>,
    /// The least size that would be kept.
    floor: u64,
}

impl<T, const N: usize> Default for Top<T, N> {
    fn default() -> Self {
        Top { items: Vec::new(), floor: 0 }
    }
}

impl<T, const N: usize> Top<T, N> {
    /// Makes the item only if it is to be kept.
    #[inline]
    pub fn offer(&mut self, size: u64, item: impl FnOnce() -> T) {
        if size >= self.floor {
            self.insert(size, item);
        }
    }

    #[cold]
    fn insert(&mut self, size: u64, item: impl FnOnce() -> T) {
        self.items.insert(self.items.partition_point(|&(other, _)| other >= size), (size, item()));
        self.items.truncate(N);
        self.floor = self.items.get(N - 1).map_or(0, |&(smallest, _)| smallest.saturating_add(1));
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.iter().map(|(_, item)| item)
    }
}
