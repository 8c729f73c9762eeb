//! Arithmetic on legal vectors. What is left to the shared expansions goes by halves, and then by lanes.

use super::Lowering;
use super::floats::is_sse;
use super::masks::has_one_user;
use crate::features::Features;
use crate::sse::{self, Form, Sse, binary, commutative, made_by, retype, unary};
use terrace_codegen::Low;
use terrace_codegen::legalize::{Action, Legalizer};
use terrace_ir::*;
use terrace_x86_asm::Mnemonic as M;

/// The vector of the same size as `ty` whose lanes are integers of `bits` bits.
pub(super) fn with_lane_bits(module: &Module, ty: Type, bits: u32) -> Type {
    Type::vector(Type::int(bits), module.size_in_bits(ty) as u32 / bits)
}

/// Which of four instructions serves lanes of 8, 16, 32 or 64 bits.
pub(super) fn lane_index(bits: u32) -> usize {
    bits.ilog2() as usize - 3
}

/// A constant with a number for each lane.
pub(super) fn numbers(module: &Module, ty: Type, number: impl Fn(u32) -> i64) -> Value {
    module.aggregate(ty, &(0..ty.lanes()).map(|lane| module.int(ty.scalar(), number(lane))).collect::<Vec<_>>())
}

/// What `value` is the bitwise inverse of.
pub(super) fn inverse_of(b: &Builder, value: Value) -> Option<Value> {
    let (mnemonic, operands) = made_by(b, value)?;
    (mnemonic == M::PXOR && b.module.is_all_ones(operands[1])).then(|| operands[0])
}

impl Lowering {
    /// Whether one instruction can do integer or float arithmetic on the whole of `ty`.
    pub(super) fn is_whole(&self, module: &Module, ty: Type) -> bool {
        match module.size_in_bits(ty) {
            ..=128 => true,
            256 => self.has(Features::AVX2) || is_sse(ty),
            _ => self.has_evex(module, ty),
        }
    }

    /// Whether the instructions that AVX-512 adds exist for the size of `ty` and of its lanes.
    pub(super) fn has_evex(&self, module: &Module, ty: Type) -> bool {
        self.has(if module.size_in_bits(ty) == 512 { Features::AVX512F } else { Features::AVX512VL })
            && (module.scalar_bits(ty) >= 32 || self.has(Features::AVX512BW))
    }

    pub(super) fn lower_vector(&self, cx: &mut Legalizer, inst: Inst, op: Op, source: Type) -> Action {
        let (args, module) = (cx.operand_list(inst), cx.module);
        let lowered = match (op.opcode, Low::of(op)) {
            (Opcode::ShuffleVector, _) => self.lower_shuffle(cx, op.ty, &args),
            (Opcode::ExtractElement, _) => self.extract_lane(cx, args[0], args[1]),
            (Opcode::InsertElement, _) => self.insert_lane(cx, args[0], args[1], args[2]),
            (opcode, _) if opcode.is_cast() => self.convert(cx, op, args[0]),
            (_, Some(Low::Convert)) => {
                self.convert(cx, Op::new(Opcode::ALL[op.extra as usize], op.ty).with_flags(op.flags), args[0])
            }
            (_, Some(Low::Narrow)) => Some(self.narrow(cx, op, [args[0], args[1]])),
            (_, Some(Low::SpreadBits)) => self.spread_integer(&mut cx.b, args[0], op.ty),
            (Opcode::And | Opcode::Or | Opcode::Xor, _) => Some(self.bitwise(&mut cx.b, op.opcode, [args[0], args[1]])),
            (_, Some(Low::Blend)) => self.blend(&mut cx.b, args[0], args[1], args[2]),
            (_, Some(Low::SignBits)) => self.sign_bits(cx, args[0]),
            _ if !self.is_whole(module, source) || source.scalar().is_float() && !is_sse(source) => None,
            (_, Some(Low::Compare)) => Some(self.compare_lanes(&mut cx.b, op, args[0], args[1])),
            (_, Some(Low::MulHigh)) => Some(self.multiply_high(&mut cx.b, op.extra == 1, args[0], args[1])),
            (Opcode::FNeg | Opcode::Intrinsic, _) if is_sse(source) => self.lower_sse(cx, inst, op),
            (opcode, _) if is_sse(source) => {
                sse::arithmetic(opcode, source).map(|each| each.build(&mut cx.b, op.ty, &args))
            }
            (Opcode::Intrinsic, _) if op.ty == source && source.scalar().is_int() => {
                self.integer_intrinsic(&mut cx.b, Intrinsic::ALL[op.aux as usize], &args)
            }
            (Opcode::Add, _) => Some(
                commutative([M::PADDB, M::PADDW, M::PADDD, M::PADDQ][lane_index(op.ty.width())])
                    .build(&mut cx.b, op.ty, &args),
            ),
            (Opcode::Sub, _) => Some(
                binary([M::PSUBB, M::PSUBW, M::PSUBD, M::PSUBQ][lane_index(op.ty.width())])
                    .build(&mut cx.b, op.ty, &args),
            ),
            (Opcode::Mul, _) => Some(self.multiply(&mut cx.b, args[0], args[1])),
            (Opcode::Shl | Opcode::LShr | Opcode::AShr, _) => Some(self.shift(&mut cx.b, op.opcode, args[0], args[1])),
            _ => None,
        };
        match lowered {
            Some(value) => Action::Replace(value),
            None if op.opcode == Opcode::Intrinsic && op.ty == source && !self.is_whole(module, source) => {
                Action::Replace(cx.split_in_halves(inst, op))
            }
            None => Action::Expand,
        }
    }

    /// The first AVX has only the float forms at 256 bits.
    pub(super) fn bitwise(&self, b: &mut Builder, opcode: Opcode, [left, right]: [Value; 2]) -> Value {
        if let Some(combined) = self.combine_masks(b, opcode, [left, right]) {
            return combined;
        }
        let ty = b.type_of(left);
        if let Some(combined) =
            self.ternary_logic(b, opcode, left, right).or_else(|| self.ternary_logic(b, opcode, right, left))
        {
            return combined;
        }
        let form = usize::from(b.module.size_in_bits(ty) == 256 && !self.has(Features::AVX2));
        let (instruction, operands) = match (opcode, inverse_of(b, left), inverse_of(b, right)) {
            (Opcode::And, Some(plain), _) => (binary([M::PANDN, M::ANDNPS][form]), [plain, right]),
            (Opcode::And, _, Some(plain)) => (binary([M::PANDN, M::ANDNPS][form]), [plain, left]),
            (Opcode::And, ..) => (commutative([M::PAND, M::ANDPS][form]), [left, right]),
            (Opcode::Or, ..) => (commutative([M::POR, M::ORPS][form]), [left, right]),
            (_, Some(plain), _) if b.module.is_all_ones(right) => return retype(b, plain, ty),
            _ => (commutative([M::PXOR, M::XORPS][form]), [left, right]),
        };
        instruction.build(b, ty, &operands)
    }

    /// Two bitwise operations as one instruction, whose immediate is their truth table.
    fn ternary_logic(&self, b: &mut Builder, opcode: Opcode, inner: Value, other: Value) -> Option<Value> {
        const TABLES: [u32; 3] = [0xF0, 0xCC, 0xAA];
        let ty = Some(b.type_of(inner)).filter(|&ty| self.has_evex(b.module, with_lane_bits(b.module, ty, 32)))?;
        let inst = Low::Target
            .defining(b.function, inner)
            .filter(|&inst| b.function.block_of(inst) == b.block() && has_one_user(b.function, inst))?;
        let table = match Sse::of(b.function.op(inst)).0 {
            M::PAND => TABLES[0] & TABLES[1],
            M::PANDN => !TABLES[0] & TABLES[1],
            M::POR => TABLES[0] | TABLES[1],
            M::PXOR => TABLES[0] ^ TABLES[1],
            _ => return None,
        };
        // The first operand is overwritten, which a constant must not be, and inversions have better uses.
        let [first, second] = b.function.operand_array(inst);
        (!first.is_constant() && !b.module.is_all_ones(second) && !b.module.is_all_ones(other)).then_some(())?;
        let table = match opcode {
            Opcode::And => table & TABLES[2],
            Opcode::Or => table | TABLES[2],
            _ => table ^ TABLES[2],
        };
        Some(Sse(M::VPTERNLOGD, Form::TIED).build_with(b, ty, &[first, second, other], table & 0xFF))
    }

    /// The instruction for an intrinsic that has one for some lanes.
    pub(super) fn integer_instruction(&self, module: &Module, intrinsic: Intrinsic, ty: Type) -> Option<M> {
        use Intrinsic::*;
        let (ssse3, sse41, evex) = (self.has(Features::SSSE3), self.has(Features::SSE41), self.has_evex(module, ty));
        let counts = evex && self.has(if intrinsic == Ctpop { Features::AVX512VPOPCNTDQ } else { Features::AVX512CD });
        let rows: &[(M, bool)] = match intrinsic {
            SMin => &[(M::PMINSB, sse41), (M::PMINSW, true), (M::PMINSD, sse41), (M::VPMINSQ, evex)],
            SMax => &[(M::PMAXSB, sse41), (M::PMAXSW, true), (M::PMAXSD, sse41), (M::VPMAXSQ, evex)],
            UMin => &[(M::PMINUB, true), (M::PMINUW, sse41), (M::PMINUD, sse41), (M::VPMINUQ, evex)],
            UMax => &[(M::PMAXUB, true), (M::PMAXUW, sse41), (M::PMAXUD, sse41), (M::VPMAXUQ, evex)],
            SAddSat => &[(M::PADDSB, true), (M::PADDSW, true)],
            UAddSat => &[(M::PADDUSB, true), (M::PADDUSW, true)],
            SSubSat => &[(M::PSUBSB, true), (M::PSUBSW, true)],
            USubSat => &[(M::PSUBUSB, true), (M::PSUBUSW, true)],
            Abs => &[(M::PABSB, ssse3), (M::PABSW, ssse3), (M::PABSD, ssse3), (M::VPABSQ, evex)],
            Ctpop if ty.width() >= 32 => {
                return counts.then_some(if ty.width() == 32 { M::VPOPCNTD } else { M::VPOPCNTQ });
            }
            Ctlz if ty.width() >= 32 => {
                return counts.then_some(if ty.width() == 32 { M::VPLZCNTD } else { M::VPLZCNTQ });
            }
            _ => return None,
        };
        rows.get(lane_index(ty.width())).filter(|row| row.1).map(|row| row.0)
    }

    fn integer_intrinsic(&self, b: &mut Builder, intrinsic: Intrinsic, args: &[Value]) -> Option<Value> {
        use Intrinsic::*;
        let (module, ty, value) = (b.module, b.type_of(args[0]), args[0]);
        let has = |other| self.integer_instruction(module, other, ty).is_some();
        let bytes = with_lane_bits(module, ty, 8);
        let shuffles_bytes = self.has(Features::SSSE3) && self.is_whole(module, bytes);
        Some(match (intrinsic, self.integer_instruction(module, intrinsic, ty)) {
            (Abs | Ctpop | Ctlz, Some(mnemonic)) => unary(mnemonic).build(b, ty, &[value]),
            (SSubSat | USubSat, Some(mnemonic)) => binary(mnemonic).build(b, ty, args),
            (_, Some(mnemonic)) => commutative(mnemonic).build(b, ty, args),
            (UMin | UMax, _) if has(USubSat) => {
                let excess = b.intrinsic(USubSat, ty, args);
                if intrinsic == UMin { b.sub(value, excess) } else { b.add(args[1], excess) }
            }
            (USubSat, _) if has(UMax) => {
                let raised = b.intrinsic(UMax, ty, args);
                b.sub(raised, args[1])
            }
            (UAddSat, _) if has(UMin) => {
                let room = b.not(args[1]);
                let lowered = b.intrinsic(UMin, ty, &[value, room]);
                b.add(lowered, args[1])
            }
            (Abs, _) if ty.width() <= 16 => {
                let negated = b.neg(value);
                b.intrinsic(if ty.width() == 8 { UMin } else { SMax }, ty, &[value, negated])
            }
            (Fshl | Fshr, _) => self.funnel_shift(b, intrinsic, args)?,
            (Bswap, _) if shuffles_bytes => {
                let last = ty.width() / 8 - 1;
                binary(M::PSHUFB).build(b, ty, &[value, numbers(module, bytes, |lane| ((lane % 16) ^ last).into())])
            }
            (Ctpop, _) if ty.width() > 8 && self.is_whole(module, bytes) => {
                let value = retype(b, value, bytes);
                let counts = b.intrinsic(Ctpop, bytes, &[value]);
                sum_bytes(b, counts, ty)
            }
            (Ctpop, _) if shuffles_bytes => {
                let table = numbers(module, bytes, |lane| (lane % 16).count_ones().into());
                let nibbles = [b.binary_int(Opcode::And, value, 15), b.binary_int(Opcode::LShr, value, 4)];
                let [low, high] = nibbles.map(|nibbles| binary(M::PSHUFB).build(b, ty, &[table, nibbles]));
                b.add(low, high)
            }
            _ => return None,
        })
    }
}

/// Adds up the bytes within each lane of `ty`. They must be small.
fn sum_bytes(b: &mut Builder, bytes: Value, ty: Type) -> Value {
    if ty.width() == 64 {
        return commutative(M::PSADBW).build(b, ty, &[bytes, b.module.zero(ty)]);
    }
    let words = with_lane_bits(b.module, ty, 16);
    let pairs = retype(b, bytes, words);
    let sums = b.binary_int(Opcode::Mul, pairs, 0x101);
    let sums = b.binary_int(Opcode::LShr, sums, 8);
    if ty == words { sums } else { commutative(M::PMADDWD).build(b, ty, &[sums, b.module.int(words, 1)]) }
}
