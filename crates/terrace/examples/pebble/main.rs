//! Pebble, a small language of 64-bit integers, from its parser to running code.
//!
//! `cargo run --example pebble -- FILE` runs the file's `main` and prints its result. Without a file it runs a demo.

mod syntax;
mod translate;

use std::error::Error;
use std::process::ExitCode;
use terrace::Level;

const DEMO: &str = include_str!("demo.pebble");

extern "C" fn print(number: i64) -> i64 {
    println!("{number}");
    number
}

fn run(source: &str) -> Result<i64, Box<dyn Error>> {
    let module = translate::translate(&syntax::parse(source)?)?;
    let jit = module.jit_with(Level::O2, &[("print", print as *const ())])?;
    let main = jit.function::<unsafe extern "C" fn() -> i64>("main")?;
    // SAFETY: a Pebble program has no pointers, and each of its operations is defined for all operands.
    Ok(unsafe { main() })
}

fn main() -> ExitCode {
    let source = std::env::args_os().nth(1).map_or(Ok(DEMO.into()), std::fs::read_to_string);
    let outcome = source.map_err(Into::into).and_then(|source| run(&source));
    outcome
        .inspect(|result| println!("= {result}"))
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |_| ExitCode::SUCCESS)
}

#[test]
fn programs_run() {
    assert_eq!(run(DEMO).unwrap(), 111 + 832_040);
    assert_eq!(run("fn main() { let x = 2; { let x = 5 }; -x * (3 + 4) }").unwrap(), -14);
    assert_eq!(
        run("fn f(x, y) { x / y * 100 + x % y } fn main() { f(7, 0) + f(7, -1) + f(7, 2) }").unwrap(),
        7 - 700 + 301
    );
}

#[test]
fn mistakes_are_reported() {
    let error = |source: &str| run(source).unwrap_err().to_string();
    assert_eq!(error("fn main() {\n  1 +\n}"), "line 3: expected a name, found `}`");
    assert!(error("fn main() { y }").contains("no variable `y`"));
    assert!(error("fn main() { print(1, 2) }").contains("the callee takes [i64], but gets [i64, i64]"));
    assert!(error("fn main(x) { x }").contains("has the type `i64 (i64)`"));
    assert!(error(&format!("fn main() {}", "{".repeat(100_000))).contains("simpler"));
}
