//! Calls: their signatures, tail calls, inline assembly and operand bundles.

use super::conventions::{self, SWIFT_TAIL};
use super::named_intrinsics::{NamedCall, bundles};
use super::{Checked, attributes, intrinsics, require, special_values};
use crate::{
    Attr, AttrListId, AttrPlace, CallConv, CallInfo, Function, InlineAsm, Inst, Intrinsic, Module, Opcode, TailKind,
    Type, Value,
};

pub(super) fn check(module: &Module, function: &Function, call: Inst, operands: &[Value], types: &[Type]) -> Checked {
    let op = function.op(call);
    let info = op.call_info().map(|info| module.call_info(info));
    let bundled: usize = info.map_or(0, |info| info.bundles.iter().map(|bundle| bundle.1 as usize).sum());
    let targets = types.iter().filter(|&&ty| ty == Type::LABEL).count();
    let fits = match op.opcode {
        Opcode::Invoke => targets == 2,
        Opcode::CallBr => targets >= 1,
        _ => targets == 0,
    };
    let fits = fits && types[types.len() - targets..].iter().all(|&ty| ty == Type::LABEL);
    require(fits, "a block cannot be an argument")?;
    require(types.len() >= usize::from(op.opcode.has_callee()) + bundled + targets, "an operand is missing")?;
    let range = usize::from(op.opcode.has_callee())..types.len() - targets - bundled;
    let (args, arg_types) = (&operands[range.clone()], &types[range.clone()]);

    if let Some(intrinsic) = op.intrinsic() {
        intrinsics::check_intrinsic(module, intrinsic, op.ty, arg_types)?;
        intrinsics::check_arguments(module, function, intrinsic, args)?;
        if intrinsic == Intrinsic::Assume
            && let Some(info) = info
        {
            let mut rest = &types[range.end..];
            for &(tag, count) in &info.bundles {
                intrinsics::check_assumption(module.str(tag), rest.split_off(..count as usize).unwrap_or_default())?;
            }
            require(info.bundles.is_empty() || args[0] == Value::TRUE, "an assumption with bundles must be `true`")?;
        }
        let attrs = module.attr_list(info.map_or(AttrListId::EMPTY, |info| info.attrs));
        return attributes::check_list(module, attrs, op.ty, arg_types, args.len());
    }
    let info = info.ok_or("a call has no function type")?;
    let signature = module.function_type(info.function_type);
    require(types[0].is_ptr(), "the callee must be a pointer")?;
    let fixed = signature.params.len();
    require(args.len() == fixed || signature.variadic && args.len() > fixed, "wrong number of arguments")?;
    // A parameter of type `metadata` also takes a plain value, which stands for the metadata that wraps it.
    let fits = signature.params.iter().zip(arg_types).all(|(&param, &arg)| param == arg || param == Type::METADATA);
    require(fits && signature.result == op.ty, "the arguments must have the types of the callee's parameters")?;
    let attrs = module.attr_list(info.attrs);
    attributes::check_list(module, attrs, op.ty, arg_types, fixed)?;
    require(conventions::is_callable(info.call_conv), "a function of this convention cannot be called")?;
    if info.attrs != AttrListId::EMPTY {
        check_marked_arguments(module, function, call, info, args)?;
    }

    let callee = operands[0].as_global().map(|callee| module.global(callee));
    match callee.filter(|callee| module.str(callee.name).starts_with(b"llvm.")) {
        Some(callee) => {
            require(callee.value_type == info.function_type, "an intrinsic must be called with its own type")?;
            NamedCall { module, function, inst: call, args, types: arg_types }.check(callee)?;
        }
        None => {
            let is_special = |ty: &Type| [Type::METADATA, Type::TOKEN, Type::X86_AMX].contains(ty);
            let is_special = is_special(&op.ty) || signature.params.iter().chain(&arg_types[fixed..]).any(is_special);
            let is_extra_result = |index| module.attr_set(attrs.get(AttrPlace::Param(index))).has(Attr::StructRet);
            require(!(fixed..args.len()).any(is_extra_result), "`sret` cannot be on a variable argument")?;
            let asm = module.as_inline_asm(operands[0]);
            require(!is_special || asm.is_some(), "only an intrinsic may take or give metadata, a token or a tile")?;
            require(
                asm.is_some_and(|asm| !asm.may_unwind) || op.opcode != Opcode::CallBr,
                "the callee of `callbr` must be inline assembly that cannot unwind",
            )?;
            if let Some(asm) = asm {
                check_assembly(module, asm, info, if op.opcode == Opcode::CallBr { targets - 1 } else { 0 })?;
            }
        }
    }

    check_bundles(module, function, call, info, &operands[range.end..], &types[range.end..])?;
    if op.tail_kind() == TailKind::MustTail { check_must_tail(module, function, call, info) } else { Ok(()) }
}

/// The attributes that say where an argument comes from, or that the callee must have too.
#[inline]
fn check_marked_arguments(
    module: &Module,
    function: &Function,
    call: Inst,
    info: &CallInfo,
    args: &[Value],
) -> Checked {
    const MARKS: u128 = attributes::set(&[
        Attr::InAlloca,
        Attr::SwiftError,
        Attr::Preallocated,
        Attr::ImmArg,
        Attr::ElementType,
        Attr::Speculatable,
    ]);
    let attrs = module.attr_list(info.attrs);
    if attrs.params.iter().chain([&attrs.function]).all(|&set| module.attr_set(set).kinds() & MARKS == 0) {
        return Ok(());
    }
    let name = function.callee_name(module, call);
    let [own, declared] = function.call_attr_sets(module, call, AttrPlace::Function);
    let is_intrinsic = name.starts_with(b"llvm.");
    let may_speculate = is_intrinsic || declared.has(Attr::Speculatable);
    require(!own.has(Attr::Speculatable) || may_speculate, "only a call of a `speculatable` function can be so")?;
    require(
        !own.has(Attr::Preallocated) || name == b"llvm.call.preallocated.arg",
        "this call cannot be `preallocated`",
    )?;
    for (index, (&set, &arg)) in attrs.params.iter().zip(args).enumerate() {
        let has = |attr| module.attr_set(set).has(attr);
        let slot = function.defined_by(arg, Opcode::Alloca);
        let is_plain_slot = slot.is_some_and(|slot| function.op(slot).aux & crate::Op::INALLOCA == 0);
        require(!has(Attr::InAlloca) || !is_plain_slot, "an `inalloca` argument needs an `inalloca` slot")?;
        let fits = !has(Attr::SwiftError) || special_values::is_swift_error(module, function, arg);
        require(fits, "a `swifterror` argument must be such a slot or parameter")?;
        let is_assembly = module.as_inline_asm(function.operand(call, 0)).is_some();
        require(
            !has(Attr::ElementType) || is_intrinsic || is_assembly,
            "`elementtype` applies only to intrinsics and assembly",
        )?;
        let is_declared = function.call_attr_sets(module, call, AttrPlace::Param(index))[1].has(Attr::ImmArg);
        require(!has(Attr::ImmArg) || is_declared || is_intrinsic, "`immarg` applies only to intrinsics")?;
        let is_set_up = bundles(module, function, call).any(|bundle| bundle.0 == b"preallocated");
        let is_forwarded = function.op(call).tail_kind() == TailKind::MustTail;
        require(
            !has(Attr::Preallocated) || is_set_up != is_forwarded,
            "a `preallocated` argument needs either its bundle or `musttail`",
        )?;
    }
    Ok(())
}

fn check_assembly(module: &Module, asm: &InlineAsm, info: &CallInfo, labels: usize) -> Checked {
    require(asm.function_type == info.function_type, "inline assembly must be called with its own type")?;
    let signature = module.function_type(asm.function_type);
    let text = module.str(asm.constraints);
    let (mut results, mut inputs, mut seen_labels, mut stage) = (0, 0, 0, 0);
    for constraint in text.split(|&byte| byte == b',').filter(|_| !text.is_empty()) {
        let (kind, rest) = match constraint {
            [b'=', rest @ ..] => (0, rest),
            [b'~', rest @ ..] => (2, rest),
            [b'!', rest @ ..] => (1, rest),
            _ => (1, constraint),
        };
        let codes = &rest[rest.iter().take_while(|byte| b"*&%".contains(byte)).count()..];
        let count = |brace| codes.iter().filter(|&&byte| byte == brace).count();
        let is_whole = !codes.is_empty() && count(b'{') <= count(b'}') && (kind != 2 || codes[0] == b'{');
        require(is_whole, "a constraint of inline assembly is malformed")?;
        require(kind >= stage, "constraints must give outputs, then inputs and labels, then clobbers")?;
        stage = kind;
        let is_indirect = rest.starts_with(b"*");
        match kind {
            0 if !is_indirect => results += 1,
            1 if constraint[0] == b'!' => seen_labels += 1,
            0 | 1 => {
                let has_type = module.attrs(info.attrs, AttrPlace::Param(inputs)).has(Attr::ElementType);
                require(
                    has_type == is_indirect,
                    "exactly the indirect operands of inline assembly need `elementtype`",
                )?;
                inputs += 1;
            }
            _ => {}
        }
    }
    let result = signature.result;
    let fits = match results {
        0 => result.is_void(),
        1 => !result.is_void() && !result.is_struct(),
        _ => result.is_struct() && module.element_count(result) == results,
    };
    let fits = fits && inputs == signature.params.len() && seen_labels == labels && !signature.variadic;
    require(fits, "the constraints of inline assembly must match its results, arguments and labels")
}

fn check_bundles(
    module: &Module,
    function: &Function,
    call: Inst,
    info: &CallInfo,
    mut operands: &[Value],
    mut types: &[Type],
) -> Checked {
    for (index, &(tag, count)) in info.bundles.iter().enumerate() {
        let own_types = &types[..count as usize];
        let is_number = || operands[0].is_constant() && module.as_bits(operands[0]).is_some();
        let fits = match module.str(tag) {
            b"kcfi" => Some(own_types == [Type::I32] && is_number()),
            b"ptrauth" => {
                Some(own_types == [Type::I32, Type::I64] && is_number() && function.direct_callee(call).is_none())
            }
            b"funclet" => {
                let is_pad = |opcode| function.defined_by(operands[0], opcode).is_some();
                Some(count == 1 && (is_pad(Opcode::CatchPad) || is_pad(Opcode::CleanupPad)))
            }
            b"clang.arc.attachedcall" => {
                let gives_object = function.ty(call).is_ptr()
                    || function.call_has_attr(module, call, AttrPlace::Function, Attr::NoReturn);
                let is_claim = |id| module.global_name(id).ends_with(b"AutoreleasedReturnValue");
                Some(gives_object && count == 1 && operands[0].as_global().is_some_and(is_claim))
            }
            b"preallocated" | b"convergencectrl" => Some(own_types == [Type::TOKEN]),
            b"cfguardtarget" => Some(count == 1),
            b"deopt" | b"gc-transition" | b"gc-live" => Some(true),
            _ => None,
        };
        let is_repeated = || info.bundles[..index].iter().any(|other| other.0 == tag);
        require(fits.is_none_or(|fits| fits && !is_repeated()), "an operand bundle is malformed or repeated")?;
        (operands, types) = (&operands[count as usize..], &types[count as usize..]);
    }
    Ok(())
}

fn check_must_tail(module: &Module, function: &Function, call: Inst, info: &CallInfo) -> Checked {
    let (mut result, mut next) = (call, function.next_inst(call));
    if let Some(cast) = next.filter(|&next| function.opcode(next) == Opcode::BitCast) {
        require(function.operand(cast, 0) == call.into(), "a cast after a `musttail` call must be of its result")?;
        (result, next) = (cast, function.next_inst(cast));
    }
    let returns_it =
        |ret| function.operands(ret).all(|value| value == result.into() || module.is_undef_or_poison(value));
    let returns = next.is_some_and(|next| function.opcode(next) == Opcode::Ret && returns_it(next));
    require(returns, "a `musttail` call must be followed by a return of its result")?;

    let caller = module.global(function.id);
    let same_convention = caller.as_function().is_some_and(|caller| caller.call_conv == info.call_conv);
    require(same_convention, "a `musttail` call must have its caller's calling convention")?;
    let (ours, theirs) = (module.function_type(caller.value_type), module.function_type(info.function_type));
    require(ours.result == theirs.result && ours.variadic == theirs.variadic, "`musttail` needs matching signatures")?;
    let is_intrinsic = function.callee_name(module, call).starts_with(b"llvm.");
    let (first, second) = (module.attr_list(caller.attrs), module.attr_list(info.attrs));
    if matches!(info.call_conv, CallConv::TAIL | SWIFT_TAIL) {
        const PINNED: u128 =
            attributes::set(&[Attr::InAlloca, Attr::InReg, Attr::SwiftError, Attr::Preallocated, Attr::ByRef]);
        let is_free = first.params.iter().chain(&second.params).all(|&set| module.attr_set(set).kinds() & PINNED == 0);
        return require(is_free && !ours.variadic, "a `musttail` call of this convention cannot pass its arguments so");
    }
    if is_intrinsic {
        return Ok(());
    }
    let same_passing = (0..ours.params.len()).all(|index| attributes::same_passing(module, first, second, index));
    require(ours.params == theirs.params && same_passing, "a `musttail` call must have its caller's parameters")
}

pub(super) fn check_argument_uses(module: &Module, function: &Function) -> Checked {
    let is_naked = function.attrs(module, AttrPlace::Function).has(Attr::Naked);
    require(
        !is_naked || function.args().all(|arg| function.use_count(arg) == 0),
        "a naked function cannot use its arguments",
    )
}
