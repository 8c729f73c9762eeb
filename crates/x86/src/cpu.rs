//! The names of processors.

use crate::features::Features;
use terrace_support::{Diagnostic, Result};
use terrace_target::Processor;

/// Processors with nothing past SSE2 that the code generator uses.
const BASELINE: [&str; 6] = ["x86-64", "generic", "k8", "opteron", "nocona", "core2"];

/// The vectors and caches of the processor `name`. The caches are the smallest that are common with its extensions.
pub fn processor(name: &str) -> Result<Processor> {
    let features = Features::of_cpu(cpu_named(name)?.as_bytes());
    let (vector_bits, vector_registers, masked_lane_bits, second_cache) = match () {
        () if features.contains(Features::AVX512) => (512, 32, Some(8), 1 << 20),
        () if features.contains(Features::AVX2) => (256, 16, Some(32), 512 << 10),
        () => (128, 16, None, 256 << 10),
    };
    Ok(Processor { vector_bits, vector_registers, masked_lane_bits, caches: [32 << 10, second_cache, 8 << 20] })
}

/// The processor that `name` stands for, if it is known. `native` is this machine's.
pub fn cpu_named(name: &str) -> Result<&str> {
    let name = if name == "native" { host_level() } else { name };
    if Features::of_cpu(name.as_bytes()).is_empty() && !BASELINE.contains(&name) {
        let levels = "x86-64, x86-64-v2, x86-64-v3 and x86-64-v4";
        return Err(Diagnostic::invalid(format!("there is no processor `{name}`; the levels are {levels}")));
    }
    Ok(name)
}

/// The most capable processor that this machine can stand in for.
fn host_level() -> &'static str {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! has {
            ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        let levels = [
            ("x86-64-v2", has!("sse4.2", "popcnt", "cmpxchg16b")),
            ("x86-64-v3", has!("avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "movbe")),
            ("x86-64-v4", has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")),
            ("icelake-server", has!("avx512vbmi", "avx512vbmi2", "avx512vpopcntdq")),
            ("znver4", has!("sse4a")),
        ];
        levels.into_iter().take_while(|level| level.1).last().map_or("x86-64", |level| level.0)
    }
    #[cfg(not(target_arch = "x86_64"))]
    "x86-64"
}
