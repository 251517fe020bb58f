//! Every other job panics two calls deep, and `after_job` runs 2 ms after the panic was caught.
use std::hint::black_box;
use std::time::Duration;

#[no_mangle]
#[inline(never)]
fn job_step(job: u32) -> u32 {
    assert!(job % 2 == 0);
    job
}

#[no_mangle]
#[inline(never)]
fn run_job(job: u32) -> u32 {
    black_box(job_step as fn(u32) -> u32)(job)
}

#[no_mangle]
#[inline(never)]
fn after_job() {
    black_box(17);
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    for job in 0..6 {
        println!("{:?}", std::panic::catch_unwind(|| run_job(black_box(job))).ok());
        std::thread::sleep(Duration::from_millis(2));
        after_job();
    }
}
