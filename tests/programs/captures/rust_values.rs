//! A string slice, a struct whose fields the compiler reorders, and a number.
use std::hint::black_box;

pub struct Order {
    pub urgent: bool,
    pub quantity: u64,
    pub shelf: u16,
}

#[no_mangle]
#[inline(never)]
pub fn place_order(item: &str, order: &Order, discount: i32) -> u64 {
    black_box((item, order, discount));
    order.quantity + 1
}

fn main() {
    let order = Order { urgent: true, quantity: 12, shelf: 7 };
    println!("{}", place_order(black_box(&"teapots"[..6]), black_box(&order), black_box(-5)));
}
