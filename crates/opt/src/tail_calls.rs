//! Marks the calls that cannot reach the caller's stack as `tail`, and turns a function's last call of itself into a
//! jump to its start.
//!
//! Sound: only if no address of a stack slot ever leaves the function. Cost: one sweep.

use crate::edit::is_lifetime_marker;
use crate::unit::Unit;
use terrace_analysis::{Aliases, is_static_alloca};
use terrace_ir::*;
use terrace_support::SmallVec;

/// A call that is followed by nothing but the return of its result.
struct LastCall {
    call: Inst,
    /// An addition or multiplication of the result with an earlier value, which can be done on the way down.
    combined: Option<Inst>,
}

fn last_call(function: &Function, block: Block) -> Option<LastCall> {
    let mut rest = function.insts_backward(block).filter(|&inst| !is_lifetime_marker(function, inst));
    let terminator = rest.next()?;
    let returned = match function.opcode(terminator) {
        Opcode::Ret => function.operands(terminator).next(),
        Opcode::Br => {
            let target = function.operand(terminator, 0).as_block()?;
            let ret = function
                .insts(target)
                .take(8)
                .find(|&inst| function.opcode(inst) != Opcode::Phi && !is_lifetime_marker(function, inst));
            let value = function
                .operands(ret.filter(|&ret| function.opcode(ret) == Opcode::Ret && function.edge_count(target) <= 256)?)
                .next();
            value.map(|value| {
                function
                    .defined_by(value, Opcode::Phi)
                    .filter(|&phi| function.block_of(phi) == target)
                    .and_then(|phi| function.incoming(phi, block))
                    .unwrap_or(value)
            })
        }
        _ => return None,
    };
    let last = rest.next()?;
    let combines = matches!(function.opcode(last), Opcode::Add | Opcode::Mul)
        && returned == Some(last.into())
        && function.use_count(last) == 1;
    let (call, combined) = if combines { (rest.next()?, Some(last)) } else { (last, None) };
    let flows = match combined {
        Some(sum) => function.use_count(call) == 1 && function.operands(sum).any(|operand| operand == call.into()),
        None => returned.is_none_or(|value| value == call.into()),
    };
    (function.opcode(call) == Opcode::Call && flows).then_some(LastCall { call, combined })
}

/// Whether no callee is ever handed an address in this function's frame.
fn has_private_frame(module: &Module, function: &Function, aliases: &mut Aliases) -> bool {
    let is_copied = |arg: Inst| {
        [Attr::ByVal, Attr::InAlloca]
            .iter()
            .any(|&attr| function.attrs(module, AttrPlace::Param(arg.0 as usize)).has(attr))
    };
    !function.args().any(is_copied)
        && function.all_insts().all(|inst| match function.opcode(inst) {
            Opcode::Alloca => is_static_alloca(function, inst) && !aliases.escapes(module, function, inst),
            _ if function.returns_twice(module, inst) => false,
            _ => !matches!(function.intrinsic(inst), Some(Intrinsic::FrameAddress | Intrinsic::AddressOfReturnAddress)),
        })
}

/// The last calls that `wanted` accepts and that the frame could be given up before.
fn candidates(module: &Module, function: &Function, wanted: impl Fn(&LastCall) -> bool) -> Vec<LastCall> {
    let mut calls: Vec<_> = function.blocks().filter_map(|block| last_call(function, block)).collect();
    calls.retain(|last| matches!(function.op(last.call).tail_kind(), TailKind::None | TailKind::Tail) && wanted(last));
    let mut aliases = Aliases::default();
    if calls.is_empty()
        || function.attrs(module, AttrPlace::Function).text(module, "disable-tail-calls") == Some(b"true")
        || !has_private_frame(module, function, &mut aliases)
    {
        return Vec::new();
    }
    calls.retain(|last| {
        function
            .call_args(module, last.call)
            .all(|argument| function.defined_by(aliases.object(module, function, argument), Opcode::Alloca).is_none())
    });
    calls
}

/// Also gives each such call a return of its own, which the code generator needs to make it a jump.
pub fn mark(unit: &mut Unit<'_>) -> bool {
    let (module, function) = (unit.module, &mut *unit.function);
    let calls = candidates(module, function, |last| {
        last.combined.is_none() && module.as_inline_asm(function.operand(last.call, 0)).is_none()
    });
    let returns_nothing = module.function_type(module.global(function.id).value_type).result.is_void();
    for &LastCall { call, .. } in &calls {
        function.set_op(call, function.op(call).with_aux(TailKind::Tail as u8));
        let (block, result) = (function.block_of(call), (!returns_nothing).then_some(call.into()));
        crate::edit::drop_edges(function, block, None);
        while let Some(next) = function.next_inst(call) {
            function.delete(next);
        }
        Builder { loc: function.loc(call), ..Builder::at(module, function, Position::End(block)) }.ret(result);
    }
    !calls.is_empty()
}

pub fn eliminate_recursion(unit: &mut Unit<'_>) -> bool {
    let (module, function) = (unit.module, &mut *unit.function);
    let global = module.global(function.id);
    let is_own = |last: &LastCall| {
        let info = function.op(last.call).call_info().map(|info| module.call_info(info));
        function.direct_callee(last.call) == Some(function.id)
            && info.is_some_and(|info| info.function_type == global.value_type && info.bundles.is_empty())
    };
    let mut calls = candidates(module, function, is_own);
    // `noalias` speaks of one call, and the iterations would become one.
    let has_promise =
        function.args().any(|arg| function.attrs(module, AttrPlace::Param(arg.0 as usize)).has(Attr::NoAlias));
    if calls.is_empty()
        || module.is_interposable(global)
        || module.function_type(global.value_type).variadic
        || has_promise
    {
        return false;
    }
    let combiner = calls.iter().find_map(|last| last.combined).map(|sum| function.op(sum).with_flags(Flags::empty()));
    calls.retain(|last| last.combined.is_none_or(|sum| Some(function.opcode(sum)) == combiner.map(|op| op.opcode)));

    let slots: Vec<Inst> =
        function.insts(Function::ENTRY).filter(|&inst| function.opcode(inst) == Opcode::Alloca).collect();
    let Some(header) = function.first_inst(Function::ENTRY).map(|first| function.split_block(first)) else {
        return false;
    };
    let jump = Builder::at(module, function, Position::End(Function::ENTRY)).br(header);
    slots.into_iter().for_each(|slot| function.move_to(slot, Position::Before(jump)));
    let new_phi = |function: &mut Function, ty| function.add(function.start_of(header), Op::new(Opcode::Phi, ty), &[]);
    let parameters: SmallVec<[Inst; 8]> = function.args().map(|arg| new_phi(function, function.ty(arg))).collect();
    let current = |value: Value| {
        value.as_inst().and_then(|inst| parameters.get(inst.0 as usize)).map_or(value, |&phi| phi.into())
    };
    crate::edit::for_each_inst(function, |function, inst| function.map_operands(inst, current));
    function.args().zip(&parameters).for_each(|(arg, &phi)| function.push_pair(phi, arg.into(), Function::ENTRY));
    let total = combiner.map(|op| (op, new_phi(function, op.ty)));
    total.into_iter().for_each(|(op, phi)| {
        function.push_pair(phi, module.int(op.ty, (op.opcode == Opcode::Mul).into()), Function::ENTRY)
    });

    for LastCall { call, combined } in calls {
        let block = function.block_of(call);
        let arguments: Operands = function.call_args(module, call).collect();
        parameters.iter().zip(arguments).for_each(|(&phi, argument)| function.push_pair(phi, argument, block));
        if let Some((op, phi)) = total {
            let term = combined.and_then(|sum| function.operands(sum).find(|&operand| operand != call.into()));
            let next =
                term.map_or(phi.into(), |term| Builder::before(module, function, call).build(op, &[phi.into(), term]));
            function.push_pair(phi, next, block);
        }
        crate::edit::cut_off(module, function, call);
        function.rewrite(function.terminator(block), Op::new(Opcode::Br, Type::VOID), &[header.into()]);
    }
    if let Some((op, phi)) = total {
        for ret in function
            .blocks()
            .map(|block| function.terminator(block))
            .filter(|&ret| function.opcode(ret) == Opcode::Ret)
            .collect::<Vec<_>>()
        {
            let value = function.operand(ret, 0);
            let result = Builder::before(module, function, ret).build(op, &[phi.into(), value]);
            function.set_operand(ret, 0, result);
        }
    }
    true
}
