//! Times the JIT, for `bench jit`: `jit_latency FILE ROUNDS` parses the file, compiles it at `-O2` and calls its
//! `i64 @kernel(i64)`, that many times over. It prints the sum of the results.

use std::error::Error;
use terrace::{Level, Module};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, file, rounds] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("expected FILE ROUNDS".into());
    };
    let (text, mut sum) = (std::fs::read(file)?, 0i64);
    for round in 0..rounds.parse()? {
        let mut module = Module::parse(&*text)?;
        module.set_cpu("native")?;
        let kernel = module.jit(Level::O2)?.function::<unsafe extern "C" fn(i64) -> i64>("kernel")?;
        // SAFETY: running the user's function is what this program is for.
        sum = sum.wrapping_add(unsafe { kernel(round % 64) });
    }
    println!("{sum}");
    Ok(())
}
