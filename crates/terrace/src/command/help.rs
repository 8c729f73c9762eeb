//! The examples at the end of each `--help`, and completions for shells.

use clap::{Arg, Command, ValueHint};
use clap_complete::Shell;

pub const OVERVIEW: &str = r#"In a build:
  cc, c++      Take the place of clang and clang++
  cargo        Run Cargo with Terrace as the back end, as `cargo terrace` does

Examples:
  terrace compile app.ll -O2 -o app.o       # LLVM IR to an object file
  terrace run model.mlir                    # compile in memory and run
  terrace cc -O2 app.c -o app               # C, with clang as the front end
  make CC="terrace cc" CXX="terrace c++"
  cargo terrace build --release"#;

pub const COMPILE: &str = "Examples:
  terrace compile app.ll -O2 -o app.o               # link it with: cc app.o -o app
  terrace compile app.ll -O2 -S --cpu=x86-64-v3     # assembly, in app.s
  terrace compile app.ll -O2 --target=aarch64
  terrace compile app.ll -O2 --sanitize=address
  terrace compile model.mlir -O2 -o model.o";

pub const OPT: &str = "Examples:
  terrace opt app.ll -O2 -S                         # optimized IR as text
  terrace opt app.ll --passes=sroa,dce -o app.bc
  terrace opt app.ll -O2 --remarks -disable-output  # what was inlined, and why not
  terrace opt model.mlir --passes=canonicalize,cse
  terrace opt model.mlir -O2 --emit=loops";

pub const RUN: &str = "Examples:
  terrace run app.ll -- -v input.txt     # the words after -- are the program's
  terrace run app.ll --interpret         # stop at undefined behavior
  terrace run model.mlir --threads=4";

pub const LINK: &str = "Examples:
  terrace link app.ll lib.ll -o all.bc
  terrace link app.ll lib.ll -S";

pub const CHECK: &str = "Examples:
  terrace check app.ll lib.ll model.mlir
  terrace check app.ll --deny-warnings";

pub const SHOW: &str = "Examples:
  terrace show counts app.ll -O2
  terrace show loops app.ll -O2 --function=main
  terrace show cfg app.ll --function=main -o main.dot
  terrace show passes app.ll --function=main -o main.html";

pub const COMPLETIONS: &str = "Examples:
  terrace completions bash > ~/.local/share/bash-completion/completions/terrace
  terrace completions zsh > ~/.zfunc/_terrace
  terrace completions fish > ~/.config/fish/completions/terrace.fish";

/// The drivers take other programs' options, so only files are offered after them.
pub fn completions(shell: Shell, line: Command) -> Vec<u8> {
    let driver = |name| Command::new(name).arg(Arg::new("words").num_args(..).value_hint(ValueHint::AnyPath));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut line.subcommands(["cc", "c++", "cargo"].map(driver)), "terrace", &mut script);
    script
}
