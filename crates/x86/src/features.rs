//! The instruction set extensions that a function may use.

use terrace_ir::{AttrSet, Function, Module};

bitflags::bitflags! {
    /// Each constant includes the extensions that it implies. SSE2 is always there.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Features: u32 {
        const SSE3 = 1;
        const SSSE3 = 1 << 1 | Self::SSE3.bits();
        const SSE41 = 1 << 2 | Self::SSSE3.bits();
        const SSE42 = 1 << 3 | Self::SSE41.bits();
        const AVX = 1 << 4 | Self::SSE42.bits();
        const AVX2 = 1 << 5 | Self::AVX.bits();
        const FMA = 1 << 6 | Self::AVX.bits();
        const F16C = 1 << 7 | Self::AVX.bits();
        const AVX512F = 1 << 8 | Self::AVX2.bits() | Self::FMA.bits() | Self::F16C.bits();
        const POPCNT = 1 << 9;
        const LZCNT = 1 << 10;
        const BMI = 1 << 11;
        const BMI2 = 1 << 12;
        const CX16 = 1 << 13;
        /// The function must not touch vector registers on its own, as in a kernel.
        const NO_VECTORS = 1 << 14;
        /// Vectors of 512 bits stay whole, in calls too.
        const WIDEST_VECTORS = 1 << 15;
    }
}

const NAMES: [(&str, Features); 14] = [
    ("sse3", Features::SSE3),
    ("ssse3", Features::SSSE3),
    ("sse4.1", Features::SSE41),
    ("sse4.2", Features::SSE42),
    ("avx", Features::AVX),
    ("avx2", Features::AVX2),
    ("fma", Features::FMA),
    ("f16c", Features::F16C),
    ("avx512f", Features::AVX512F),
    ("popcnt", Features::POPCNT),
    ("lzcnt", Features::LZCNT),
    ("bmi", Features::BMI),
    ("bmi2", Features::BMI2),
    ("cx16", Features::CX16),
];

/// The processors at each level of the x86-64 psABI, and those between the second and third that have AVX.
const LEVEL_2: &str = "x86-64-v2 nehalem corei7 westmere silvermont slm goldmont goldmont-plus tremont";
const WITH_AVX: &str = "sandybridge corei7-avx ivybridge core-avx-i btver2 bdver1 bdver2 bdver3";
const LEVEL_3: &str = "x86-64-v3 haswell core-avx2 broadwell skylake alderlake raptorlake meteorlake arrowlake \
    arrowlake-s lunarlake pantherlake gracemont sierraforest grandridge clearwaterforest bdver4 znver1 znver2 znver3";
const LEVEL_4: &str = "x86-64-v4 skylake-avx512 skx cascadelake cooperlake cannonlake icelake-client icelake-server \
    rocketlake tigerlake sapphirerapids emeraldrapids graniterapids graniterapids-d diamondrapids knl knm znver4 znver5";

impl Features {
    /// What a processor is sure to have; only the baseline if it is unknown.
    pub fn of_cpu(name: &[u8]) -> Features {
        let level_2 = Self::SSE42 | Self::POPCNT | Self::CX16;
        let level_3 = level_2 | Self::AVX2 | Self::FMA | Self::F16C | Self::LZCNT | Self::BMI | Self::BMI2;
        let levels = [
            (LEVEL_2, level_2),
            (WITH_AVX, level_2 | Self::AVX),
            (LEVEL_3, level_3),
            (LEVEL_4, level_3 | Self::AVX512F),
        ];
        levels
            .into_iter()
            .find(|level| level.0.split(' ').any(|cpu| cpu.as_bytes() == name))
            .map_or(Self::empty(), |level| level.1)
    }

    /// Inlining may bring in calls that pass 512-bit vectors, which a function's own attributes do not tell of.
    pub fn for_body(mut self, module: &Module, function: &Function) -> Features {
        if self.contains(Self::AVX512F) && !self.contains(Self::WIDEST_VECTORS) {
            let calls = function.all_insts().filter(|&inst| function.opcode(inst).has_callee());
            let values = calls.flat_map(|call| function.call_args(module, call).chain([call.into()]));
            let mut types = values.map(|value| function.type_of(module, value));
            self.set(Self::WIDEST_VECTORS, types.any(|ty| ty.is_vector() && module.size_in_bits(ty) > 256));
        }
        self
    }

    /// From `target-cpu` and `target-features`.
    pub fn of_function(module: &Module, attrs: &AttrSet) -> Features {
        let mut features = attrs.text(module, "target-cpu").map_or(Self::empty(), Self::of_cpu);
        for change in attrs.text(module, "target-features").unwrap_or_default().split(|&byte| byte == b',') {
            let Some((&sign, name)) = change.split_first() else { continue };
            // Every AVX-512 extension implies the foundation.
            let name = if sign == b'+' && name.starts_with(b"avx512") { b"avx512f" } else { name };
            match (sign, NAMES.iter().find(|entry| entry.0.as_bytes() == name)) {
                (b'+', Some(&(_, added))) => features |= added,
                (_, Some(&(_, removed))) => {
                    let is_kept = |kept: &Features| features.contains(*kept) && !kept.contains(removed);
                    features = NAMES
                        .iter()
                        .map(|entry| entry.1)
                        .filter(is_kept)
                        .fold(features & Self::NO_VECTORS, |all, each| all | each);
                }
                (_, None) if name == b"sse" || name == b"sse2" => features.set(Self::NO_VECTORS, sign == b'-'),
                _ => {}
            }
        }
        // Front ends say how wide the vectors in a function's source are; narrower code is faster on many processors.
        let stated_width = attrs
            .text(module, "min-legal-vector-width")
            .and_then(|text| str::from_utf8(text).ok()?.parse::<u32>().ok());
        features.set(
            Self::WIDEST_VECTORS,
            features.contains(Self::AVX512F) && stated_width.is_none_or(|width| width > 256),
        );
        features
    }
}
