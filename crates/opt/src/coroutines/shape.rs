//! Finds the intrinsics in a coroutine's body, and lowers those that mean the same in all three of its parts.

use super::*;
use crate::edit::{invoke_targets, is_lifetime_marker};
use terrace_analysis::Flow;
use terrace_support::Diagnostic;

/// Each intrinsic of a coroutine's body, with its number of arguments and the types that it may give.
const KNOWN: [(&str, usize, &[Type]); 16] = [
    ("id", 4, &[Type::TOKEN]),
    ("alloc", 1, &[Type::I1]),
    ("begin", 2, &[Type::PTR]),
    ("frame", 0, &[Type::PTR]),
    ("free", 2, &[Type::PTR]),
    ("size.i32", 0, &[Type::I32]),
    ("size.i64", 0, &[Type::I64]),
    ("align.i32", 0, &[Type::I32]),
    ("align.i64", 0, &[Type::I64]),
    ("save", 1, &[Type::TOKEN]),
    ("suspend", 2, &[Type::I8]),
    ("await.suspend.void", 3, &[Type::VOID]),
    ("await.suspend.bool", 3, &[Type::I1]),
    ("await.suspend.handle", 3, &[Type::VOID]),
    ("is_in_ramp", 0, &[Type::I1]),
    // Before LLVM 22, it gives whether it is outside the ramp.
    ("end", 3, &[Type::VOID, Type::I1]),
];

/// A place where the coroutine may be left.
pub struct Suspension {
    /// The last instruction of its block but for a jump to `after`.
    pub call: Inst,
    pub after: Block,
    /// From here on another thread may resume or destroy the coroutine, so the frame must be up to date.
    pub save: Inst,
    pub is_final: bool,
}

#[derive(Default)]
pub struct Shape {
    /// Its result is the frame, and its last argument the frame's memory.
    pub begin: Inst,
    pub promise: Option<Inst>,
    pub suspensions: Vec<Suspension>,
    pub sizes: Vec<Inst>,
    pub alignments: Vec<Inst>,
    /// Where all but the ramp return.
    pub ends: Vec<Inst>,
    /// Where an exception leaves the coroutine.
    pub unwinding_ends: Vec<Inst>,
    /// Each with what it gives in the ramp.
    pub ramp_tests: Vec<(Inst, bool)>,
    /// The calls that resume the coroutine which an `await_suspend` has returned.
    pub transfers: Vec<Inst>,
    /// What has no meaning once the coroutine is split, users first.
    tokens: Vec<Inst>,
}

fn intrinsic_name<'a>(module: &'a Module, function: &Function, inst: Inst) -> Option<&'a [u8]> {
    module.global_name(function.direct_callee(inst)?).strip_prefix(b"llvm.coro.")
}

impl Shape {
    /// `None` if the function never starts a coroutine.
    pub fn of(module: &Module, function: &mut Function) -> Result<Option<Self>> {
        promote_temporaries(module, function);
        function.compact(module);
        let mut calls = Vec::new();
        for inst in function.all_insts() {
            let Some(name) = intrinsic_name(module, function, inst) else { continue };
            let Some(&(name, count, results)) = KNOWN.iter().find(|known| known.0.as_bytes() == name) else { continue };
            let may_unwind = name.starts_with("await") && function.opcode(inst) == Opcode::Invoke;
            let is_right = function.call_args(module, inst).len() == count && results.contains(&function.ty(inst));
            if !is_right || function.opcode(inst) != Opcode::Call && !may_unwind {
                return Err(Diagnostic::invalid(format!("this call of `llvm.coro.{name}` has the wrong form")));
            }
            calls.push((inst, name));
        }
        let begins: Vec<_> = calls.iter().filter(|call| call.1 == "begin").map(|call| call.0).collect();
        let begin = match begins[..] {
            [] if calls.is_empty() => return Ok(None),
            [begin] => begin,
            _ => return Err(Diagnostic::invalid("a coroutine must reach exactly one `llvm.coro.begin`")),
        };
        if function.operand(begin, 1).as_inst().is_none_or(|id| intrinsic_name(module, function, id) != Some(b"id")) {
            return Err(Diagnostic::unsupported("a coroutine of another kind than `llvm.coro.id` starts"));
        }
        let flow = Flow::new(function);
        let needs_frame = |name: &str| matches!(name, "frame" | "save" | "suspend");
        if let Some((_, name)) =
            calls.iter().find(|call| needs_frame(call.1) && !flow.is_available(function, begin.into(), call.0))
        {
            return Err(Diagnostic::invalid(format!("`llvm.coro.{name}` must come after `llvm.coro.begin`")));
        }
        let mut shape = Self { begin, ..Self::default() };
        calls.into_iter().for_each(|(call, name)| shape.add(module, function, call, name));
        shape.tokens.reverse();
        Ok(Some(shape))
    }

    fn add(&mut self, module: &Module, function: &mut Function, call: Inst, name: &str) {
        let args: Operands = function.call_args(module, call).collect();
        match name {
            "id" => {
                self.promise = function.defined_by(args[1], Opcode::Alloca);
                function.set_operand(call, 2, module.zero(Type::PTR));
                self.tokens.push(call);
            }
            "alloc" => function.replace(call, module.int(Type::I1, 1)),
            "frame" => function.replace(call, self.begin.into()),
            "free" => function.replace(call, args[1]),
            "size.i32" | "size.i64" => self.sizes.push(call),
            "align.i32" | "align.i64" => self.alignments.push(call),
            "save" => self.tokens.push(call),
            "suspend" => {
                let (block, next) =
                    (function.block_of(call), function.next_inst(call).expect("a call is no terminator"));
                let after = function.split_block(next);
                Builder::at(module, function, Position::End(block)).br(after);
                let save = args[0].as_inst().filter(|&save| intrinsic_name(module, function, save) == Some(b"save"));
                self.suspensions.push(Suspension {
                    call,
                    after,
                    save: save.unwrap_or(call),
                    is_final: !module.is_zero(args[1]),
                });
            }
            "is_in_ramp" => self.ramp_tests.push((call, true)),
            "end" => {
                self.ramp_tests.push((call, false));
                if module.is_zero(args[1]) { &mut self.ends } else { &mut self.unwinding_ends }.push(call);
            }
            "begin" => {}
            _ => self.call_awaiter(module, function, call, name == "await.suspend.handle"),
        }
    }

    /// `llvm.coro.await.suspend.*(awaiter, handle, wrapper)` stands for `wrapper(awaiter, handle)`.
    fn call_awaiter(&mut self, module: &Module, function: &mut Function, call: Inst, gives_handle: bool) {
        let (op, [_, awaiter, handle, wrapper]) = (function.op(call), function.operand_array(call));
        let result = if gives_handle { Type::PTR } else { op.ty };
        let params = [awaiter, handle].map(|arg| function.type_of(module, arg));
        let info = CallInfo {
            function_type: module.make_function_type(result, &params, false),
            call_conv: CallConv::C,
            attrs: function.call_attrs(module, call),
            bundles: Box::default(),
        };
        let successors = function.operands(call).filter(|operand| operand.as_block().is_some());
        let operands: Operands = [wrapper, awaiter, handle].into_iter().chain(successors).collect();
        function.rewrite(call, op.with_type(result).with_extra(module.make_call_info(info).0), &operands);
        if gives_handle {
            let (position, loc) = (after_definition(function, call), function.loc(call));
            let mut builder = Builder { loc, ..Builder::at(module, function, position) };
            self.transfers.push(call_through(&mut builder, call.into(), RESUME_WORD));
        }
    }

    /// Gives each test its answer, and takes the branches that depend on one.
    pub fn answer_ramp_tests(&self, module: &Module, function: &mut Function, is_ramp: bool) {
        for &(test, in_ramp) in self.ramp_tests.iter().filter(|test| function.has_inst(test.0)).collect::<Vec<_>>() {
            let (block, answer) = (function.block_of(test), module.int(Type::I1, (in_ramp == is_ramp).into()));
            function.replace(test, answer);
            let branch = function.terminator(block);
            if function.opcode(branch) == Opcode::CondBr
                && let Some(target) =
                    crate::edit::decided_successor(module, function, branch, function.operand(branch, 0))
            {
                crate::edit::jump_only_to(module, function, block, target);
            }
        }
    }

    pub fn delete_tokens(&self, module: &Module, function: &mut Function) {
        for &token in self.tokens.iter().filter(|&&token| function.has_inst(token)).collect::<Vec<_>>() {
            function.replace(token, module.zero(Type::TOKEN));
        }
    }

    pub fn finish_ramp(&self, module: &Module, ramp: &mut Function) {
        self.suspensions.iter().for_each(|suspension| ramp.replace(suspension.call, module.int(Type::I8, SUSPENDED)));
        self.answer_ramp_tests(module, ramp, true);
        ramp.replace(self.begin, ramp.operand(self.begin, 2));
        self.delete_tokens(module, ramp);
    }
}

/// The first place where a result can be used.
pub fn after_definition(function: &mut Function, inst: Inst) -> Position {
    let block = function.block_of(inst);
    match function.opcode(inst) {
        Opcode::Invoke => {
            let edge = function.split_edge(block, invoke_targets(function, inst)[0]);
            function.body_start(edge)
        }
        Opcode::Phi => function.body_start(block),
        _ => function.after(inst),
    }
}

/// A front end's own slots, such as that of an exception in flight, may be read after the frame is freed. As SSA
/// values they are saved only where they need to be. Unoptimized variables stay in memory for the debugger.
fn promote_temporaries(module: &Module, function: &mut Function) {
    let mut guards = Vec::new();
    if function.attrs(module, AttrPlace::Function).has(Attr::OptNone) {
        for marker in function.all_insts().filter(|&inst| is_lifetime_marker(function, inst)).collect::<Vec<_>>() {
            let slot = function.operand(marker, 0);
            guards.push(function.add(Position::Before(marker), Op::new(Opcode::PtrToInt, Type::I64), &[slot]));
        }
    }
    promote_slots(module, function);
    guards.retain(|&guard| function.has_inst(guard));
    guards.into_iter().for_each(|guard| function.delete(guard));
}
