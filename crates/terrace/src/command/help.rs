//! The examples at the end of each `--help`, and completions for shells.

use clap::builder::PossibleValuesParser;
use clap::{Arg, Command, ValueHint};
use clap_complete::Shell;
use terrace::opt::Solver;
use terrace::opt::instrument::Sanitizer;

pub const OVERVIEW: &str = r#"Examples:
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

const CC: &str = r#"Examples:
  terrace cc -O2 app.c -o app
  terrace c++ -O1 -g -fsanitize=address app.cpp -o app
  make CC="terrace cc" CXX="terrace c++"
  terrace cc --help                       # clang's options"#;

pub const CARGO: &str = "Examples:
  cargo terrace build --release
  cargo terrace test --workspace
  cargo terrace run -- input.txt";

/// Adds the drivers, for help and completions alone: they take other programs' options, which are never parsed here.
pub fn with_drivers(line: Command) -> Command {
    let drivers = [
        ("cc", "Take the place of clang, which stays the front end", CC),
        ("c++", "Take the place of clang++, which stays the front end", CC),
        ("cargo", "Run a Cargo command with Terrace as the back end, as `cargo terrace` does", CARGO),
    ];
    line.subcommands(drivers.map(|(name, about, examples)| {
        let words = Arg::new("ARGS").num_args(..).value_hint(ValueHint::AnyPath).help("That program's own arguments");
        Command::new(name).about(about).after_help(examples).disable_help_flag(true).arg(words)
    }))
}

pub fn completions(shell: Shell, line: Command) -> Vec<u8> {
    let mut line = line.mut_subcommands(|command| command.mut_args(offer_values));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut line, "terrace", &mut script);
    script
}

/// The parsers of these options take more than a list says, such as a triple or a pipeline, so a shell learns it here.
fn offer_values(option: Arg) -> Arg {
    let values: Vec<&str> = match option.get_id().as_str() {
        "level" => super::arguments::LEVELS.map(|level| level.0).into(),
        "target" => terrace::target_names().collect(),
        "sanitize" => Sanitizer::ALL.map(Sanitizer::name).into(),
        "passes" | "print_after" => super::arguments::pass_names(),
        "points_to" => Solver::NAMED.map(|solver| solver.0).into(),
        _ if option.get_action().takes_values() && option.get_value_hint() == ValueHint::Unknown => {
            return option.value_hint(ValueHint::Other);
        }
        _ => return option,
    };
    option.value_parser(PossibleValuesParser::new(values))
}
