//! The `terrace` command.

use clap::Parser;
use std::io::Write;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Command {
    /// Reads, verifies and prints a module
    Opt {
        input: String,
        #[arg(short = 'S')]
        text: bool,
        #[arg(short)]
        output: Option<String>,
    },
}

fn main() {
    let Command::Opt { input, output, .. } = Command::parse();
    let module = terrace::formats::read(std::fs::read(&input).unwrap(), Default::default());
    match (module.and_then(|module| terrace::formats::print_module(&module)), output) {
        (Ok(text), Some(path)) => std::fs::write(path, text).unwrap(),
        (Ok(text), None) => _ = std::io::stdout().write_all(&text),
        (Err(error), _) => {
            eprintln!("{}", error.in_file(input));
            std::process::exit(1);
        }
    }
}
