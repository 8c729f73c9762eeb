//! The instruction set: one row for each opcode, and the small fields that go with them.

use crate::{Align, CallInfoId, Intrinsic, Type};

/// The group of opcodes that share a syntax and a typing rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Stands for a value, but is in no block.
    Pseudo,
    Terminator,
    IntBinary,
    FloatBinary,
    Cast,
    Compare,
    Memory,
    Call,
    Pad,
    Other,
}

/// Marks the rows whose operands vary in number, and so are kept in the function's pool.
pub(crate) const POOLED: u8 = u8::MAX;

// Each table is behind `const { &... }`: an array that is indexed by value is rebuilt on the stack at every use.
macro_rules! opcodes {
    ($($(#[$doc:meta])* $name:ident $keyword:literal $class:ident $arity:tt $($flags:ident)|*;)*) => {
        /// The comments give each opcode's operands, and what it keeps in [`Op::aux`] and [`Op::extra`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(u8)]
        pub enum Opcode { $($(#[$doc])* $name,)* }

        impl Opcode {
            pub const ALL: &[Opcode] = &[$(Opcode::$name,)*];

            pub const fn keyword(self) -> &'static str {
                (const { &[$($keyword,)*] })[self as usize]
            }

            #[inline]
            pub const fn class(self) -> Class {
                (const { &[$(Class::$class,)*] })[self as usize]
            }

            #[inline]
            pub(crate) const fn arity(self) -> u8 {
                (const { &[$($arity,)*] })[self as usize]
            }

            /// The flags that an instruction with this opcode may carry.
            #[inline]
            pub const fn allowed_flags(self) -> Flags {
                Flags::from_bits_retain(const { &[$(0 $(| Flags::$flags.bits())*,)*] }[self as usize])
            }
        }
    };
}

opcodes! {
    /// The function's parameter with this instruction's own number.
    Arg "argument" Pseudo 0;
    /// An instruction that was replaced. Accessors follow it, so passes never meet it as an operand.
    Forward "forward" Pseudo 0;
    /// A value that a reader has seen used, but not yet defined.
    Placeholder "placeholder" Pseudo 0;

    /// `[value?]`, or a value for each part once types are legal.
    Ret "ret" Terminator POOLED;
    /// `[block]`
    Br "br" Terminator 1;
    /// `[condition, then, else]`
    CondBr "br" Terminator 3;
    /// `[value, default, (case, block)...]`
    Switch "switch" Terminator POOLED;
    /// `[address, block...]`
    IndirectBr "indirectbr" Terminator POOLED;
    /// `[callee, argument..., bundle operand..., normal, unwind]`; extra: call info.
    Invoke "invoke" Terminator POOLED FAST;
    /// `[callee, argument..., bundle operand..., default, indirect...]`; extra: call info.
    CallBr "callbr" Terminator POOLED;
    /// `[exception]`
    Resume "resume" Terminator 1;
    Unreachable "unreachable" Terminator 0;
    /// `[pad, unwind?]`
    CleanupRet "cleanupret" Terminator POOLED;
    /// `[pad, block]`
    CatchRet "catchret" Terminator 2;
    /// `[parent, handler..., unwind?]`; aux: 1 if there is an unwind block.
    CatchSwitch "catchswitch" Terminator POOLED;

    Add "add" IntBinary 2 NUW | NSW;
    Sub "sub" IntBinary 2 NUW | NSW;
    Mul "mul" IntBinary 2 NUW | NSW;
    UDiv "udiv" IntBinary 2 EXACT;
    SDiv "sdiv" IntBinary 2 EXACT;
    URem "urem" IntBinary 2;
    SRem "srem" IntBinary 2;
    Shl "shl" IntBinary 2 NUW | NSW;
    LShr "lshr" IntBinary 2 EXACT;
    AShr "ashr" IntBinary 2 EXACT;
    And "and" IntBinary 2;
    Or "or" IntBinary 2 DISJOINT;
    Xor "xor" IntBinary 2;

    FAdd "fadd" FloatBinary 2 FAST;
    FSub "fsub" FloatBinary 2 FAST;
    FMul "fmul" FloatBinary 2 FAST;
    FDiv "fdiv" FloatBinary 2 FAST;
    FRem "frem" FloatBinary 2 FAST;
    FNeg "fneg" Other 1 FAST;

    Trunc "trunc" Cast 1 NUW | NSW;
    ZExt "zext" Cast 1 NNEG;
    SExt "sext" Cast 1;
    FPToUI "fptoui" Cast 1;
    FPToSI "fptosi" Cast 1;
    UIToFP "uitofp" Cast 1 NNEG;
    SIToFP "sitofp" Cast 1;
    FPTrunc "fptrunc" Cast 1 FAST;
    FPExt "fpext" Cast 1 FAST;
    PtrToInt "ptrtoint" Cast 1;
    PtrToAddr "ptrtoaddr" Cast 1;
    IntToPtr "inttoptr" Cast 1;
    BitCast "bitcast" Cast 1;
    AddrSpaceCast "addrspacecast" Cast 1;

    /// aux: an [`IntPredicate`].
    ICmp "icmp" Compare 2 SAME_SIGN;
    /// aux: a [`FloatPredicate`].
    FCmp "fcmp" Compare 2 FAST;

    /// `[count]`; aux: alignment, `INALLOCA`, `SWIFTERROR`; extra: the allocated type.
    Alloca "alloca" Memory 1;
    /// `[pointer]`; aux: alignment; extra: [`Atomicity`].
    Load "load" Memory 1 VOLATILE;
    /// `[value, pointer]`; aux: alignment; extra: [`Atomicity`].
    Store "store" Memory 2 VOLATILE;
    /// extra: [`Atomicity`].
    Fence "fence" Memory 0;
    /// `[pointer, expected, new]`; aux: alignment; extra: [`Atomicity`].
    CmpXchg "cmpxchg" Memory POOLED VOLATILE;
    /// `[pointer, value]`; aux: alignment; extra: [`Atomicity`].
    AtomicRmw "atomicrmw" Memory 2 VOLATILE;
    /// `[base, index...]`; extra: the source element type.
    Gep "getelementptr" Other POOLED INBOUNDS | NUSW | NUW;
    /// `[base, offset]`: a `getelementptr i8` whose one index has the pointer's index type.
    PtrAdd "getelementptr" Other 2 INBOUNDS | NUSW | NUW;

    /// `[(value, block)...]`, with a pair for each incoming edge.
    Phi "phi" Other POOLED FAST;
    /// `[condition, then, else]`
    Select "select" Other 3 FAST;
    Freeze "freeze" Other 1;
    /// `[callee, argument..., bundle operand...]`; aux: a [`TailKind`]; extra: call info.
    Call "call" Call POOLED FAST;
    /// A call of a generic intrinsic, with no callee: `[argument..., bundle operand...]`. aux: the [`Intrinsic`];
    /// extra: call info, or none if it has no attributes or bundles of its own.
    Intrinsic "call" Call POOLED FAST | TAIL;
    /// `[list]`
    VaArg "va_arg" Memory 1;
    /// `[vector, index]`
    ExtractElement "extractelement" Other 2;
    /// `[vector, lane, index]`
    InsertElement "insertelement" Other 3;
    /// `[left, right, constant mask]`
    ShuffleVector "shufflevector" Other 3;
    /// `[aggregate, i32 index...]`
    ExtractValue "extractvalue" Other POOLED;
    /// `[aggregate, value, i32 index...]`
    InsertValue "insertvalue" Other POOLED;
    /// `[clause...]`, of which those of array type are filters; aux: 1 for `cleanup`.
    LandingPad "landingpad" Pad POOLED;
    /// `[catchswitch, argument...]`
    CatchPad "catchpad" Pad POOLED;
    /// `[parent, argument...]`
    CleanupPad "cleanuppad" Pad POOLED;

    /// An operation of the code generator, named by aux and extra, that never reaches a file. It is free of effects
    /// unless `VOLATILE`. Several results are the fields of a struct.
    Low "low" Other POOLED VOLATILE;
}

impl Opcode {
    #[inline]
    pub const fn is_terminator(self) -> bool {
        matches!(self.class(), Class::Terminator)
    }

    #[inline]
    pub const fn is_cast(self) -> bool {
        matches!(self.class(), Class::Cast)
    }

    #[inline]
    pub const fn is_binary(self) -> bool {
        matches!(self.class(), Class::IntBinary | Class::FloatBinary)
    }

    #[inline]
    pub const fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor | Self::FAdd | Self::FMul)
    }

    /// Whether the first operand is a callee.
    #[inline]
    pub const fn has_callee(self) -> bool {
        matches!(self, Self::Call | Self::Invoke | Self::CallBr)
    }

    /// Whether this must be the first instruction after its block's phis, and the block is reached only by unwinding.
    #[inline]
    pub const fn is_pad(self) -> bool {
        matches!(self.class(), Class::Pad) || matches!(self, Self::CatchSwitch)
    }
}

bitflags::bitflags! {
    /// Which flags apply depends on the opcode; see [`Opcode::allowed_flags`].
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        const NUW = 1;
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAME_SIGN = 1 << 5;
        /// Always set together with `NUSW`, which it implies.
        const INBOUNDS = 1 << 6;
        /// Shares its bit with `NSW`, its counterpart on integers.
        const NUSW = 1 << 1;
        const REASSOC = 1 << 7;
        const NO_NANS = 1 << 8;
        const NO_INFS = 1 << 9;
        const NO_SIGNED_ZEROS = 1 << 10;
        const RECIPROCAL = 1 << 11;
        const CONTRACT = 1 << 12;
        const APPROXIMATE = 1 << 13;
        const FAST = 0x7F << 7;
        const VOLATILE = 1 << 14;
        /// The `tail` marker of an intrinsic call, which has no effect on it.
        const TAIL = 1 << 15;
    }
}

/// Declares a field's values, in the order of their codes from 0, each with its keyword.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $keyword:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(u8)]
        pub enum $name { $($variant,)* }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant,)*];

            pub const fn keyword(self) -> &'static str {
                (const { &[$($keyword,)*] })[self as usize]
            }

            pub fn from_keyword(keyword: &[u8]) -> Option<Self> {
                Self::ALL.iter().copied().find(|each| each.keyword().as_bytes() == keyword)
            }
        }
    };
}
pub(crate) use keywords;

keywords!(IntPredicate {
    Eq "eq", Ne "ne", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Sgt "sgt", Sge "sge", Slt "slt", Sle "sle",
});

impl IntPredicate {
    /// The predicate that holds exactly when this one does not.
    #[inline]
    pub const fn inverse(self) -> Self {
        use IntPredicate::*;
        (const { &[Ne, Eq, Ule, Ult, Uge, Ugt, Sle, Slt, Sge, Sgt] })[self as usize]
    }

    /// The predicate that gives the same answer with the operands exchanged.
    #[inline]
    pub const fn swapped(self) -> Self {
        use IntPredicate::*;
        (const { &[Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge] })[self as usize]
    }

    #[inline]
    pub const fn unsigned(self) -> Self {
        if self.is_signed() { Self::ALL[self as usize - 4] } else { self }
    }

    #[inline]
    pub const fn signed(self) -> Self {
        if self.is_signed() || self.is_equality() { self } else { Self::ALL[self as usize + 4] }
    }

    #[inline]
    pub const fn is_signed(self) -> bool {
        self as u8 >= Self::Sgt as u8
    }

    #[inline]
    pub const fn is_equality(self) -> bool {
        matches!(self, Self::Eq | Self::Ne)
    }

    /// Whether it holds for operands that compare so, with the signedness that it asks for.
    #[inline]
    pub const fn holds(self, ordering: std::cmp::Ordering) -> bool {
        match self.unsigned() {
            Self::Eq => ordering.is_eq(),
            Self::Ne => ordering.is_ne(),
            Self::Ugt => ordering.is_gt(),
            Self::Uge => ordering.is_ge(),
            Self::Ult => ordering.is_lt(),
            _ => ordering.is_le(),
        }
    }
}

keywords!(
    /// From the lowest, the bits of the code accept: equal, greater, less, unordered.
    FloatPredicate {
        False "false", Oeq "oeq", Ogt "ogt", Oge "oge", Olt "olt", Ole "ole", One "one", Ord "ord",
        Uno "uno", Ueq "ueq", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Une "une", True "true",
    }
);

impl FloatPredicate {
    pub const fn inverse(self) -> Self {
        Self::ALL[self as usize ^ 15]
    }

    pub const fn swapped(self) -> Self {
        let code = self as usize;
        Self::ALL[code & 9 | (code & 2) << 1 | (code & 4) >> 1]
    }

    /// Whether it holds for operands that compare so; `None` is unordered.
    pub fn holds(self, ordering: Option<std::cmp::Ordering>) -> bool {
        self as u8 & ordering.map_or(8, |ordering| [4, 1, 2][(ordering as i8 + 1) as usize]) != 0
    }
}

keywords!(TailKind { None "", Tail "tail", MustTail "musttail", NoTail "notail" });

keywords!(Ordering {
    NotAtomic "", Unordered "unordered", Monotonic "monotonic", Acquire "acquire", Release "release",
    AcqRel "acq_rel", SeqCst "seq_cst",
});

keywords!(RmwOp {
    Xchg "xchg", Add "add", Sub "sub", And "and", Nand "nand", Or "or", Xor "xor", Max "max", Min "min", UMax "umax",
    UMin "umin", FAdd "fadd", FSub "fsub", FMax "fmax", FMin "fmin", UIncWrap "uinc_wrap", UDecWrap "udec_wrap",
    USubCond "usub_cond", USubSat "usub_sat", FMaximum "fmaximum", FMinimum "fminimum",
});

/// How a memory instruction synchronizes. It packs into [`Op::extra`], where 0 is a plain access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Atomicity {
    pub ordering: Ordering,
    /// The ordering of a `cmpxchg` that fails.
    pub failure: Ordering,
    pub weak: bool,
    pub rmw: RmwOp,
    /// An index into [`Module::sync_scopes`](crate::Module::sync_scopes).
    pub scope: u8,
}

impl Atomicity {
    pub const SYSTEM_SCOPE: u8 = 0;
    pub const SINGLE_THREAD_SCOPE: u8 = 1;

    pub const fn new(ordering: Ordering) -> Self {
        Self { ordering, failure: Ordering::NotAtomic, weak: false, rmw: RmwOp::Xchg, scope: Self::SYSTEM_SCOPE }
    }

    pub const fn pack(self) -> u32 {
        u32::from_le_bytes([
            self.ordering as u8,
            self.failure as u8 | (self.weak as u8) << 7,
            self.rmw as u8,
            self.scope,
        ])
    }
}

/// Everything about an instruction but its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Op {
    pub opcode: Opcode,
    pub aux: u8,
    pub flags: Flags,
    /// The type of the result.
    pub ty: Type,
    /// Always 0 for an opcode with three fixed operands.
    pub extra: u32,
}

impl Op {
    /// Bits of an `alloca`'s aux, above its alignment.
    pub const INALLOCA: u8 = 1 << 6;
    pub const SWIFTERROR: u8 = 1 << 7;

    #[inline]
    pub const fn new(opcode: Opcode, ty: Type) -> Op {
        Op { opcode, aux: 0, flags: Flags::empty(), ty, extra: 0 }
    }

    #[inline]
    pub const fn new_intrinsic(intrinsic: Intrinsic, ty: Type) -> Op {
        Op::new(Opcode::Intrinsic, ty).with_aux(intrinsic as u8).with_extra(CallInfoId::NONE.0)
    }

    #[inline]
    pub const fn with_aux(self, aux: u8) -> Op {
        Op { aux, ..self }
    }

    #[inline]
    pub const fn with_flags(self, flags: Flags) -> Op {
        Op { flags, ..self }
    }

    #[inline]
    pub const fn with_type(self, ty: Type) -> Op {
        Op { ty, ..self }
    }

    #[inline]
    pub const fn with_extra(self, extra: u32) -> Op {
        Op { extra, ..self }
    }

    #[inline]
    pub fn int_predicate(self) -> IntPredicate {
        IntPredicate::ALL[self.aux as usize]
    }

    #[inline]
    pub fn float_predicate(self) -> FloatPredicate {
        FloatPredicate::ALL[self.aux as usize]
    }

    #[inline]
    pub fn align(self) -> Align {
        Align(self.aux & 63)
    }

    #[inline]
    pub fn tail_kind(self) -> TailKind {
        if self.opcode == Opcode::Call { TailKind::ALL[self.aux as usize] } else { TailKind::None }
    }

    #[inline]
    pub fn intrinsic(self) -> Option<Intrinsic> {
        (self.opcode == Opcode::Intrinsic).then(|| Intrinsic::ALL[self.aux as usize])
    }

    /// An `alloca`'s allocated type, or a `getelementptr`'s source element type.
    #[inline]
    pub fn extra_type(self) -> Type {
        Type::from_bits(self.extra)
    }

    #[inline]
    pub fn call_info(self) -> Option<CallInfoId> {
        CallInfoId(self.extra).some().filter(|_| self.opcode.has_callee() || self.opcode == Opcode::Intrinsic)
    }

    #[inline]
    pub fn atomicity(self) -> Atomicity {
        let [ordering, failure, rmw, scope] = self.extra.to_le_bytes();
        Atomicity {
            ordering: Ordering::ALL[ordering as usize],
            failure: Ordering::ALL[failure as usize & 127],
            weak: failure >= 128,
            rmw: RmwOp::ALL[rmw as usize],
            scope,
        }
    }

    /// Whether a load or store is neither volatile nor atomic.
    #[inline]
    pub fn is_simple_access(self) -> bool {
        self.extra == 0 && !self.flags.contains(Flags::VOLATILE)
    }
}
