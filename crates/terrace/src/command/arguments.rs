//! The command line.

use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, ValueEnum};
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use terrace::opt::{self, Level};

/// A fast optimizing compiler for LLVM IR and MLIR
#[derive(Parser)]
#[command(name = "terrace", version)]
enum Line {
    /// Compile a module to an object file, or with -S to assembly
    Compile(Job),
    /// Optimize a module and write it as bitcode, or with -S as text
    Opt(Job),
    /// Compile a program in memory, for this processor and by default at -O2, and run its `main`
    Run {
        #[command(flatten)]
        job: Job,
        /// Load these libraries for the program
        #[arg(long, value_name = "A,B", value_delimiter = ',')]
        shared_libs: Vec<PathBuf>,
        /// The program's arguments; put -- before any that start with a dash
        args: Vec<OsString>,
    },
}

/// A stage on MLIR's way down.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Stage {
    /// The module as it is, with every op in generic form
    Generic,
    /// Buffers and loops in the place of tensors and linalg
    Loops,
    /// LLVM IR
    Llvm,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Compile,
    Opt,
    Run,
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct Job {
    /// LLVM IR as text or bitcode, or MLIR in a .mlir file; - is standard input
    pub input: PathBuf,
    /// Where to write; - is standard output [default: NAME.o or NAME.s for compile, - for opt]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// How hard to optimize: 0, 1, 2, 3, or s for size [default: 0 for compile, no passes for opt]
    #[arg(short = 'O', value_parser = level)]
    pub level: Option<Level>,
    /// Write text, not binary
    #[arg(short = 'S')]
    pub text: bool,
    /// How many threads to use; the output is the same for any number [default: all cores]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Run these passes instead of those of the level
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = pass_or(""), hide_possible_values = true)]
    passes: Option<Vec<String>>,
    /// Make code for this processor, such as x86-64-v3 or znver4; native is this machine's
    #[arg(long, value_name = "NAME")]
    pub cpu: Option<String>,
    /// Read the input as MLIR, whatever its name
    #[arg(long)]
    mlir: bool,
    /// Write MLIR at this stage of its way down
    #[arg(long, value_name = "STAGE")]
    pub emit: Option<Stage>,
    /// Treat each floating-point op of MLIR as if it had fastmath<fast>
    #[arg(long)]
    pub fast_math: bool,
    /// Run the parallel loops of MLIR on this many threads [default: 1]
    #[arg(long = "threads", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=4096))]
    pub loop_threads: Option<u32>,
    #[arg(skip)]
    pub shared_libs: Vec<PathBuf>,
    #[arg(skip)]
    pub args: Vec<OsString>,
    /// Show how long each pass takes
    #[arg(long)]
    pub time_passes: bool,
    /// Show each function after these passes, or after all
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = pass_or("all"), hide_possible_values = true)]
    pub print_after: Vec<String>,
    /// Run the verifier after each pass
    #[arg(long)]
    pub verify_each: bool,
    /// Run only the first N optional passes, and name them
    #[arg(long, value_name = "N")]
    pub bisect_limit: Option<u64>,
    /// Say what was inlined, hoisted or unrolled, and why not
    #[arg(long)]
    pub remarks: bool,
    /// Also use a points-to analysis to tell pointers apart: steensgaard or andersen
    #[arg(long, value_name = "KIND")]
    pub points_to: Option<terrace::opt::Solver>,
}

pub fn level(text: &str) -> Result<Level, &'static str> {
    let levels =
        [("0", Level::O0), ("1", Level::O1), ("2", Level::O2), ("3", Level::O3), ("s", Level::Os), ("z", Level::Os)];
    levels.iter().find(|level| level.0 == text).map(|level| level.1).ok_or("expected 0, 1, 2, 3 or s")
}

/// The names are listed only when a pass is given, so that a plain compile does not pay for them.
fn pass_or(other: &'static str) -> impl clap::builder::TypedValueParser<Value = String> {
    #[derive(Clone)]
    struct PassName(&'static str);

    impl clap::builder::TypedValueParser for PassName {
        type Value = String;

        fn parse_ref(
            &self,
            command: &clap::Command,
            arg: Option<&clap::Arg>,
            value: &std::ffi::OsStr,
        ) -> Result<String, clap::Error> {
            match value == self.0 {
                true => Ok(self.0.into()),
                false => PossibleValuesParser::new(opt::pass_names().into_iter().chain(terrace::mlir::passes::names()))
                    .parse_ref(command, arg, value),
            }
        }
    }

    PassName(other)
}

/// Exits if the line is wrong, or asks for help.
pub fn parse() -> (Command, Job) {
    // LLVM's tools spell long options with one dash, and so do their users.
    let with_two_dashes = |word: OsString| {
        let name = word.to_str().and_then(|word| word.split('=').next());
        let is_long =
            matches!(name, Some("-passes" | "-time-passes" | "-print-after" | "-verify-each" | "-shared-libs"));
        if is_long { ["-".into(), word].into_iter().collect() } else { word }
    };
    match Line::parse_from(std::env::args_os().map(with_two_dashes)) {
        Line::Compile(job) => (Command::Compile, job),
        Line::Opt(job) => (Command::Opt, job),
        Line::Run { job, shared_libs, args } => {
            let (level, cpu) = (job.level.or(Some(Level::O2)), job.cpu.clone().or(Some("native".into())));
            (Command::Run, Job { level, cpu, shared_libs, args, ..job })
        }
    }
}

impl Job {
    pub fn is_mlir(&self) -> bool {
        self.mlir || self.input.extension().is_some_and(|end| end.eq_ignore_ascii_case("mlir") || end == "mlirbc")
    }

    pub fn level(&self) -> Level {
        self.level.unwrap_or(Level::O0)
    }

    pub fn threads(&self) -> usize {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    /// What `--passes` names, and after it what the command cannot do without.
    pub fn pass_list(&self, command: Command) -> Option<Vec<String>> {
        let named = self.passes.as_ref()?.iter().map(String::as_str).filter(|name| !name.is_empty());
        let required = if command != Command::Opt { opt::REQUIRED_PASSES } else { &[] };
        Some(named.chain(required.iter().copied()).map(String::from).collect())
    }
}
