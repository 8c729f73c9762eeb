//! The generic intrinsics that have no number in the IR, and come as calls. Each becomes plain instructions.

mod fixed_point;
mod lanes;
mod predicated;
mod strict;

use super::*;

/// Whether this part of a name stands for a type, as `i32`, `p0` and `nxv4f32` do.
fn is_type_suffix(part: &str) -> bool {
    let element = part
        .trim_start_matches("nx")
        .strip_prefix('v')
        .map_or(part, |rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    let kind = element.trim_end_matches(|c: char| c.is_ascii_digit());
    kind.len() < element.len() && matches!(kind, "i" | "f" | "bf" | "ppcf" | "p")
}

/// The instruction or numbered intrinsic with this keyword, and how many operands it takes.
fn plain_operation(keyword: &str, ty: Type) -> Option<(Op, usize)> {
    let is_plain = |opcode: &&Opcode| opcode.is_binary() || opcode.is_cast() || **opcode == Opcode::FNeg;
    if let Some(&opcode) = Opcode::ALL.iter().filter(is_plain).find(|opcode| opcode.keyword() == keyword) {
        return Some((Op::new(opcode, ty), 1 + usize::from(opcode.is_binary())));
    }
    let intrinsic =
        Intrinsic::ALL.iter().find(|each| each.keyword() == keyword && each.kind() == IntrinsicKind::Pure)?;
    Some((Op::new_intrinsic(*intrinsic, ty), intrinsic.arity()))
}

/// A type with `vscale` taken as 1.
fn fixed(module: &Module, ty: Type) -> Type {
    match ty {
        _ if ty.is_scalable() => Type::vector(ty.scalar(), ty.lanes()),
        _ if ty.is_struct() => module
            .make_tuple(&module.struct_type(ty).fields.iter().map(|&field| fixed(module, field)).collect::<Vec<_>>()),
        _ => ty,
    }
}

impl Legalizer<'_> {
    /// `None` if the name is not known here, or the arguments are not those that it takes.
    pub(super) fn expand_named_intrinsic(&mut self, call: Inst, op: Op, name: &[u8]) -> Option<Action> {
        let name = str::from_utf8(name)
            .ok()
            .filter(|name| op.opcode == Opcode::Call && !name.starts_with("x86.") && !name.starts_with("aarch64."))?;
        let stem = name.split('.').take_while(|part| !is_type_suffix(part)).collect::<Vec<_>>().join(".");
        let (stem, ty) = (stem.strip_prefix("experimental.").unwrap_or(&stem), fixed(self.module, op.ty));
        let args: Operands = self.b.function.call_args(self.module, call).collect();
        let args: Operands =
            args.into_iter().map(|arg| self.with_same_lanes(arg, fixed(self.module, self.b.type_of(arg)))).collect();
        let result = match stem.split_once('.').unwrap_or((stem, "")) {
            ("vp", rest) => self.expand_predicated(rest, ty, op.flags, &args),
            ("constrained", rest) => self.expand_constrained(rest, ty, &args),
            ("vector", rest) => self.expand_lane_intrinsic(rest, ty, &args),
            (operation, "fix" | "fix.sat") => self.expand_fixed_point(operation, stem.ends_with("sat"), &args),
            (operation, "element.unordered.atomic") => self.expand_atomic_block(operation, &args),
            _ => self.expand_other(stem, ty, &args),
        }?;
        Some(if ty.is_void() { Action::Delete } else { Action::Replace(self.with_same_lanes(result, op.ty)) })
    }

    /// Converts between a scalable type and its fixed twin.
    fn with_same_lanes(&mut self, value: Value, ty: Type) -> Value {
        if self.b.type_of(value) == ty {
            return value;
        }
        if ty.is_vector() {
            let lanes: Operands = (0..ty.lanes()).map(|lane| self.lane(value, lane)).collect();
            return self.build_vector(ty, &lanes);
        }
        let module = self.module;
        let field = |(&field, index): (&Type, u32)| {
            let part = self.b.extract_value(value, index);
            self.with_same_lanes(part, field)
        };
        let fields: Operands = module.struct_type(ty).fields.iter().zip(0..).map(field).collect();
        self.pack(ty, &fields)
    }

    /// The text of an argument such as `metadata !"oeq"`.
    fn text_of(&self, arg: Value) -> Option<&str> {
        str::from_utf8(self.module.md_string(arg.as_metadata()?)?).ok()
    }

    fn comparison(&self, ty: Type, left: Value, predicate: Value) -> Option<Op> {
        let keyword = self.text_of(predicate)?;
        Some(match self.b.type_of(left).scalar().is_float() {
            true => Op::new(Opcode::FCmp, ty)
                .with_aux(*FloatPredicate::ALL.iter().find(|each| each.keyword() == keyword)? as u8),
            false => Op::new(Opcode::ICmp, ty)
                .with_aux(*IntPredicate::ALL.iter().find(|each| each.keyword() == keyword)? as u8),
        })
    }

    /// One without a result gives any value, as do the other expansions here.
    fn expand_other(&mut self, stem: &str, ty: Type, args: &[Value]) -> Option<Value> {
        Some(match (stem, args) {
            ("pseudoprobe" | "var.annotation" | "codeview.annotation" | "fake.use" | "pcmarker", _) => Value::TRUE,
            ("allow.runtime.check" | "allow.ubsan.check" | "widenable.condition", _) => Value::TRUE,
            ("annotation" | "ptr.annotation" | "ssa.copy" | "preserve.static.offset", &[value, ..]) => value,
            ("readsteadycounter", []) => self.module.zero(ty),
            ("load.relative", &[table, offset]) => self.load_relative(table, offset),
            ("convert.to.fp16", &[value]) => {
                let half = self.b.cast(Opcode::FPTrunc, value, Type::HALF);
                self.b.bitcast(half, ty)
            }
            ("convert.from.fp16", &[bits]) => {
                let half = self.b.bitcast(bits, Type::HALF);
                self.b.cast(Opcode::FPExt, half, ty)
            }
            ("stepvector", []) => self.steps(ty),
            ("get.active.lane.mask", &[base, count]) => {
                let left = self.b.intrinsic(Intrinsic::USubSat, self.b.type_of(base), &[count, base]);
                self.first_lanes(ty.lanes(), left)
            }
            ("get.vector.length", &[count, factor, _]) => {
                let [count, factor] = [count, factor].map(|value| self.b.resize(Opcode::ZExt, value, Type::I64));
                let length = self.b.intrinsic(Intrinsic::UMin, Type::I64, &[count, factor]);
                self.b.cast(Opcode::Trunc, length, ty)
            }
            ("cttz.elts", &[vector, _]) => {
                let is_set = self.b.icmp_int(IntPredicate::Ne, vector, 0);
                self.first_set_lane(is_set, ty)
            }
            ("clmul", &[left, right]) => (0..i64::from(ty.width())).fold(self.int(ty, 0), |product, bit| {
                let (shifted, rest) =
                    (self.b.binary_int(Opcode::Shl, left, bit), self.b.binary_int(Opcode::LShr, right, bit));
                let is_set = self.b.cast(Opcode::Trunc, rest, ty.with_scalar(Type::I1));
                let term = self.b.select(is_set, shifted, self.int(ty, 0));
                self.b.xor(product, term)
            }),
            ("memset.pattern", &[target, pattern, count, _]) => {
                let ty = self.b.type_of(pattern);
                let (count, step) = (
                    self.b.resize(Opcode::ZExt, count, Type::I64),
                    self.int(Type::I64, self.module.alloc_size(ty) as i64),
                );
                self.for_each_element(ty, count, [target], step, |b, [to]| _ = b.store(pattern, to, Align::ONE))
            }
            _ => return None,
        })
    }

    /// `memcpy`, `memmove` and `memset` that access each element whole. No common library has these, so they are loops.
    fn expand_atomic_block(&mut self, operation: &str, args: &[Value]) -> Option<Value> {
        let &[target, source, length, size] = args else { return None };
        let size = self.module.as_u64(size).filter(|size| size.is_power_of_two() && *size <= 64)?;
        let (ty, length) = (Type::int(8 * size as u32), self.b.resize(Opcode::ZExt, length, Type::I64));
        let (count, forward) =
            (self.b.binary_int(Opcode::LShr, length, size.ilog2().into()), self.int(Type::I64, size as i64));
        let access = |opcode, ty| {
            Op::new(opcode, ty).with_aux(Align::of(size).0).with_extra(Atomicity::new(Ordering::Unordered).pack())
        };
        let store = |b: &mut Builder, value, to| _ = b.emit(access(Opcode::Store, Type::VOID), &[value, to]);
        if operation == "memset" {
            let bytes = self.b.splat(Type::vector(Type::I8, size as u32), source);
            let element = self.b.bitcast(bytes, ty);
            return Some(self.for_each_element(ty, count, [target], forward, |b, [to]| store(b, element, to)));
        }
        let is_backward =
            if operation == "memmove" { self.b.icmp(IntPredicate::Ugt, target, source) } else { Value::FALSE };
        let (last, backward) = (self.b.sub(length, forward), self.b.neg(forward));
        let (start, step) =
            (self.b.select(is_backward, last, self.int(Type::I64, 0)), self.b.select(is_backward, backward, forward));
        let pointers = [target, source].map(|pointer| self.b.ptr_add(Flags::empty(), pointer, start));
        Some(self.for_each_element(ty, count, pointers, step, |b, [to, from]| {
            let element = b.emit(access(Opcode::Load, ty), &[from]);
            store(b, element.into(), to);
        }))
    }

    /// A loop over `count` elements. With none, its one round works on a stack slot.
    fn for_each_element<const N: usize>(
        &mut self,
        ty: Type,
        count: Value,
        starts: [Value; N],
        step: Value,
        body: impl FnOnce(&mut Builder, [Value; N]),
    ) -> Value {
        let (spare, is_empty) = (self.b.stack_slot(ty, Align(4)), self.b.icmp_int(IntPredicate::Eq, count, 0));
        let starts = starts.map(|start| self.b.select(is_empty, spare, start));
        let [done] = self.build_loop([self.int(Type::I64, 0)], |b, [index]| {
            let offset = b.mul(index, step);
            let pointers = starts.map(|start| b.ptr_add(Flags::empty(), start, offset));
            body(b, pointers);
            let next = b.binary_int(Opcode::Add, index, 1);
            ([next], b.icmp(IntPredicate::Ult, next, count))
        });
        done
    }
}
