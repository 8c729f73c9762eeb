//! What instructions cost on x86, for the passes that choose between scalars and vectors. A simple instruction costs 1.

use crate::features::Features;
use terrace_ir::*;
use terrace_target::{Costs, Target, mask_source};

/// What the optimizer may ask of x86-64.
pub struct X86;

impl Target for X86 {
    fn costs(&self, module: &Module, function: &Function) -> Option<Box<dyn Costs>> {
        let attrs = function.attrs(module, AttrPlace::Function);
        let features = Features::of_function(module, attrs);
        features.may_add_vectors().then(|| Box::new(features) as Box<dyn Costs>)
    }
}

impl Costs for Features {
    fn vector_bits(&self) -> u32 {
        if self.contains(Features::PREFERS_WIDEST | Features::AVX512BW) {
            512
        } else if self.contains(Features::AVX2) {
            256
        } else {
            128
        }
    }

    fn of(&self, module: &Module, function: &Function, inst: Inst) -> u32 {
        let op = function.op(inst);
        let source = function.source_type(module, inst);
        let site = Site { features: *self, module, function, inst, op, source };
        if op.ty.is_vector() || source.is_vector() { site.vector() } else { site.scalar() }
    }
}

struct Site<'a> {
    features: Features,
    module: &'a Module,
    function: &'a Function,
    inst: Inst,
    op: Op,
    source: Type,
}

impl Site<'_> {
    fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    fn operand(&self, index: usize) -> Value {
        self.function.operand(self.inst, index)
    }

    /// `better` with the extension, else `worse`.
    fn with(&self, features: Features, better: u32, worse: u32) -> u32 {
        if self.has(features) { better } else { worse }
    }

    fn scalar(&self) -> u32 {
        use Opcode::*;
        match self.op.opcode {
            // Address arithmetic nearly always ends up in an address mode, and an extension in its load.
            Phi | Br | Trunc | BitCast | PtrToInt | IntToPtr | Freeze | PtrAdd => 0,
            Shl if self.op.ty == Type::I64 && self.module.as_u64(self.operand(1)).is_some_and(|amount| amount <= 3) => {
                0
            }
            ZExt | SExt if self.function.defined_by(self.operand(0), Load).is_some() || self.source == Type::I32 => 0,
            UDiv | SDiv | URem | SRem => {
                if self.operand(1).is_constant() {
                    4
                } else {
                    12
                }
            }
            FDiv => 4,
            FRem | Call => 30,
            SIToFP | UIToFP | FPToSI | FPToUI => 2,
            Select if self.op.ty.is_float() => 2,
            Intrinsic => self.intrinsic(),
            _ => 1,
        }
    }

    /// For a scalar, or for one register.
    fn intrinsic(&self) -> u32 {
        use Intrinsic::*;
        let (is_vector, width) = (self.op.ty.is_vector(), self.op.ty.width());
        let by_lanes = |each| each * if is_vector { self.features.vector_bits() / width } else { 1 };
        match Intrinsic::ALL[self.op.aux as usize] {
            Assume | LifetimeStart | LifetimeEnd => 0,
            FAbs => 1,
            Sqrt => 5,
            FMulAdd => self.with(Features::FMA, 1, 2),
            Fma => self.with(Features::FMA, 1, by_lanes(30)),
            Floor | Ceil | Trunc | Rint | NearbyInt | RoundEven => self.with(Features::SSE41, 1, by_lanes(20)),
            MinNum | MaxNum | CopySign => 4,
            Minimum | Maximum => 10,
            _ if !is_vector => 2,
            SMin | SMax | UMin | UMax | Abs if width == 64 => {
                self.with(Features::AVX512, 1, self.with(Features::SSE42, 4, 9))
            }
            SMin | SMax if width == 16 => 1,
            UMin | UMax if width == 8 => 1,
            SMin | SMax | Abs => self.with(Features::SSE41, 1, 4),
            UMin | UMax => self.with(Features::SSE41, 1, 6),
            SAddSat | UAddSat | SSubSat | USubSat if width <= 16 => 1,
            Fshl | Fshr if width >= 32 && self.has(Features::AVX512) && self.operand(0) == self.operand(1) => 1,
            Ctpop if width >= 32 && self.has(Features::AVX512VPOPCNTDQ) => 1,
            Ctpop => self.with(Features::SSSE3, 8, 16),
            Ctlz if width >= 32 && self.has(Features::AVX512CD) => 1,
            Fshl | Fshr if self.module.splat_lane(self.operand(2)) != self.operand(2) => 3,
            Bswap => self.with(Features::SSSE3, 1, width.ilog2() * 3 - 7),
            _ => by_lanes(5),
        }
    }

    fn registers(&self, ty: Type) -> u32 {
        (self.module.size_in_bits(ty) as u32).div_ceil(self.features.vector_bits())
    }

    fn mask_registers(&self, mask: Value) -> u32 {
        mask_source(self.module, self.function, mask).map_or(1, |ty| self.registers(ty))
    }

    fn is_widened_from(&self, value: Value, most: u32) -> bool {
        let cast = self.function.defined_by(value, Opcode::SExt).or(self.function.defined_by(value, Opcode::ZExt));
        cast.is_some_and(|cast| self.function.type_of(self.module, self.function.operand(cast, 0)).width() <= most)
    }

    fn vector(&self) -> u32 {
        use Opcode::*;
        let (ty, lanes) = (self.op.ty, self.op.ty.lanes().max(self.source.lanes()));
        let (from, to) = (self.module.scalar_bits(self.source), self.module.scalar_bits(ty));
        let (inputs, outputs) = (self.registers(self.source), self.registers(ty));
        let is_uniform =
            |value| self.module.splat_lane(value) != value || self.function.defined_by(value, ShuffleVector).is_some();
        let each = match self.op.opcode {
            Phi | BitCast | Freeze | PtrToInt | IntToPtr => 0,
            InsertElement => return 1 + u32::from(!ty.scalar().is_float()),
            ExtractElement => return 1 + u32::from(!ty.is_float()),
            ShuffleVector => self.shuffle(),
            Store => return inputs,
            And | Or | Xor if to == 1 => return self.mask_registers(self.inst.into()),
            ICmp if self.has(Features::AVX512) => return inputs,
            ICmp if from == 64 && !self.has(Features::SSE42) => {
                return if self.op.int_predicate().is_equality() { 3 * inputs } else { 7 * inputs };
            }
            ICmp => {
                return inputs
                    * if self.op.int_predicate().is_signed() || self.op.int_predicate().is_equality() { 1 } else { 3 };
            }
            FCmp => return inputs,
            ZExt | SExt if from == 1 => return outputs + self.mask_registers(self.operand(0)).abs_diff(outputs) * 2,
            Select => {
                return outputs * self.with(Features::AVX, 1, 3)
                    + self.mask_registers(self.operand(0)).abs_diff(outputs) * 2;
            }
            ZExt | SExt if self.has(Features::SSE41) => return 2 * outputs - 1,
            ZExt | SExt => return (outputs * (to / from).ilog2().min(2)) * if self.op.opcode == SExt { 2 } else { 1 },
            Trunc => return inputs * if from == 64 && to == 32 { 1 } else { 2 },
            FPExt | FPTrunc => return 2 * inputs.max(outputs) - 1,
            SIToFP | FPToSI if ty.scalar().is_float() && from <= 32 || ty.scalar().is_int() && to <= 32 => {
                return inputs.max(outputs) * if from == to { 1 } else { 3 };
            }
            SIToFP | UIToFP | FPToSI | FPToUI if self.has(Features::AVX512) && from.min(to) >= 32 => {
                return inputs.max(outputs) * if from == to { 1 } else { 2 };
            }
            UIToFP if from == 32 || from == to => return 7 * outputs,
            FPToUI if to == 32 => return 6 * inputs,
            UIToFP if from < 32 => return 3 * outputs,
            FPToUI if to < 32 => return 3 * inputs,
            SIToFP | UIToFP | FPToSI | FPToUI => return 5 * lanes,
            UDiv | SDiv | URem | SRem
                if let Some(divisor) = self.module.as_i64(self.module.splat_lane(self.operand(1)))
                    && (to < 64 || (divisor as u64).is_power_of_two()) =>
            {
                let quotient = if to == 16 || (divisor as u64).is_power_of_two() { 4 } else { 10 };
                quotient + if matches!(self.op.opcode, URem | SRem) { 3 } else { 0 }
            }
            UDiv | SDiv | URem | SRem | FRem => return (self.scalar() + 4) * lanes,
            FDiv => 5,
            // The extensions then cost nothing, though they have been counted.
            Mul if to == 32
                && self.is_widened_from(self.operand(0), 16)
                && self.is_widened_from(self.operand(1), 16) =>
            {
                0
            }
            Mul => match to {
                64 if self.has(Features::AVX512) => 2,
                8 | 64 => 7,
                32 => self.with(Features::SSE41, 2, 6),
                _ => 1,
            },
            Shl | LShr | AShr if !is_uniform(self.operand(1)) => {
                return if to >= 32 && self.has(Features::AVX2) || to == 16 && self.has(Features::AVX512) {
                    outputs
                } else {
                    16 * outputs
                };
            }
            AShr if to == 8 || to == 64 && !self.has(Features::AVX512) => 4,
            Shl | LShr if to == 8 => 2,
            Intrinsic
                if let Some(kind @ (terrace_ir::Intrinsic::MaskedLoad | terrace_ir::Intrinsic::MaskedStore)) =
                    self.op.intrinsic() =>
            {
                let (is_load, value) =
                    (kind == terrace_ir::Intrinsic::MaskedLoad, if ty.is_vector() { ty } else { self.source });
                if self.has(Features::AVX512) {
                    return self.registers(value);
                }
                let is_native = self.has(Features::AVX2) && self.module.scalar_bits(value) >= 32;
                return if is_native { self.registers(value) * if is_load { 2 } else { 6 } } else { 8 * lanes };
            }
            Intrinsic => self.intrinsic(),
            _ => 1,
        };
        each * outputs
    }

    /// For each register of the result: one instruction for each source register that it draws on, or many more if it
    /// needs single bytes moved without `pshufb`.
    fn shuffle(&self) -> u32 {
        let (mask, bits) = (self.operand(2), self.module.scalar_bits(self.op.ty).max(8));
        let each = (self.features.vector_bits() / bits).min(self.op.ty.lanes());
        let lane = |index: u32| self.module.as_u64(self.module.element(mask, index.into())?).map(|lane| lane as u32);
        let picked: Vec<u32> = (0..each).filter_map(lane).collect();
        let mut sources: Vec<u32> = picked.iter().map(|lane| lane / each).collect();
        sources.sort_unstable();
        sources.dedup();
        let steps = |step: u32| picked.windows(2).all(|pair| pair[1] == pair[0] + step);
        let interleaves = picked.len() > 2 && picked.windows(3).all(|lanes| lanes[2] == lanes[0] + 1);
        let crossing = self.with(Features::AVX2, 2, 1);
        match sources.len() as u32 {
            _ if steps(1) && picked.first().is_none_or(|first| first % each == 0) => 0,
            _ if steps(0) => 1,
            count if self.has(if bits == 8 { Features::AVX512VBMI } else { Features::AVX512 }) => {
                count.saturating_sub(1).max(1)
            }
            _ if interleaves => crossing,
            count if bits >= 32 => count.saturating_sub(1).max(1) * crossing,
            count if steps(2) || steps(1) => 2 * count * crossing,
            count => self.with(Features::SSSE3, 2 * count * crossing, 3 * each),
        }
    }
}
