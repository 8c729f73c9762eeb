//! Arithmetic and conversions of scalars.

use super::{Clean, Held, Selector, unsupported};
use crate::features::Features;
use crate::graph::Node;
use crate::recipes;
use crate::types::Kind;
use terrace_ir::{Inst, Intrinsic, Op, Opcode, Type, Value, low_mask};
use terrace_support::Result;
use wasm_encoder::Instruction::*;

impl Selector<'_> {
    fn bits(&self, ty: Type) -> u32 {
        if ty.is_ptr() { 32 } else { ty.width() }
    }

    /// What is known of the upper bits of [`value`](Self::value).
    pub(super) fn cleanliness(&self, value: Value) -> Clean {
        match value.as_inst().map(|inst| self.values[inst]) {
            _ if self.bits(self.type_of(value)) >= 32 => Clean::all(),
            _ if self.type_of(value) == Type::I1 => Clean::ZEROS,
            Some(Held::Node(_, clean)) => clean,
            None if let Some(number) = value.as_small_int() => {
                if number < 0 {
                    Clean::SIGNS
                } else {
                    Clean::all()
                }
            }
            _ => Clean::empty(),
        }
    }

    /// A scalar with upper bits that are as `wanted`.
    #[inline]
    pub(super) fn extended(&mut self, value: Value, wanted: Clean) -> Node {
        if wanted.is_empty() || self.cleanliness(value).contains(wanted) {
            return self.value(value);
        }
        let (width, is_signed) = (self.type_of(value).width(), wanted == Clean::SIGNS);
        let Some(inst) = value.as_inst() else {
            let bits = self.module.as_bits(value).unwrap_or(0) as u64;
            return self.int(if is_signed { terrace_ir::sign_extend(bits, width) as i32 } else { bits as i32 });
        };
        if let Some(node) =
            self.extensions.get(&(inst, wanted)).copied().or_else(|| self.extend_load(value, Kind::I32, is_signed))
        {
            return node;
        }
        let node = self.value(value);
        if !is_signed && self.drops_only_zeros(inst) {
            return node;
        }
        let unused = 32 - width as i32;
        let node = match width {
            _ if !is_signed => self.pure(Kind::I32, &[node], &[I32Const(low_mask(width) as i32), I32And]),
            1 => {
                let zero = self.int(0);
                self.pure(Kind::I32, &[zero, node], &[I32Sub])
            }
            _ if self.setup.lowering.features.contains(Features::SIGN_EXTENSION) => {
                self.pure(Kind::I32, &[node], &[if width == 8 { I32Extend8S } else { I32Extend16S }])
            }
            _ => self.pure(Kind::I32, &[node], &[I32Const(unused), I32Shl, I32Const(unused), I32ShrS]),
        };
        self.extensions.insert((inst, wanted), node);
        node
    }

    /// Whether this is a `trunc` of a value that fits, whatever of the value is poison.
    fn drops_only_zeros(&self, inst: Inst) -> bool {
        let function = self.function;
        let source =
            (function.opcode(inst) == Opcode::Trunc).then(|| function.operand(inst, 0)).and_then(Value::as_inst);
        source.filter(|&source| function.ty(source).width() >= 32 && function.opcode(source).is_binary()).is_some_and(
            |source| {
                let (right, kept) = (self.module.as_u64(function.operand(source, 1)), function.ty(inst).width());
                right.is_some_and(|right| match function.opcode(source) {
                    Opcode::And => right >> kept == 0,
                    Opcode::LShr => (u64::from(function.ty(source).width() - kept)..function.ty(source).width().into())
                        .contains(&right),
                    _ => false,
                })
            },
        )
    }

    /// Makes an `i1` 0 or 1.
    pub(super) fn held(&mut self, node: Node, ty: Type, clean: Clean) -> Held {
        match ty == Type::I1 && !clean.contains(Clean::ZEROS) {
            true => Held::Node(self.pure(Kind::I32, &[node], &[I32Const(1), I32And]), Clean::ZEROS),
            false => Held::Node(node, clean),
        }
    }

    /// Every value here is some fixed bits, and what is known of upper bits holds even for poison.
    pub(super) fn freeze(&mut self, inst: Inst, ty: Type) -> Held {
        let value = self.function.operand(inst, 0);
        let (node, clean) = (self.value(value), if ty.is_int() { self.cleanliness(value) } else { Clean::empty() });
        Held::Node(node, clean)
    }

    pub(super) fn reinterpret(&mut self, value: Value, ty: Type) -> Node {
        let (node, from, to) = (self.value(value), self.kind(self.type_of(value)), self.kind(ty));
        let instruction = match to {
            _ if from == to => return node,
            Kind::I32 => I32ReinterpretF32,
            Kind::I64 => I64ReinterpretF64,
            Kind::F32 => F32ReinterpretI32,
            _ => F64ReinterpretI64,
        };
        self.pure(to, &[node], &[instruction])
    }

    pub(super) fn arithmetic(&mut self, inst: Inst, op: Op) -> Result<Held> {
        use Opcode::*;
        let (kind, none) = (self.kind(op.ty), Clean::empty());
        let (row, wanted) = match op.opcode {
            Add => ([I32Add, I64Add], none),
            Sub => ([I32Sub, I64Sub], none),
            Mul => ([I32Mul, I64Mul], none),
            And => ([I32And, I64And], none),
            Or => ([I32Or, I64Or], none),
            Xor => ([I32Xor, I64Xor], none),
            Shl => ([I32Shl, I64Shl], none),
            LShr => ([I32ShrU, I64ShrU], Clean::ZEROS),
            AShr => ([I32ShrS, I64ShrS], Clean::SIGNS),
            UDiv => ([I32DivU, I64DivU], Clean::ZEROS),
            URem => ([I32RemU, I64RemU], Clean::ZEROS),
            SDiv => ([I32DivS, I64DivS], Clean::SIGNS),
            SRem => ([I32RemS, I64RemS], Clean::SIGNS),
            FAdd => ([F32Add, F64Add], none),
            FSub => ([F32Sub, F64Sub], none),
            FMul => ([F32Mul, F64Mul], none),
            FDiv => ([F32Div, F64Div], none),
            _ => return self.convert(inst, op, kind),
        };
        let [left, right] = self.function.operand_array(inst);
        let (mut clean, mut right_wanted) = (wanted, wanted);
        if op.ty.width() < 32 {
            let (left_clean, right_clean) = (self.cleanliness(left), self.cleanliness(right));
            (clean, right_wanted) = match op.opcode {
                And if right.is_constant() => (Clean::ZEROS, Clean::ZEROS),
                And => (left_clean & right_clean | (left_clean | right_clean) & Clean::ZEROS, none),
                Or | Xor => (left_clean & right_clean, none),
                // A shift reads only the low bits of its amount.
                LShr | AShr => (wanted, none),
                _ => (wanted, wanted),
            };
        }
        let args = [self.extended(left, wanted), self.extended(right, right_wanted)];
        let node = self.pure(kind, &args, &row[usize::from(op.ty.width() == 64)..][..1]);
        Ok(self.held(node, op.ty, clean))
    }

    fn convert(&mut self, inst: Inst, op: Op, kind: Kind) -> Result<Held> {
        use Opcode::*;
        let Some(value) = self.function.operands(inst).next() else { return Err(unsupported(op)) };
        let source = self.type_of(value);
        let (from, is_signed) = (self.kind(source), matches!(op.opcode, SExt | SIToFP | FPToSI));
        let wanted = if is_signed { Clean::SIGNS } else { Clean::ZEROS };
        let (node, instruction) = match op.opcode {
            FNeg => (self.value(value), if kind == Kind::F32 { F32Neg } else { F64Neg }),
            FPExt => (self.value(value), F64PromoteF32),
            FPTrunc => (self.value(value), F32DemoteF64),
            SIToFP | UIToFP => {
                let row = match kind {
                    Kind::F32 => [F32ConvertI32U, F32ConvertI32S, F32ConvertI64U, F32ConvertI64S],
                    _ => [F64ConvertI32U, F64ConvertI32S, F64ConvertI64U, F64ConvertI64S],
                };
                (self.extended(value, wanted), row[2 * usize::from(from == Kind::I64) + usize::from(is_signed)].clone())
            }
            FPToSI | FPToUI => {
                let saturates = self.setup.lowering.features.contains(Features::SATURATING);
                let node =
                    if saturates { self.value(value) } else { self.zero_if_out_of_range(value, op.ty, is_signed) };
                (node, recipes::float_to_integer(source, op.ty, is_signed, saturates))
            }
            Trunc | ZExt | SExt | PtrToInt | PtrToAddr | IntToPtr | Low => {
                let widens = self.bits(op.ty) > self.bits(source);
                if widens
                    && kind == Kind::I64
                    && let Some(node) = self.extend_load(value, kind, is_signed)
                {
                    return Ok(Held::Node(node, Clean::all()));
                }
                let wanted = if widens && op.opcode != Low { wanted } else { Clean::empty() };
                let node = self.extended(value, wanted);
                match (from, kind) {
                    (Kind::I32, Kind::I64) => (node, if is_signed { I64ExtendI32S } else { I64ExtendI32U }),
                    (Kind::I64, Kind::I32) => (node, I32WrapI64),
                    _ if op.ty == Type::I1 && self.drops_only_zeros(inst) => return Ok(Held::Node(node, Clean::ZEROS)),
                    _ => return Ok(self.held(node, op.ty, if wanted == Clean::ZEROS { Clean::all() } else { wanted })),
                }
            }
            _ => return Err(unsupported(op)),
        };
        let node = self.pure(kind, &[node], &[instruction]);
        Ok(self.held(node, op.ty, Clean::empty()))
    }

    /// A conversion that overflows gives poison, and must not trap.
    fn zero_if_out_of_range(&mut self, value: Value, to: Type, is_signed: bool) -> Node {
        let (node, kind) = (self.value(value), self.kind(self.type_of(value)));
        let limit = 2f64.powi(to.width().max(32) as i32 - i32::from(is_signed));
        // Below the least integer, only what truncates to it is in range, so the lower side is a clamp.
        let least = if is_signed { -limit } else { 0.0 };
        let (test, clamp) = match kind {
            Kind::F32 => ([F32Const((limit as f32).into()), F32Lt], [F32Const((least as f32).into()), F32Max]),
            _ => ([F64Const(limit.into()), F64Lt], [F64Const(least.into()), F64Max]),
        };
        let args = [self.pure(kind, &[node], &clamp), self.number(kind, 0), self.pure(Kind::I32, &[node], &test)];
        self.pure(kind, &args, &[wasm_encoder::Instruction::Select])
    }

    pub(super) fn count_bits(&mut self, intrinsic: Intrinsic, value: Value) -> Held {
        let ty = self.type_of(value);
        let (width, kind) = (ty.width() as i32, self.kind(ty));
        let code: &[_] = match intrinsic {
            Intrinsic::Ctpop if width == 64 => &[I64Popcnt],
            Intrinsic::Ctpop => &[I32Popcnt],
            Intrinsic::Ctlz if width == 64 => &[I64Clz],
            Intrinsic::Ctlz if width == 32 => &[I32Clz],
            Intrinsic::Ctlz => &[I32Clz, I32Const(32 - width), I32Sub],
            _ if width == 64 => &[I64Ctz],
            _ if width == 32 => &[I32Ctz],
            _ => &[I32Const(1 << width), I32Or, I32Ctz],
        };
        let node = self.extended(value, Clean::ZEROS);
        Held::Node(self.pure(kind, &[node], code), Clean::ZEROS)
    }
}
