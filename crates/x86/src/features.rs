//! The instruction set extensions that a function may use.

use terrace_ir::{Attr, AttrSet, Function, Module, Type};
use terrace_support::SmallVec;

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
        const AVX512BW = 1 << 16 | Self::AVX512F.bits();
        const AVX512DQ = 1 << 17 | Self::AVX512F.bits();
        const AVX512VL = 1 << 18 | Self::AVX512F.bits();
        const AVX512CD = 1 << 19 | Self::AVX512F.bits();
        const AVX512VBMI = 1 << 20 | Self::AVX512BW.bits();
        const AVX512VBMI2 = 1 << 21 | Self::AVX512BW.bits();
        const AVX512VPOPCNTDQ = 1 << 22 | Self::AVX512F.bits();
        /// Loops run fastest on 512 bits, as they do not on processors that slow down for them.
        const PREFERS_WIDEST = 1 << 23 | Self::WIDEST_VECTORS.bits();
        /// Vector registers are only for the floats and vectors that the source has.
        const NO_ADDED_VECTORS = 1 << 24;
        /// Masks and 32 registers for lanes and vectors of every width.
        const AVX512 = Self::AVX512BW.bits() | Self::AVX512DQ.bits() | Self::AVX512VL.bits();
    }
}

const NAMES: [(&str, Features); 21] = [
    ("sse3", Features::SSE3),
    ("ssse3", Features::SSSE3),
    ("sse4.1", Features::SSE41),
    ("sse4.2", Features::SSE42),
    ("avx", Features::AVX),
    ("avx2", Features::AVX2),
    ("fma", Features::FMA),
    ("f16c", Features::F16C),
    ("avx512f", Features::AVX512F),
    ("avx512bw", Features::AVX512BW),
    ("avx512dq", Features::AVX512DQ),
    ("avx512vl", Features::AVX512VL),
    ("avx512cd", Features::AVX512CD),
    ("avx512vbmi", Features::AVX512VBMI),
    ("avx512vbmi2", Features::AVX512VBMI2),
    ("avx512vpopcntdq", Features::AVX512VPOPCNTDQ),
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
const WITH_FOUNDATION: &str = "knl knm";
const LEVEL_4: &str = "x86-64-v4 skylake-avx512 skx cascadelake cooperlake cannonlake";
const WITH_VBMI2: &str = "icelake-client icelake-server rocketlake tigerlake sapphirerapids emeraldrapids graniterapids \
    graniterapids-d diamondrapids znver4 znver5";

const FULL_WIDTH: &str = "knl knm znver4 znver5";

/// The other features that LLVM has for x86, which only intrinsics and inline assembly use here.
const OTHER_FEATURES: &str = "64bit adx aes clflushopt cldemote clwb clzero cmov crc32 cx8 enqcmd evex512 fma4 fsgsbase fxsr \
    gfni hreset invpcid kl lwp mmx movbe movdir64b movdiri movrs mwaitx nopl pclmul pconfig pku prefetchi prfchw ptwrite raoint \
    rdpid rdpru rdrnd rdseed rtm sahf serialize sgx sha sha512 shstk sm3 sm4 soft-float sse sse2 sse4a tbm tsxldtrk uintr \
    usermsr vaes vpclmulqdq waitpkg wbnoinvd widekl x87 xop cmpccxadd ccmp cf egpr ndd nf ppx push2pop2 zu ermsb fsrm seses \
    vzeroupper branchfusion macrofusion";

/// How the names start in families of features, and of hints for tuning.
const FAMILIES: &str = "amx- avx10 avx512 avxifma avxneconvert avxvnni xsave fast- slow- false-deps- prefer- idiv \
    retpoline lvi- harden-sls";

/// Whether `name` is a feature of any x86 processor.
pub fn is_feature(name: &str) -> bool {
    NAMES.iter().any(|entry| entry.0 == name)
        || is_among(OTHER_FEATURES, name.as_bytes())
        || FAMILIES.split(' ').any(|start| name.starts_with(start))
}

fn is_among(processors: &str, name: &[u8]) -> bool {
    processors.split(' ').any(|cpu| cpu.as_bytes() == name)
}

impl Features {
    /// What a processor is sure to have; only the baseline if it is unknown.
    pub fn of_cpu(name: &[u8]) -> Features {
        let level_2 = Self::SSE42 | Self::POPCNT | Self::CX16;
        let level_3 = level_2 | Self::AVX2 | Self::FMA | Self::F16C | Self::LZCNT | Self::BMI | Self::BMI2;
        let level_4 = level_3 | Self::AVX512 | Self::AVX512CD;
        let levels = [
            (LEVEL_2, level_2),
            (WITH_AVX, level_2 | Self::AVX),
            (LEVEL_3, level_3),
            (WITH_FOUNDATION, level_3 | Self::AVX512CD),
            (LEVEL_4, level_4),
            (WITH_VBMI2, level_4 | Self::AVX512VBMI | Self::AVX512VBMI2 | Self::AVX512VPOPCNTDQ),
        ];
        levels.into_iter().find(|level| is_among(level.0, name)).map_or(Self::empty(), |level| level.1)
    }

    /// A function that passes or takes 512-bit vectors must agree with the other side, whatever its attributes say.
    pub fn for_body(mut self, module: &Module, function: &Function) -> Features {
        if self.contains(Self::AVX512F) && !self.contains(Self::WIDEST_VECTORS) {
            let calls = function.all_insts().filter(|&inst| function.opcode(inst).has_callee());
            let values = calls.flat_map(|call| function.call_args(module, call).chain([call.into()]));
            let own = module.function_type(module.global(function.id).value_type);
            let mut types = values
                .map(|value| function.type_of(module, value))
                .chain(own.params.iter().copied())
                .chain([own.result]);
            self.set(Self::WIDEST_VECTORS, types.any(|ty| has_widest_vector(module, ty)));
        }
        self
    }

    /// Whether code that does not ask for vector registers may use them.
    pub fn may_add_vectors(self) -> bool {
        !self.intersects(Self::NO_VECTORS | Self::NO_ADDED_VECTORS)
    }

    /// From `target-cpu` and `target-features`.
    pub fn of_function(module: &Module, attrs: &AttrSet) -> Features {
        let mut features = attrs.text(module, "target-cpu").map_or(Self::empty(), Self::of_cpu);
        for change in attrs.features(module) {
            let Some((&sign, name)) = change.split_first() else { continue };
            // Every AVX-512 extension implies the foundation.
            if sign == b'+' && name.starts_with(b"avx512") {
                features |= Self::AVX512F;
            }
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
        features.set(Self::NO_ADDED_VECTORS, attrs.has(Attr::NoImplicitFloat));
        if attrs.text(module, "use-soft-float") == Some(b"true") {
            features |= Self::NO_VECTORS;
        }
        // Front ends say how wide the vectors in a function's source are; narrower code is faster on many processors.
        let width = |name| attrs.text(module, name).and_then(|text| str::from_utf8(text).ok()?.parse::<u32>().ok());
        let cpu = attrs.text(module, "tune-cpu").or(attrs.text(module, "target-cpu")).unwrap_or_default();
        let prefers_widest = width("prefer-vector-width").map_or(is_among(FULL_WIDTH, cpu), |width| width > 256);
        match features.contains(Self::AVX512F) {
            true if prefers_widest => features | Self::PREFERS_WIDEST,
            true if width("min-legal-vector-width").is_none_or(|width| width > 256) => features | Self::WIDEST_VECTORS,
            _ => features,
        }
    }
}

fn has_widest_vector(module: &Module, ty: Type) -> bool {
    let mut rest: SmallVec<[Type; 8]> = [ty].into_iter().collect();
    while let Some(ty) = rest.pop() {
        match ty {
            _ if ty.is_struct() => rest.extend(module.struct_type(ty).fields.iter().copied()),
            _ if ty.is_array() => rest.extend(module.element_type(ty, 0)),
            _ if ty.is_vector() && u64::from(module.scalar_bits(ty).max(8)) * u64::from(ty.lanes()) > 256 => {
                return true;
            }
            _ => {}
        }
    }
    false
}
