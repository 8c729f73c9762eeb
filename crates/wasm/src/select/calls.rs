//! Parameters, calls, returns and intrinsics.

use super::{Clean, Held, Selector, unsupported};
use crate::code::{LATE_INDEX, Span, Target, place};
use crate::features::Features;
use crate::graph::{Exit, Node, Role};
use crate::recipes;
use crate::types::{Kind, Signature, behind_aliases, is_function, lacks_prototype};
use terrace_ir::*;
use terrace_support::{Diagnostic, Result, SmallVec};
use wasm_encoder::Instruction;

/// The extension that attributes promise. A 16-bit float is passed as the library's `uint16_t`.
fn promised(ty: Type, has: impl Fn(Attr) -> bool) -> Clean {
    match ty {
        Type::I1 | Type::I8 | Type::I16 if has(Attr::SignExt) => Clean::SIGNS,
        Type::I1 | Type::I8 | Type::I16 if has(Attr::ZeroExt) => Clean::ZEROS,
        _ => Clean::empty(),
    }
}

impl Selector<'_> {
    pub(super) fn take_params(&mut self) {
        let (module, function) = (self.module, self.function);
        let is_variadic = module.function_type(module.global(function.id).value_type).variadic;
        for ty in function.args().map(|arg| function.ty(arg)).chain(is_variadic.then_some(Type::PTR)) {
            let kind = self.kind(ty);
            let node = self.add(Role::Given, Some(kind), &[], Span::default());
            self.graph.params.push(node);
        }
        for arg in function.args() {
            let (ty, attrs) = (function.ty(arg), module.attrs(self.setup.attrs, AttrPlace::Param(arg.0 as usize)));
            self.values[arg] = self.held(self.graph.params[arg.0 as usize], ty, promised(ty, |attr| attrs.has(attr)));
        }
    }

    fn passed(&mut self, value: Value, has: impl Fn(Attr) -> bool) -> Node {
        let ty = self.type_of(value);
        self.extended(value, if matches!(ty, Type::HALF | Type::BFLOAT) { Clean::ZEROS } else { promised(ty, has) })
    }

    pub(super) fn leave(&mut self, ret: Inst) -> Exit {
        let function = self.function;
        let before = function.insts_backward(self.block).skip(1).find(|&inst| function.opcode(inst) == Opcode::Call);
        if before.is_some_and(|call| function.op(call).tail_kind() == TailKind::MustTail) {
            return Exit::Stop;
        }
        let attrs = function.attrs(self.module, AttrPlace::Result);
        let result = function.operands(ret).next().map(|value| self.passed(value, |attr| attrs.has(attr)));
        // The frame is given back with the result on the stack.
        let args: SmallVec<[Node; 2]> = result.into_iter().chain(self.close_frame()).collect();
        self.effect(&args, &[]);
        Exit::Return
    }

    pub(super) fn declared_callee(&self, callee: GlobalId) -> Result<(Target, Signature)> {
        let ty = self.module.global(behind_aliases(self.module, callee).0).value_type;
        let signature = Signature::of(self.module, self.setup.lowering, ty)?;
        Ok((Target::Callee(callee, self.setup.signatures.intern(signature.clone())), signature))
    }

    pub(super) fn call(&mut self, call: Inst, op: Op) -> Result<Held> {
        let (module, function) = (self.module, self.function);
        let direct = function.direct_callee(call).filter(|&callee| is_function(module, callee));
        if direct.is_some_and(|callee| module.global_name(callee).starts_with(b"llvm.")) {
            return Ok(self.named_intrinsic(call, op));
        }
        let ty = if op.ty.is_struct() { module.element_type(op.ty, 0).unwrap_or(Type::VOID) } else { op.ty };
        let (mut args, mut own) = (SmallVec::<[Node; 8]>::new(), Signature::default());
        for (index, arg) in function.call_args(module, call).enumerate() {
            args.push(self.passed(arg, |attr| function.call_has_attr(module, call, AttrPlace::Param(index), attr)));
            own.params.push(self.kind(self.type_of(arg)));
        }
        own.result = (!ty.is_void()).then(|| self.kind(ty));
        let (target, signature) = match direct {
            Some(callee) if !lacks_prototype(module, callee) => self.declared_callee(callee)?,
            Some(callee) => (Target::Callee(callee, self.setup.signatures.intern(own.clone())), own.clone()),
            None => (Target::Signature(self.setup.signatures.intern(own.clone())), own.clone()),
        };
        // Old C calls a function with more or fewer arguments than it takes. With others, it has no meaning.
        let clashes = |(given, taken): (&Kind, &Kind)| given != taken;
        if own.params.iter().zip(&signature.params).chain(own.result.iter().zip(&signature.result)).any(clashes) {
            self.effect(&[], &[Instruction::Unreachable]);
            return Ok(own.result.map_or(Held::Nothing, |kind| Held::Node(self.number(kind, 0), Clean::all())));
        }
        args.truncate(signature.params.len());
        signature.params[args.len()..].iter().for_each(|&kind| args.push(self.number(kind, 0)));
        if direct.is_none() {
            args.push(self.value(function.operand(call, 0)));
        }

        let is_jump = op.tail_kind() == TailKind::MustTail;
        if is_jump && (!self.setup.lowering.features.contains(Features::TAIL_CALL) || own != signature) {
            return Err(Diagnostic::unsupported(
                "`musttail` in WebAssembly without the feature `tail-call`, or with another signature",
            ));
        }
        let instruction = match (direct, is_jump) {
            (Some(_), false) => Instruction::Call(LATE_INDEX),
            (Some(_), true) => Instruction::ReturnCall(LATE_INDEX),
            (None, false) => Instruction::CallIndirect { type_index: LATE_INDEX, table_index: 0 },
            (None, true) => Instruction::ReturnCallIndirect { type_index: LATE_INDEX, table_index: 0 },
        };
        args.extend(if is_jump { self.close_frame() } else { None });
        let code = self.encode_late(&instruction, target);
        let node = self.add(Role::Write, signature.result.filter(|_| !is_jump), &args, code);
        Ok(match own.result {
            None => Held::Nothing,
            Some(kind) if signature.result.is_none() || is_jump => Held::Node(self.number(kind, 0), Clean::all()),
            Some(_) => {
                self.reuse_result(call, node);
                self.held(node, ty, promised(ty, |attr| function.call_has_attr(module, call, AttrPlace::Result, attr)))
            }
        })
    }

    /// After a call that gives an argument back, uses of the argument take the result, so that it need not be kept.
    fn reuse_result(&mut self, call: Inst, result: Node) {
        let (module, function) = (self.module, self.function);
        if !self.setup.optimize || !matches!(function.ty(call), Type::PTR | Type::I32 | Type::I64) {
            return;
        }
        let is_returned = |index| function.call_has_attr(module, call, AttrPlace::Param(index), Attr::Returned);
        let arg =
            function.call_args(module, call).enumerate().find(|arg| is_returned(arg.0)).and_then(|arg| arg.1.as_inst());
        if let Some(arg) =
            arg.filter(|&arg| function.ty(arg) == function.ty(call) && matches!(self.values[arg], Held::Node(..)))
        {
            self.returned.insert(arg, (result, self.block));
        }
    }

    fn named_intrinsic(&mut self, call: Inst, op: Op) -> Held {
        let recipe = recipes::for_named_intrinsic(self.module, self.function, call, self.setup.lowering.features);
        let recipe = recipe.expect("a legal intrinsic has a recipe");
        if self.function.effects(self.module, call).is_empty() && !recipe.operands.is_empty() && !op.ty.is_void() {
            return Held::Node(self.follow(&recipe, op.ty), Clean::empty());
        }
        let (args, kind) =
            (self.operands(recipe.operands.iter().copied()), (!op.ty.is_void()).then(|| self.kind(op.ty)));
        let code = match &*recipe.code {
            [throw @ Instruction::Throw(_)] => self.encode_late(throw, Target::LongjmpTag),
            code => self.encode(code),
        };
        Held::Node(self.add(Role::Write, kind, &args, code), Clean::empty())
    }

    pub(super) fn intrinsic(&mut self, inst: Inst, op: Op) -> Result<Held> {
        use Intrinsic::*;
        let (function, intrinsic) = (self.function, Intrinsic::ALL[op.aux as usize]);
        let first = || function.operand(inst, 0);
        let node = match intrinsic {
            LifetimeStart | LifetimeEnd => return Ok(Held::Nothing),
            Ctpop | Ctlz | Cttz => return Ok(self.count_bits(intrinsic, first())),
            // There is one thread.
            ThreadLocalAddress => self.value(first()),
            FrameAddress if self.module.is_zero(first()) => self.frame.start,
            FrameAddress => self.int(0),
            StackSave => self.stack_pointer(),
            StackRestore => {
                let saved = self.value(first());
                self.set_stack_pointer(saved)
            }
            Trap | DebugTrap | UbsanTrap => self.effect(&[], &[Instruction::Unreachable]),
            VaStart => {
                let Some(&arguments) = self.graph.params.get(function.args().len()) else {
                    return Err(Diagnostic::invalid("`va_start` in a function without variable arguments"));
                };
                let list = self.value(first());
                self.effect(&[list, arguments], &[Instruction::I32Store(place(0, Align(2)))])
            }
            _ => {
                let recipe = recipes::for_scalar_intrinsic(self.module, function, inst, self.setup.lowering.features);
                self.follow(&recipe.ok_or_else(|| unsupported(op))?, op.ty)
            }
        };
        Ok(Held::Node(node, Clean::empty()))
    }
}
