//! A module, a method and a generic function, each called a different number of times.
use std::hint::black_box;

mod shop {
    use std::hint::black_box;

    pub struct Queue(pub u32);

    impl Queue {
        #[inline(never)]
        pub fn push(&mut self, item: u32) {
            self.0 += black_box(item);
        }
    }

    #[inline(never)]
    pub fn weigh<T>(item: T) -> usize {
        size_of_val(black_box(&item))
    }
}

fn main() {
    let mut queue = shop::Queue(0);
    (0..2).for_each(|item| black_box(&mut queue).push(black_box(item)));
    let small: usize = (0..3u8).map(|item| shop::weigh(black_box(item))).sum();
    let large: usize = (0..4u64).map(|item| shop::weigh(black_box(item))).sum();
    println!("{} {small} {large}", queue.0);
}
