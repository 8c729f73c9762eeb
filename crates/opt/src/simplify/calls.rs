//! Calls: what their attributes imply, and the C library's functions on constant arguments.

use super::Rewriter;
use crate::{bytes, edit};
use terrace_analysis::constant_memory;
use terrace_ir::*;

impl Rewriter<'_> {
    pub(super) fn visit_call(&mut self, call: Inst) -> Option<Value> {
        let (module, op) = (self.module, self.function.op(call));
        self.resolve_callee(call);
        if self.may_hold_fences && crate::fences::is_fence(module, self.function, call) {
            self.numbers = Default::default();
        }
        if let Some(memory) = &mut self.memory {
            memory.ssa.update(module, self.function, call);
        }
        let CallTraits { effects, never_returns, .. } = self.function.call_traits(module, call);
        if op.opcode == Opcode::Invoke {
            if effects.contains(Effects::UNWIND) {
                return None;
            }
            edit::invoke_to_call(module, self.function, call);
            self.changed = true;
        }
        if op.tail_kind() == TailKind::MustTail {
            return None;
        }
        let next = self.function.next_inst(call)?;
        if never_returns && self.function.opcode(next) != Opcode::Unreachable {
            edit::cut_off(module, self.function, next);
            self.changed = true;
        }
        if !effects.contains(Effects::DIVERGE)
            && let Some(result) = self.fold_library_call(call)
        {
            return Some(result);
        }
        let is_repeatable = !effects.intersects(Effects::WRITE) && !op.ty.is_void() && op.ty != Type::TOKEN;
        if !is_repeatable
            || [(AttrPlace::Function, Attr::Convergent), (AttrPlace::Result, Attr::NoAlias)]
                .iter()
                .any(|&(place, attr)| self.function.call_has_attr(module, call, place, attr))
        {
            return None;
        }
        // A callee that reads memory which the program cannot see may get another answer after any call.
        let reads_hidden = terrace_analysis::MemoryEffects::of_call(module, self.function, call).0
            & terrace_analysis::MemoryEffects::INACCESSIBLE
            != 0;
        let version = if effects.contains(Effects::READ) {
            Some(self.version_before(call).filter(|_| !reads_hidden)?)
        } else {
            None
        };
        self.number(call, version)
    }

    /// Looks through an alias, and tells the inliner of a call whose callee has just become known.
    fn resolve_callee(&mut self, call: Inst) {
        let Some(callee) = self.function.direct_callee(call) else { return };
        let global = self.module.global(callee);
        if let GlobalKind::Alias(target) = global.kind
            && self.module.is_exact(global)
            && target
                .as_global()
                .map(|id| self.module.global(id))
                .is_some_and(|target| self.module.is_exact(target) && target.as_function().is_some())
        {
            self.function.set_operand(call, 0, target);
        } else if self.function.raw_operands(call)[0].is_constant() {
            return;
        } else {
            self.function.set_operand(call, 0, callee.into());
        }
        self.changed = true;
        self.now_direct.push(call);
    }

    /// The first `length` bytes at a constant pointer.
    fn constant_bytes(&self, pointer: Value, length: u64) -> Option<Vec<u8>> {
        let (stored, offset) = constant_memory(self.module, pointer).filter(|_| length <= 4096)?;
        let mut bytes = vec![0; length as usize];
        fold::read_bytes(self.module, stored, offset, &mut bytes).map(|()| bytes)
    }

    /// The bytes of a constant C string, without its end.
    fn constant_string(&self, pointer: Value) -> Option<Vec<u8>> {
        let (stored, offset) = constant_memory(self.module, pointer)?;
        let mut bytes = self.constant_bytes(
            pointer,
            self.module.store_size(self.module.type_of(stored)).checked_sub(offset)?.min(4096),
        )?;
        bytes.truncate(bytes.iter().position(|&byte| byte == 0)?);
        Some(bytes)
    }

    fn fold_library_call(&mut self, call: Inst) -> Option<Value> {
        let (module, ty) = (self.module, self.function.ty(call));
        let callee = self.function.direct_callee(call).filter(|&id| module.global(id).is_declaration())?;
        let [at_site, declared] = self.function.call_attr_sets(module, call, AttrPlace::Function);
        // The driver describes a declaration only if it has the library's meaning and parameters.
        if !declared.has(Attr::WillReturn) || at_site.has(Attr::NoBuiltin) || declared.has(Attr::NoBuiltin) {
            return None;
        }
        let arguments: Operands = self.function.call_args(module, call).collect();
        let ordering = |first: &[u8], second: &[u8]| module.int(ty, first.cmp(second) as i64);
        match (module.global_name(callee), &arguments[..]) {
            (b"strlen", &[text]) if ty.is_int() => Some(module.int(ty, self.constant_string(text)?.len() as i64)),
            (b"strcmp", &[first, second]) if ty.is_int() => {
                Some(ordering(&self.constant_string(first)?, &self.constant_string(second)?))
            }
            (b"memcmp" | b"bcmp", &[first, second, length]) if ty == Type::I32 => {
                let length = module.as_u64(length)?;
                match self.constant_bytes(first, length).zip(self.constant_bytes(second, length)) {
                    _ if length == 0 || first == second => Some(module.zero(ty)),
                    Some((first, second)) => Some(ordering(&first, &second)),
                    None => self.compare_in_registers(call, [first, second], length),
                }
            }
            (b"strchr", &[text, wanted]) if ty == Type::PTR => {
                let (bytes, wanted) = (self.constant_string(text)?, module.as_u64(wanted)? as u8);
                let found = bytes.iter().chain(&[0]).position(|&byte| byte == wanted);
                Some(found.map_or(module.zero(ty), |offset| self.builder().offset(text, offset as u64)))
            }
            (b"strcpy", &[target, text]) if ty == Type::PTR => {
                let length = module.int(Type::I64, self.constant_string(text)?.len() as i64 + 1);
                self.become_transfer(call, Intrinsic::Memcpy, [target, text, length])
            }
            (b"memcpy", &[target, source, length]) if ty == Type::PTR => {
                self.become_transfer(call, Intrinsic::Memcpy, [target, source, length])
            }
            (b"memmove", &[target, source, length]) if ty == Type::PTR => {
                self.become_transfer(call, Intrinsic::Memmove, [target, source, length])
            }
            (b"free", &[pointer]) if ty.is_void() && module.is_zero(pointer) => Some(Value::NONE),
            (b"pow" | b"powf", &[base, exponent]) if self.ty(base) == ty && self.ty(exponent) == ty => {
                let two = fold::instruction(module, Op::new(Opcode::SIToFP, ty), &[module.int(Type::I32, 2)]);
                (Some(exponent) == two).then(|| self.builder().binary(Opcode::FMul, base, base))
            }
            _ => None,
        }
    }

    /// The call keeps its id, and so its place in memory SSA, which is why this needs its result to be unused.
    fn become_transfer(&mut self, call: Inst, intrinsic: Intrinsic, arguments: [Value; 3]) -> Option<Value> {
        (self.function.use_count(call) == 0 && self.ty(arguments[2]).is_int()).then(|| {
            self.change(
                call,
                Op::new_intrinsic(intrinsic, Type::VOID),
                &[arguments[0], arguments[1], arguments[2], Value::FALSE],
            );
            call.into()
        })
    }

    /// A `memcmp` of one word. If its only use asks whether it is zero, the order of the bytes does not matter.
    fn compare_in_registers(&mut self, call: Inst, pointers: [Value; 2], length: u64) -> Option<Value> {
        let ty = Type::int(8 * length.clamp(1, 8) as u32);
        if !matches!(length, 1 | 2 | 4 | 8) || !bytes::is_divisible(self.module, ty) {
            return None;
        }
        let user = self.function.next_inst(call).filter(|_| self.function.use_count(call) == 1);
        let only_tests_zero = user.is_some_and(|user| {
            let op = self.function.op(user);
            op.opcode == Opcode::ICmp
                && op.int_predicate().is_equality()
                && self.function.operand_array(user) == [call.into(), self.module.zero(Type::I32)]
        });
        let mut words = pointers.map(|pointer| self.add_load(ty, pointer, Align::ONE));
        let mut builder = self.builder();
        if only_tests_zero {
            let differ = builder.icmp(IntPredicate::Ne, words[0], words[1]);
            return Some(builder.cast(Opcode::ZExt, differ, Type::I32));
        }
        if length > 1 {
            words = words.map(|word| builder.intrinsic(Intrinsic::Bswap, ty, &[word]));
        }
        Some(builder.intrinsic(Intrinsic::UCmp, Type::I32, &words))
    }
}
