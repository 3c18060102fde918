use std::io::BufRead;

#[inline(never)]
fn leaks() {
    for _ in 0..100 {
        let mut block: Vec<u8> = Vec::with_capacity(40);
        block.push(1);
        unsafe { std::ptr::read_volatile(block.as_ptr()) };
        std::mem::forget(block);
    }
}

fn main() {
    println!("ready");
    std::io::stdin().lock().lines().next();
    leaks();
}
