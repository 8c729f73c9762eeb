//! Processors, and the features that change the code.

use crate::protection::Protection;
use terrace_ir::{Attr, AttrSet, Function, Inst, Intrinsic, Module, Opcode};
use terrace_machine::{Reg, RegSet};
use terrace_support::{Diagnostic, Result};
use terrace_target::Processor;

/// Processors of Armv8.0.
const FIRST_GENERATION: [&str; 8] =
    ["generic", "cortex-a34", "cortex-a35", "cortex-a53", "cortex-a57", "cortex-a72", "cortex-a73", "thunderx"];
/// How the names of later ones start. All of them have the atomic instructions of Armv8.1.
const LATER: [&str; 9] =
    ["cortex-a", "cortex-x", "neoverse-", "apple-m", "ampere", "grace", "thunderx2", "a64fx", "oryon"];

#[derive(Clone, Copy)]
pub struct Features {
    /// The atomic instructions of Armv8.1.
    pub has_lse: bool,
    /// Whether the registers for floats exist, and whether they take vectors too.
    pub has_floats: bool,
    pub has_vectors: bool,
    /// Whether code that does not ask for vector registers may use them.
    pub may_add_vectors: bool,
    /// Whether `vscale` is the processor's to say, and scalable vectors have registers of their own in calls.
    pub has_sve: bool,
    pub reserved: RegSet,
    pub protection: Protection,
}

impl Features {
    pub fn of(module: &Module, attrs: &AttrSet) -> Self {
        let text = |key| str::from_utf8(attrs.text(module, key).unwrap_or_default()).unwrap_or_default();
        let (mut has_lse, mut reserved) = (is_later(text("target-cpu")), RegSet::EMPTY);
        let (mut has_floats, mut has_vectors, mut has_sve) = (true, true, attrs.has(Attr::VScaleRange));
        for (sign, name) in text("target-features").split(',').filter_map(|feature| feature.split_at_checked(1)) {
            match (name, sign == "+") {
                ("lse", is_on) => has_lse = is_on,
                ("sve" | "sve2", true) => has_sve = true,
                ("neon", is_on) => (has_vectors, has_floats) = (is_on, has_floats || is_on),
                ("fp-armv8", is_on) => (has_floats, has_vectors) = (is_on, has_vectors && is_on),
                (_, true) if name.starts_with("v8.") || name.starts_with("v9") => has_lse = true,
                (_, true) if let Some(Ok(number @ ..31)) = name.strip_prefix("reserve-x").map(str::parse) => {
                    reserved |= Reg(number).into()
                }
                _ => {}
            }
        }
        Self {
            has_lse,
            has_floats,
            has_vectors,
            may_add_vectors: has_vectors && !attrs.has(Attr::NoImplicitFloat),
            has_sve,
            reserved,
            protection: Protection::of(module, attrs),
        }
    }
}

fn is_later(cpu: &str) -> bool {
    !FIRST_GENERATION.contains(&cpu) && LATER.iter().any(|start| cpu.starts_with(start))
}

/// Refuses what this target does not carry out, though code without it would look right.
pub fn check(module: &Module, attrs: &AttrSet) -> Result<()> {
    const ATTRIBUTES: [&str; 4] =
        ["sign-return-address-key", "branch-protection-pauth-lr", "ptrauth-returns", "ptrauth-calls"];
    /// How the names start.
    const FEATURES: [&str; 6] =
        ["+strict-align", "+tagged-globals", "+execute-only", "+fix-cortex-a53-835769", "+call-saved-", "+tpidr"];
    let is_asked = |name: &&&str| attrs.text(module, name).is_some_and(|value| !matches!(value, b"a_key" | b"false"));
    if let Some(name) = ATTRIBUTES.iter().find(is_asked) {
        return Err(Diagnostic::unsupported(format!("the attribute `{name}`")));
    }
    terrace_codegen::refusals::check_features(module, attrs, &FEATURES)
}

/// Scalable vectors are compiled as if `vscale` were 1, which code that is meant for SVE would notice.
pub fn refuse_scalable_vectors(module: &Module, function: &Function) -> Result<()> {
    let is_scalable = |inst: Inst| {
        let (op, values) = (function.op(inst), function.operands(inst).chain([inst.into()]));
        let addressed = matches!(op.opcode, Opcode::Gep | Opcode::Alloca).then(|| op.extra_type());
        let mut types = values.map(|value| function.type_of(module, value)).chain(addressed);
        op.intrinsic() == Some(Intrinsic::Vscale) || types.any(|ty| module.has_scalable_size(ty))
    };
    match function.args().chain(function.all_insts()).any(is_scalable) {
        true => Err(Diagnostic::unsupported("the scalable vectors of SVE")),
        false => Ok(()),
    }
}

pub fn cpu_named(name: &str) -> Result<&str> {
    match name {
        "native" if cfg!(target_arch = "aarch64") => Ok("generic"),
        _ if FIRST_GENERATION.contains(&name) || is_later(name) => Ok(name),
        _ => Err(Diagnostic::invalid(format!(
            "there is no AArch64 processor `{name}`; some are generic, cortex-a72, neoverse-n1 and neoverse-v2"
        ))),
    }
}

pub fn processor(name: Option<&str>) -> Result<Processor> {
    name.map(cpu_named).transpose()?;
    Ok(Processor {
        vector_bits: 128,
        vector_registers: 24,
        masked_lane_bits: None,
        caches: [32 << 10, 256 << 10, 4 << 20],
    })
}
