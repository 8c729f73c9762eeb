//! The command line.

use super::help;
use super::sanitizing::Sanitizing;
use clap::{Args, CommandFactory, FromArgMatches, Parser, ValueEnum};
use clap_complete::Shell;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use terrace::opt::{self, Level};

/// A fast optimizing compiler for LLVM IR and MLIR
#[derive(Parser)]
#[command(name = "terrace", version, after_help = help::OVERVIEW)]
enum Line {
    /// Compile a module to an object file, or with -S to assembly
    #[command(after_help = help::COMPILE)]
    Compile(Job),
    /// Optimize a module and write it as bitcode, or with -S as text
    #[command(after_help = help::OPT)]
    Opt(Job),
    /// Compile a program in memory, for this processor and by default at -O2, and run its `main`
    #[command(after_help = help::RUN)]
    Run {
        #[command(flatten)]
        job: Job,
        /// Load these libraries for the program
        #[arg(long, value_name = "A,B", value_delimiter = ',')]
        shared_libs: Vec<PathBuf>,
        /// The program's arguments; put -- before any that start with a dash
        #[arg(value_hint = clap::ValueHint::AnyPath)]
        args: Vec<OsString>,
        /// Run it in the interpreter, which stops at undefined behavior; no pass runs unless asked for
        #[arg(long)]
        interpret: bool,
    },
    /// Join modules into one
    #[command(after_help = help::LINK)]
    Link(Link),
    /// Report every error in modules, and legal code that is surely a mistake
    #[command(after_help = help::CHECK)]
    Check(Check),
    /// Show a module as a table, as annotated IR, as a graph, or as a page of its passes
    #[command(after_help = help::SHOW)]
    Show {
        view: View,
        #[command(flatten)]
        job: Job,
        /// Show only this function [default: all, or main for a view of one]
        #[arg(long, value_name = "NAME")]
        function: Option<String>,
    },
    /// Write a script that has a shell complete Terrace's commands and options
    #[command(after_help = help::COMPLETIONS)]
    Completions { shell: Shell },
}

/// To describe all the commands would take a twentieth of a small compile, so that is left for help and errors.
fn parse_line(words: Vec<OsString>) -> Line {
    let compile = || {
        let matches = Job::augment_args(clap::Command::new("compile")).try_get_matches_from(&words[1..]).ok()?;
        Job::from_arg_matches(&matches).ok().map(Line::Compile)
    };
    let any = || Line::from_arg_matches(&all_commands().get_matches_from(&words)).unwrap_or_else(|error| error.exit());
    words.get(1).is_some_and(|word| word == "compile").then(compile).flatten().unwrap_or_else(any)
}

fn all_commands() -> clap::Command {
    help::with_drivers(Line::command())
}

pub enum Request {
    Job(Command, Box<Job>),
    Link(Link),
    Check(Check),
    /// Text for standard output.
    Print(Vec<u8>),
}

#[derive(Args)]
pub struct Link {
    /// LLVM IR as text or bitcode
    #[arg(required = true)]
    pub inputs: Vec<PathBuf>,
    /// Where to write; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    pub output: PathBuf,
    /// Write text, not bitcode
    #[arg(short = 'S')]
    pub text: bool,
}

#[derive(Args)]
pub struct Check {
    /// LLVM IR as text or bitcode, or MLIR in .mlir files; - is standard input
    #[arg(default_value = "-")]
    pub inputs: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    pub deny_warnings: bool,
    /// Read the inputs as MLIR, whatever their names
    #[arg(long)]
    pub mlir: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum View {
    /// How often each instruction occurs
    Counts,
    /// IR with each value's known bits and range
    KnownBits,
    /// IR with its loops, their counters and trip counts
    Loops,
    /// IR with the estimated frequencies of blocks and edges
    BlockFreq,
    /// IR with the versions of memory that each access reads and makes
    Memoryssa,
    /// IR with the earlier accesses that each one may alias
    Aliases,
    /// IR with each block's immediate dominator
    Dominance,
    /// IR with the values and branches that may differ between the lanes of a GPU
    Uniformity,
    /// The control-flow graph, for Graphviz
    Cfg,
    /// The dominator tree, for Graphviz
    Dominators,
    /// The call graph, for Graphviz
    Calls,
    /// One function's selection DAG before legalizing, for Graphviz
    Dag,
    /// The same after legalizing
    LegalDag,
    /// An HTML page that follows one function through every pass to assembly, by default at -O2
    Passes,
}

impl View {
    pub fn compiles(self) -> bool {
        matches!(self, Self::Dag | Self::LegalDag | Self::Passes)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum FileType {
    Obj,
    Asm,
    Null,
}

#[derive(Clone, Copy, ValueEnum)]
enum RelocationModel {
    Pic,
    Static,
    DynamicNoPic,
}

/// The passes of a pipeline, in a row.
#[derive(Clone)]
struct PassList(Vec<String>);

/// A stage on MLIR's way down.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Stage {
    /// The module as it is, with every op in generic form
    Generic,
    /// Buffers and loops in the place of tensors and linalg
    Loops,
    /// LLVM IR
    Llvm,
    /// The kernels that --gpu makes
    Ptx,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Compile,
    Opt,
    Run,
    Interpret,
    Show(View),
}

impl Command {
    pub fn compiles(self) -> bool {
        match self {
            Self::Compile | Self::Run => true,
            Self::Opt | Self::Interpret => false,
            Self::Show(view) => view.compiles(),
        }
    }
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct Job {
    /// LLVM IR as text or bitcode, or MLIR in a .mlir file; - is standard input
    #[arg(default_value = "-")]
    pub input: PathBuf,
    /// Where to write; - is standard output [default: NAME.o or NAME.s for compile, else -]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// How hard to optimize: 0, 1, 2, 3, or s for size [default: 0 for compile, 2 for run, no passes for opt]
    #[arg(short = 'O', value_parser = level)]
    pub level: Option<Level>,
    /// Write text, not binary
    #[arg(short = 'S')]
    pub text: bool,
    /// How many threads to use; the output is the same for any number [default: all cores]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Run these passes instead of those of the level, in LLVM's syntax; default<O2> is a whole level
    #[arg(long, value_name = "A,B", value_parser = pass_list)]
    passes: Option<PassList>,
    /// Make code for this processor, such as x86-64-v3 or znver4; native is this machine's
    #[arg(long, visible_alias = "mcpu", value_name = "NAME")]
    pub cpu: Option<String>,
    /// Turn features of the processor on or off, as in +avx2,-fma
    #[arg(long, value_name = "A,B", allow_hyphen_values = true)]
    pub mattr: Vec<String>,
    /// Take the module to be for this target: x86_64, aarch64, wasm32, nvptx64 or a triple [default: the module's own]
    #[arg(long, visible_alias = "mtriple", value_name = "NAME", value_parser = triple)]
    pub target: Option<String>,
    /// What compile writes
    #[arg(long, value_name = "TYPE")]
    pub filetype: Option<FileType>,
    /// Code is always position-independent, which serves each of these
    #[arg(long, value_name = "MODEL")]
    relocation_model: Option<RelocationModel>,
    /// Write nothing
    #[arg(long)]
    pub disable_output: bool,
    #[arg(skip)]
    pub function: Option<String>,
    /// Read the input as MLIR, whatever its name
    #[arg(long)]
    mlir: bool,
    /// Write MLIR at this stage of its way down
    #[arg(long, value_name = "STAGE")]
    pub emit: Option<Stage>,
    /// Treat each floating-point op of MLIR as if it had fastmath<fast>
    #[arg(long)]
    pub fast_math: bool,
    /// Run the parallel loops of MLIR on an NVIDIA GPU
    #[arg(long)]
    pub gpu: bool,
    /// Run the parallel loops of MLIR on this many threads [default: 1]
    #[arg(long = "threads", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=4096))]
    pub loop_threads: Option<u32>,
    #[arg(skip)]
    pub shared_libs: Vec<PathBuf>,
    #[arg(skip)]
    pub args: Vec<OsString>,
    #[command(flatten)]
    pub sanitizing: Sanitizing,
    #[command(flatten)]
    pub profiling: super::profiling::ProfileOptions,
    /// Show how long each pass takes
    #[arg(long)]
    pub time_passes: bool,
    /// Show each function after these passes, or after all
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = pass_or_all)]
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

pub const LEVELS: [(&str, Level); 6] =
    [("0", Level::O0), ("1", Level::O1), ("2", Level::O2), ("3", Level::O3), ("s", Level::Os), ("z", Level::Os)];

pub fn level(text: &str) -> Result<Level, &'static str> {
    LEVELS.iter().find(|level| level.0 == text).map(|level| level.1).ok_or("expected 0, 1, 2, 3 or s")
}

fn triple(name: &str) -> Result<String, &'static str> {
    if name.is_empty() { Err("expected a target or a triple") } else { Ok(terrace::triple_named(name).into()) }
}

pub fn pass_names() -> Vec<&'static str> {
    opt::pass_names().into_iter().chain(terrace::mlir::passes::names()).collect()
}

fn pass_list(text: &str) -> Result<PassList, String> {
    opt::parse_passes(text, &pass_names()).map(PassList).map_err(|error| error.message().into())
}

fn pass_or_all(name: &str) -> Result<String, String> {
    if name == "all" { Ok(name.into()) } else { pass_list(name).map(|list| list.0.concat()) }
}

/// A pass such as `instcombine` runs under other names.
fn names_when_shown(name: &str) -> impl Iterator<Item = String> {
    opt::passes_behind(name).into_iter().chain([name]).map(String::from)
}

/// LLVM's tools spell long options with one dash, and so do their users.
fn with_two_dashes(words: Vec<OsString>) -> Vec<OsString> {
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    let name_in = |word: &OsString| {
        let name = word.to_str()?.strip_prefix('-')?.split('=').next()?;
        (name.len() > 3 && !name.starts_with('-')).then(|| name.to_string())
    };
    // Listing the options takes time that a plain compile should not pay for.
    let line = std::cell::LazyCell::new(Line::command);
    let is_long = |name: String| {
        let mut options = line.get_subcommands().flat_map(clap::Command::get_arguments);
        options.any(|option| option.get_long_and_visible_aliases().is_some_and(|names| names.contains(&name.as_str())))
    };
    let respell = |(index, word): (usize, OsString)| {
        if index < end && name_in(&word).is_some_and(is_long) { ["-".into(), word].into_iter().collect() } else { word }
    };
    words.into_iter().enumerate().map(respell).collect()
}

/// Exits if the line is wrong, or asks for help.
pub fn parse() -> Request {
    let (command, mut job) = match parse_line(with_two_dashes(std::env::args_os().collect())) {
        Line::Link(link) => return Request::Link(link),
        Line::Check(check) => return Request::Check(check),
        Line::Completions { shell } => return Request::Print(help::completions(shell, all_commands())),
        Line::Compile(job) => (Command::Compile, job),
        Line::Opt(job) => (Command::Opt, job),
        Line::Show { view, job, function } => (Command::Show(view), Job { function, ..job }),
        Line::Run { job, shared_libs, args, interpret } => {
            (if interpret { Command::Interpret } else { Command::Run }, Job { shared_libs, args, ..job })
        }
    };
    let is_optimized = matches!(command, Command::Run | Command::Show(View::Passes));
    let named_level = job.passes.as_ref().and_then(|list| opt::level_among(&list.0));
    job.level = job.level.or(named_level).or(is_optimized.then_some(Level::O2));
    job.cpu = job.cpu.or((command == Command::Run && job.target.is_none()).then(|| "native".into()));
    job.print_after = job.print_after.iter().flat_map(|name| names_when_shown(name)).collect();
    job.text = job.filetype.map_or(job.text, |kind| kind == FileType::Asm);
    job.disable_output |= job.filetype == Some(FileType::Null);
    Request::Job(command, Box::new(job))
}

pub fn is_mlir(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("mlir") || end == "mlirbc")
}

impl Job {
    pub fn is_mlir(&self) -> bool {
        self.mlir || is_mlir(&self.input)
    }

    /// For a command that runs no pass of its own accord.
    pub fn asks_for_passes(&self) -> bool {
        self.passes.as_ref().map_or(self.level.is_some(), |list| !list.0.is_empty())
            || self.sanitizing.is_asked()
            || self.profiling.is_asked()
    }

    /// The target of MLIR, which names none itself.
    pub fn triple(&self) -> &str {
        self.target.as_deref().unwrap_or(terrace::DEFAULT_TRIPLE)
    }

    pub fn level(&self) -> Level {
        self.level.unwrap_or(Level::O0)
    }

    pub fn threads(&self) -> usize {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    /// What `--passes` names, and after it what the command cannot do without.
    pub fn pass_list(&self, command: Command) -> Option<Vec<String>> {
        let named = self.passes.as_ref()?.0.iter().map(String::as_str);
        let required = if command.compiles() { opt::REQUIRED_PASSES } else { &[] };
        Some(named.chain(required.iter().copied()).map(String::from).collect())
    }
}
