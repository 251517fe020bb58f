use std::hint::black_box;

static mut LIMIT: u32 = 3;

#[inline(never)]
fn greet(name: &str, owned: &String, loud: bool, scale: f64, times: u32) -> usize {
    let count = black_box(name).len() + black_box(owned).len() + black_box(loud) as usize;
    count + black_box(scale) as usize + black_box(times) as usize
}

fn main() {
    black_box(&raw mut LIMIT);
    let owned = String::from("b");
    black_box(greet(black_box("a"), black_box(&owned), black_box(true), black_box(1.0), black_box(2)));
}
