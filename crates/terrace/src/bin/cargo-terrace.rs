//! What Cargo starts for `cargo terrace`. The work is done by the `terrace` that is installed beside it.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let terrace = std::env::current_exe().unwrap_or_default().with_file_name("terrace");
    let mut arguments = std::env::args_os().skip(1).peekable();
    // Cargo repeats the name of the subcommand.
    arguments.next_if(|first| first == "terrace");
    let error = Command::new(&terrace).arg("cargo").args(arguments).exec();
    eprintln!("error: cannot run `{}`: {error}", terrace.display());
    ExitCode::FAILURE
}
