//! Feeds the three readers mutated samples. Each must refuse an input, or accept it and write what it can read again.
//!
//! An input that makes a reader panic, overflow its stack, ask for more than 4 GB or run for 20 seconds is saved, and
//! the run goes on. See docs/testing.md for the variables that steer it.

mod mutate;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};
use terrace::{Result, formats, mlir};

const EXTENSIONS: [&str; 3] = ["ll", "bc", "mlir"];
const BRIEF_RUN: u64 = 30_000;
const LARGEST_SAMPLE: usize = 40_000;
const MEMORY_CAP: u64 = 4 << 30;
const HANG_SECONDS: i64 = 20;

static SEED: AtomicU64 = AtomicU64::new(0);
static ACCEPTED: AtomicU64 = AtomicU64::new(0);
static FINDINGS: AtomicU64 = AtomicU64::new(0);
static HAS_CRASHED: AtomicBool = AtomicBool::new(false);
static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

/// For each of [`EXTENSIONS`].
type Samples = [Vec<Vec<u8>>; 3];

fn setting(name: &str) -> Option<u64> {
    std::env::var(format!("TERRACE_FUZZ_{name}")).ok().map(|number| number.parse().expect("a number"))
}

fn read_llvm(bytes: &[u8]) -> Result<[Vec<u8>; 2]> {
    let copy = |module| Ok([formats::print_module(&module)?, formats::write_bitcode(&module)?]);
    let copies = formats::read(bytes.into(), Default::default()).and_then(copy);
    // An inspection goes on past errors, but must come to the same verdict.
    assert_eq!(formats::inspect(bytes.into(), Default::default()).module.is_ok(), copies.is_ok());
    copies
}

fn read_mlir(bytes: &[u8]) -> Result<[Vec<u8>; 2]> {
    let errors = mlir::errors_in(bytes.into(), mlir::Dialects::core(), 20);
    let module = mlir::read(bytes.into(), mlir::Dialects::core());
    assert_eq!(errors.is_empty(), module.is_ok());
    let module = module?;
    Ok([mlir::Form::Custom, mlir::Form::Generic].map(|form| mlir::print(&module, form).into()))
}

fn collect(path: &Path, samples: &mut Samples) {
    if let Ok(entries) = path.read_dir() {
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        return paths.iter().for_each(|path| collect(path, samples));
    }
    let Some(kind) = EXTENSIONS.iter().position(|&each| path.extension().is_some_and(|own| own == each)) else {
        return;
    };
    let bytes = std::fs::read(path).unwrap();
    if EXTENSIONS[kind] == "bc" {
        return samples[kind].push(bytes);
    }
    for case in String::from_utf8_lossy(&bytes).split("// -----") {
        let code = case.lines().filter(|line| !["//", ";"].iter().any(|mark| line.trim_start().starts_with(mark)));
        samples[kind].push(code.flat_map(|line| [line, "\n"]).collect::<String>().into());
    }
}

fn samples() -> Samples {
    let (mut samples, own) = (Samples::default(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests"));
    collect(&own, &mut samples);
    let written: Vec<_> =
        samples[0].iter().filter_map(|text| read_llvm(text).ok()).map(|[_, bitcode]| bitcode).collect();
    samples[1].extend(written);
    // Unlike Terrace's bitcode, LLVM's is full of abbreviations.
    if cfg!(feature = "llvm-oracle") {
        for entry in own.join("text").read_dir().unwrap() {
            samples[1].push(Command::new("opt-22").arg(entry.unwrap().path()).output().unwrap().stdout);
        }
    }
    for folders in std::env::var_os("TERRACE_FUZZ_SAMPLES").iter() {
        std::env::split_paths(folders).for_each(|folder| collect(&folder, &mut samples));
    }
    samples.iter_mut().for_each(|list| list.retain(|sample| (5..=LARGEST_SAMPLE).contains(&sample.len())));
    samples
}

/// The extension and the bytes.
fn mutant(samples: &Samples, seed: u64) -> (&'static str, Vec<u8>) {
    let (mut random, kind) = (fastrand::Rng::with_seed(seed), (seed % 3) as usize);
    let [sample, other] = [(); 2].map(|()| random.choice(&samples[kind]).expect("a sample of each kind"));
    let (mutate, mut bytes) = (if EXTENSIONS[kind] == "bc" { mutate::bitcode } else { mutate::text }, sample.clone());
    (0..[1, 1, 1, 2, 2, 4][random.usize(..6)]).for_each(|_| mutate(&mut bytes, other, &mut random));
    (EXTENSIONS[kind], bytes)
}

/// Of the inputs with one fault, the smallest is kept.
fn save(samples: &Samples, seed: u64, fault: &str) {
    FINDINGS.fetch_add(1, Relaxed);
    let folder = std::env::var_os("TERRACE_FUZZ_FINDINGS");
    let folder = folder.map_or_else(|| Path::new(env!("CARGO_TARGET_TMPDIR")).join("fuzz"), PathBuf::from);
    let (mut hasher, (extension, bytes)) = (DefaultHasher::new(), mutant(samples, seed));
    fault.lines().next().unwrap_or_default().split('`').step_by(2).for_each(|part| part.hash(&mut hasher));
    let path = folder.join(format!("{:08x}.{extension}", hasher.finish() as u32));
    let earlier = path.metadata().ok().map(|earlier| earlier.len() as usize);
    if earlier.is_none_or(|size| bytes.len() <= size) {
        println!("{}: seed {seed}: {}", path.display(), fault.replace('\n', " "));
        std::fs::create_dir_all(folder).and_then(|()| std::fs::write(path, bytes)).unwrap();
    }
}

fn try_seed(samples: &Samples, seed: u64) {
    let (extension, bytes) = mutant(samples, seed);
    let read = if extension == "mlir" { read_mlir } else { read_llvm };
    let outcome = std::panic::catch_unwind(|| {
        let Ok(outputs) = read(&bytes) else { return Ok(()) };
        ACCEPTED.fetch_add(1, Relaxed);
        outputs.iter().try_for_each(|output| read(output).map(drop))
    });
    match outcome {
        Ok(Ok(())) => {}
        Ok(Err(error)) => save(samples, seed, &format!("its copy is refused: {}", error.message())),
        Err(_) => save(samples, seed, &LAST_PANIC.lock().unwrap()),
    }
}

/// Rust aborts when the stack or the memory runs out. The thread then waits here for the main one to start afresh.
extern "C" fn on_abort(_: libc::c_int) {
    HAS_CRASHED.store(true, Relaxed);
    loop {
        // SAFETY: `pause` may be called in a signal handler.
        unsafe { libc::pause() };
    }
}

fn cpu_seconds() -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec
}

fn main() -> ExitCode {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let (first, started) = (setting("SEED").unwrap_or(0), setting("STARTED").unwrap_or_else(now));
    let counters = [("NEXT", &SEED, first), ("ACCEPTED", &ACCEPTED, 0), ("FOUND", &FINDINGS, 0)];
    counters.iter().for_each(|&(name, counter, start)| counter.store(setting(name).unwrap_or(start), Relaxed));
    let (samples, seconds): (&Samples, _) = (Box::leak(Box::new(samples())), setting("SECONDS"));
    // SAFETY: the limit is a valid one, and the handler does only what a handler may.
    unsafe {
        libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: MEMORY_CAP, rlim_max: MEMORY_CAP });
        libc::signal(libc::SIGABRT, on_abort as *const () as libc::sighandler_t);
    }
    std::panic::set_hook(Box::new(|panic| *LAST_PANIC.lock().unwrap() = panic.to_string()));
    let work = move || {
        while seconds.map_or(SEED.load(Relaxed) - first < BRIEF_RUN, |seconds| now() - started < seconds) {
            try_seed(samples, SEED.load(Relaxed));
            SEED.fetch_add(1, Relaxed);
        }
    };
    let worker = std::thread::Builder::new().stack_size(8 << 20).spawn(work).unwrap();
    let mut progress = (SEED.load(Relaxed), cpu_seconds());
    while !worker.is_finished() {
        std::thread::sleep(Duration::from_millis(100));
        let (seed, has_crashed) = (SEED.load(Relaxed), HAS_CRASHED.load(Relaxed));
        if has_crashed || seed == progress.0 && cpu_seconds() - progress.1 > HANG_SECONDS {
            save(samples, seed, &format!("{} on input {seed}", if has_crashed { "an abort" } else { "a hang" }));
            SEED.store(seed + 1, Relaxed);
            let state = counters.map(|(name, counter, _)| (name, counter.load(Relaxed)));
            let state = state.into_iter().chain([("STARTED", started)]);
            let variables = state.map(|(name, number)| (format!("TERRACE_FUZZ_{name}"), number.to_string()));
            eprintln!("cannot start again: {}", Command::new(std::env::current_exe().unwrap()).envs(variables).exec());
            return ExitCode::FAILURE;
        } else if seed != progress.0 {
            progress = (seed, cpu_seconds());
        }
    }
    let (tried, accepted, findings) = (SEED.load(Relaxed) - first, ACCEPTED.load(Relaxed), FINDINGS.load(Relaxed));
    println!("{tried} inputs in {} s: {accepted} accepted, {findings} with a fault", now() - started);
    ExitCode::from(u8::from(worker.join().is_err() || findings > 0 || accepted == 0 || accepted == tried))
}
