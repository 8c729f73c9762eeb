//! Leaves only the calls and branches that WebAssembly has, before types are legalized.
//!
//! Copies of `byval` arguments and the variable arguments go to one stack object, which all of a function's calls share.

use terrace_codegen::inline_asm::{Code, parse_constraints};
use terrace_ir::*;
use terrace_support::{Diagnostic, Result};

/// Each variable argument takes a multiple of this.
pub const ARGUMENT_ALIGN: Align = Align(2);

#[derive(Default)]
struct Outgoing {
    object: Option<Value>,
    size: u64,
    align: Align,
}

pub fn simplify(module: &Module, function: &mut Function) -> Result<()> {
    check_convention(module.global(function.id).as_function().map_or(CallConv::C, |info| info.call_conv))?;
    let is_wanted = |&inst: &Inst| function.opcode(inst).has_callee() || function.opcode(inst) == Opcode::IndirectBr;
    let mut outgoing = Outgoing::default();
    for inst in function.all_insts().filter(is_wanted).collect::<Vec<_>>() {
        if function.opcode(inst) == Opcode::IndirectBr {
            switch_on_address(module, function, inst);
        } else if let Some(asm) = module.as_inline_asm(function.operand(inst, 0)) {
            remove_empty_asm(module, function, inst, asm)?;
        } else {
            let unwinds_to_pad = function.opcode(inst) == Opcode::Invoke
                && function
                    .successors(function.block_of(inst))
                    .last()
                    .and_then(|pad| function.first_non_phi(pad))
                    .is_some_and(|pad| function.opcode(pad) != Opcode::LandingPad);
            if unwinds_to_pad {
                return Err(Diagnostic::unsupported("C++ exceptions in WebAssembly (`-fwasm-exceptions`)"));
            }
            remove_unwinding(function, inst);
            pass_in_memory(module, function, inst, &mut outgoing)?;
        }
    }
    if let Some(object) = outgoing.object.and_then(Value::as_inst) {
        let op = function.op(object).with_aux(outgoing.align.0);
        function.set_op(object, op.with_extra(module.make_array(Type::I8, outgoing.size).to_bits()));
    }
    Ok(())
}

fn check_convention(convention: CallConv) -> Result<()> {
    match convention {
        CallConv::C | CallConv::FAST | CallConv::COLD | CallConv::PRESERVE_MOST | CallConv::PRESERVE_ALL => Ok(()),
        CallConv(number) => Err(Diagnostic::unsupported(format!("the calling convention {number} in WebAssembly"))),
    }
}

/// Makes a plain call of an `invoke` or a `callbr`. Nothing can unwind to a `landingpad`, which has no personality here.
pub fn remove_unwinding(function: &mut Function, call: Inst) {
    let (op, block) = (function.op(call), function.block_of(call));
    if op.opcode == Opcode::Call {
        return;
    }
    let targets: Vec<Block> = function.successors(block).collect();
    let operands: Operands = function.operands(call).filter(|operand| operand.as_block().is_none()).collect();
    targets[1..].iter().for_each(|&target| function.remove_phi_edge(target, block));
    function.rewrite(call, Op { opcode: Opcode::Call, aux: 0, ..op }, &operands);
    function.add(Position::End(block), Op::new(Opcode::Br, Type::VOID), &[targets[0].into()]);
}

/// The tag and the block of each `blockaddress` of a function, with the number that stands for it, which is never 0.
pub fn block_numbers(function: &Function) -> impl Iterator<Item = (u32, Block, i32)> {
    function.addressed_blocks.iter().zip(1..).map(|(&(tag, block), number)| (tag, block, number))
}

fn switch_on_address(module: &Module, function: &mut Function, jump: Inst) {
    let block = function.block_of(jump);
    let mut targets: Vec<Block> = function.successors(block).collect();
    targets.sort_unstable();
    let numbered = block_numbers(function).filter(|entry| targets.binary_search(&entry.1).is_ok());
    let mut cases: Vec<(Block, i64)> = numbered.map(|(_, target, number)| (target, number.into())).collect();
    cases.sort_unstable();
    // The switch has one edge for each number, and the phis must have as many.
    targets.dedup();
    for target in targets {
        let own = cases[cases.partition_point(|case| case.0 < target)..].iter().take_while(|case| case.0 == target);
        function.for_each_phi(target, |function, phi| {
            let Some(value) = function.incoming(phi, block) else { return };
            function.retain_pairs(phi, |_, from| from != block);
            own.clone().for_each(|_| function.push_pair(phi, value, block));
        });
    }
    let (nowhere, address) = (function.add_block(), function.operand(jump, 0));
    Builder::at(module, function, Position::End(nowhere)).unreachable();
    let number = Builder::before(module, function, jump).cast(Opcode::PtrToInt, address, Type::I32);
    let cases = cases.into_iter().flat_map(|(target, number)| [module.int(Type::I32, number), target.into()]);
    let operands: Vec<Value> = [number, nowhere.into()].into_iter().chain(cases).collect();
    function.rewrite(jump, Op::new(Opcode::Switch, Type::VOID), &operands);
}

/// Assembly without instructions only hides values from the optimizer, whose work is done.
fn remove_empty_asm(module: &Module, function: &mut Function, call: Inst, asm: &InlineAsm) -> Result<()> {
    let is_empty = |line: &[u8]| matches!(line.trim_ascii(), b"" | b"nop" | [b'#', ..]);
    if !module.str(asm.text).split(|&byte| byte == b'\n').all(is_empty) {
        return Err(Diagnostic::unsupported("inline assembly with instructions in WebAssembly"));
    }
    remove_unwinding(function, call);
    let (constraints, ty) = (parse_constraints(module.str(asm.constraints))?, function.ty(call));
    let args: Operands = function.call_args(module, call).collect();
    let mut b = Builder::before(module, function, call);
    let mut result = (!ty.is_void()).then(|| module.zero(ty));
    for (constraint, arg) in constraints.iter().filter(|each| each.indirect || !each.is_output()).zip(args) {
        let (&[Code::Tied(output)], Some(whole)) = (constraint.codes(0), result) else { continue };
        let field = constraints.iter().take(output).filter(|each| !each.indirect).count() as u32;
        let wanted = if ty.is_struct() { module.element_type(ty, field.into()) } else { Some(ty) };
        let given = b.type_of(arg);
        let value = match wanted.unwrap_or(given) {
            wanted if wanted == given => arg,
            wanted if wanted.is_int() && given.is_int() => b.resize(Opcode::ZExt, arg, wanted),
            wanted if wanted.is_int() && given.is_ptr() => b.cast(Opcode::PtrToInt, arg, wanted),
            wanted if wanted.is_ptr() && given.is_int() => b.cast(Opcode::IntToPtr, arg, wanted),
            _ => return Err(Diagnostic::unsupported("tied operands of different types in WebAssembly")),
        };
        result = Some(if ty.is_struct() { b.insert_value(whole, value, field) } else { value });
    }
    match result {
        Some(value) => function.replace(call, value),
        None => function.delete(call),
    }
    Ok(())
}

fn pass_in_memory(module: &Module, function: &mut Function, call: Inst, outgoing: &mut Outgoing) -> Result<()> {
    let op = function.op(call);
    let (info, lists) = (module.call_info(CallInfoId(op.extra)), function.call_attr_lists(module, call));
    check_convention(info.call_conv)?;
    let FunctionType { result, params, variadic } = module.function_type(info.function_type);
    let has_copies = lists.iter().flat_map(|list| &list.params).any(|&set| module.attr_set(set).has(Attr::ByVal));
    let is_intrinsic = || function.callee_name(module, call).starts_with(b"llvm.");
    if !variadic && !has_copies || is_intrinsic() {
        return Ok(());
    }
    if op.tail_kind() == TailKind::MustTail {
        return Err(Diagnostic::unsupported("`musttail` with `byval` or variable arguments in WebAssembly"));
    }
    let mut args: Vec<Value> = function.call_args(module, call).collect();
    let mut b = Builder::before(module, function, call);
    let mut used = 0;
    let mut reserve = |b: &mut Builder, size: u64, align: Align| {
        let (object, offset) =
            (*outgoing.object.get_or_insert_with(|| b.stack_slot(Type::I8, align)), align.round_up(used));
        used = offset + size;
        (outgoing.size, outgoing.align) = (outgoing.size.max(used), outgoing.align.max(align));
        b.offset(object, offset)
    };
    let sets_of = |index| lists.map(|list| module.attr_set(list.get(AttrPlace::Param(index))));
    for (index, arg) in args.iter_mut().enumerate() {
        let Some(ty) = sets_of(index).iter().find_map(|set| set.ty(Attr::ByVal)) else { continue };
        let align = sets_of(index).iter().filter_map(|set| set.align()).max().unwrap_or(module.abi_align(ty));
        let copy = reserve(&mut b, module.alloc_size(ty), align);
        b.intrinsic(
            Intrinsic::Memcpy,
            Type::VOID,
            &[copy, *arg, module.int(Type::I32, module.alloc_size(ty) as i64), Value::FALSE],
        );
        *arg = copy;
    }
    let (mut types, mut attrs) = (params.to_vec(), module.attr_list(info.attrs).clone());
    if *variadic {
        let extra = args.split_off(params.len());
        let align_of = |b: &Builder, arg| module.abi_align(b.type_of(arg)).max(ARGUMENT_ALIGN);
        let widest = extra.iter().map(|&arg| align_of(&b, arg)).max();
        args.push(widest.map_or(module.zero(Type::PTR), |align| reserve(&mut b, 0, align)));
        for (mut arg, index) in extra.into_iter().zip(params.len()..) {
            if b.type_of(arg).is_int() && b.type_of(arg).width() < 32 {
                let is_signed = sets_of(index)[0].has(Attr::SignExt);
                arg = b.cast(if is_signed { Opcode::SExt } else { Opcode::ZExt }, arg, Type::I32);
            }
            let (size, align) = (module.alloc_size(b.type_of(arg)), align_of(&b, arg));
            let place = reserve(&mut b, size, align);
            b.store(arg, place, align);
        }
        types.push(Type::PTR);
        attrs.params.truncate(params.len());
    }
    let function_type = module.make_function_type(*result, &types, false);
    let info = CallInfo { function_type, attrs: module.make_attr_list(attrs), ..info.clone() };
    let bundled = function.operands(call).skip(function.call_arg_range(module, call).end);
    let operands: Operands = [function.operand(call, 0)].into_iter().chain(args).chain(bundled).collect();
    function.rewrite(call, op.with_aux(TailKind::None as u8).with_extra(module.make_call_info(info).0), &operands);
    Ok(())
}
