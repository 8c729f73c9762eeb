//! Counts in the IR, as LLVM's `!prof` metadata.

use terrace_ir::*;

/// What a value profile is of. The numbers are those of the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watched {
    /// The digest of the name of the function that an indirect call reached.
    Callee = 0,
    /// The bytes of a copy, fill or comparison. See [`is_exact_size`].
    Size = 1,
}

/// What one instruction has seen.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Values {
    pub total: u64,
    /// Each value with its count, the commonest first.
    pub counts: Vec<(u64, u64)>,
}

/// The run-time library records any other size as one more than the power of two below it, and all past 512 as 513.
pub fn is_exact_size(size: u64) -> bool {
    size <= 8 || size.is_power_of_two()
}

/// Which operand is the size, if `inst` copies, fills or compares a number of bytes that is not constant.
pub fn size_operand(module: &Module, function: &Function, inst: Inst) -> Option<usize> {
    let index = match function.opcode(inst) {
        Opcode::Intrinsic => {
            matches!(function.intrinsic(inst)?, Intrinsic::Memcpy | Intrinsic::Memmove | Intrinsic::Memset)
                .then_some(2)?
        }
        Opcode::Call => {
            let compares = matches!(module.global_name(function.direct_callee(inst)?), b"memcmp" | b"bcmp");
            (compares && function.operand_count(inst) == 4).then_some(3)?
        }
        _ => return None,
    };
    function.operand(inst, index).as_inst().filter(|&size| function.ty(size).is_int()).map(|_| index)
}

pub(crate) fn number_in(module: &Module, node: Md) -> Option<u64> {
    module.as_u64(module.md_constant(node)?)
}

/// The operands of a node after its first, if that is `name`.
pub(crate) fn named<'a>(module: &'a Module, node: Md, name: &str) -> Option<&'a [Md]> {
    let (&first, rest) = module.md_operands(node).split_first()?;
    (module.md_string(first)? == name.as_bytes()).then_some(rest)
}

/// How often a call has run.
pub fn call_count(module: &Module, function: &Function, call: Inst) -> Option<u64> {
    let node = function.attachment(module, call, MdKind::PROF)?;
    match named(module, node, "branch_weights") {
        Some(weights) => {
            weights.iter().try_fold(0u64, |sum, &weight| Some(sum.saturating_add(number_in(module, weight)?)))
        }
        None => number_in(module, *named(module, node, "VP")?.get(1)?),
    }
}

pub(crate) fn set_entry_count(module: &Module, function: &mut Function, count: u64) {
    let node = module.md_tuple([module.md_text("function_entry_count"), module.md_number(Type::I64, count)]);
    function.own_attachments = module.with_attachment(function.own_attachments, MdKind::PROF, Some(node));
}

pub fn values(module: &Module, function: &Function, inst: Inst, kind: Watched) -> Option<Values> {
    let operands = named(module, function.attachment(module, inst, MdKind::PROF)?, "VP")?;
    let numbers: Vec<u64> = operands.iter().map(|&operand| number_in(module, operand)).collect::<Option<_>>()?;
    let [own_kind, total, ref pairs @ ..] = numbers[..] else { return None };
    (own_kind == kind as u64)
        .then(|| Values { total, counts: pairs.as_chunks().0.iter().map(|&pair| pair.into()).collect() })
}

/// Multiplies the counts on `inst` by `share`, for a copy that does only that share of the original's runs.
pub fn scale(module: &Module, function: &mut Function, inst: Inst, share: f64) {
    /// The weights of a branch keep this much in sum, so that their ratio survives.
    const LEAST_TOTAL: f64 = 32.0;
    let scaled = |count: u64, share: f64| (count as f64 * share).ceil() as u64;
    if let Some(mut weights) = terrace_analysis::branch_weights(module, function, inst) {
        let least = if weights.len() > 1 { LEAST_TOTAL / weights.iter().sum::<u64>() as f64 } else { 0.0 };
        weights.iter_mut().for_each(|weight| *weight = scaled(*weight, share.max(least).min(1.0)));
        return function.set_branch_weights(module, inst, &weights);
    }
    for kind in [Watched::Callee, Watched::Size] {
        if let Some(mut seen) = values(module, function, inst, kind) {
            seen.total = scaled(seen.total, share);
            seen.counts.iter_mut().for_each(|entry| entry.1 = scaled(entry.1, share));
            set_values(module, function, inst, kind, &seen);
        }
    }
}

/// With no value left, only the total stays.
pub fn set_values(module: &Module, function: &mut Function, inst: Inst, kind: Watched, values: &Values) {
    if values.counts.is_empty() {
        return function.set_branch_weights(module, inst, &[values.total]);
    }
    let numbers = [values.total].into_iter().chain(values.counts.iter().flat_map(|&(value, count)| [value, count]));
    let head = [module.md_text("VP"), module.md_number(Type::I32, kind as u64)];
    let node = module.md_tuple(head.into_iter().chain(numbers.map(|each| module.md_number(Type::I64, each))));
    function.set_attachment(module, inst, MdKind::PROF, node);
}
